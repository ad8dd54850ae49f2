//! `sqlcordon serve`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;
use tokio::net::TcpListener;

use super::arguments::Options;
use super::session::shut_down_on_signal;
use crate::caller::Surface;
use crate::mcp::Server;
use crate::os::{self, Stamp};
use crate::threads::WORKERS;
use crate::{Cordon, admin};

/// One `stat` this often costs nothing measurable, and works for every file system and editor.
const CONFIG_POLL: Duration = Duration::from_millis(200);

#[derive(Args)]
#[command(after_help = "Examples:
  sqlcordon serve shop.sqlite
  sqlcordon serve --config sqlcordon.toml --org acme
  sqlcordon serve --config sqlcordon.toml --http 127.0.0.1:8080 --admin 127.0.0.1:8081")]
pub(super) struct Arguments {
    /// Serve only this datasource, path or URL
    database: Option<OsString>,
    /// Serve streamable HTTP at /mcp on this address, such as 127.0.0.1:8080
    #[arg(long, value_name = "ADDR", conflicts_with_all = ["org", "user", "role", "tags"])]
    pub(super) http: Option<String>,
    /// Also serve the admin API on this address, such as 127.0.0.1:8081
    #[arg(long, value_name = "ADDR")]
    admin: Option<String>,
}

pub(super) async fn run(options: &Options, arguments: Arguments) -> Result<bool> {
    let has_something = arguments.database.is_some() || options.config.is_some();
    ensure!(has_something, "there is nothing to serve: name a database, or a file with --config");
    let in_force = options.config.as_deref().and_then(stamp);
    let mut builder = options.builder(None);
    builder.inputs.only = arguments.database;
    builder.inputs.loads_in_background = true;
    let cordon = options.build(builder)?;
    shut_down_on_signal(&cordon)?;
    if let Some(path) = &options.config {
        tokio::spawn(reload_on_change(cordon.clone(), path.clone(), in_force));
    }
    // Each connection, snapshot and scratch file takes one, and the usual soft limit is 1,024.
    os::raise_limit_on_open_files();

    if let Some(address) = arguments.admin {
        tokio::spawn(admin::start(cordon.clone(), listen(&address).await?)?);
    }
    let server = Server::new(cordon);
    match arguments.http {
        None => server.serve_stdio_to(options.caller(Surface::McpStdio)).await?,
        Some(address) => server.serve_http(listen(&address).await?).await?,
    }
    Ok(true)
}

async fn listen(address: &str) -> Result<TcpListener> {
    TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))
}

fn stamp(path: &Path) -> Option<Stamp> {
    path.metadata().ok().map(Stamp::from)
}

/// Watches the config file, and the files that it takes secrets from.
async fn reload_on_change(cordon: Cordon, path: PathBuf, in_force: Option<Stamp>) {
    let of_secrets = || Vec::from_iter(cordon.deployment().secret_files.iter().map(|file| stamp(file)));
    let mut tried = (in_force, of_secrets());
    let mut seen = tried.clone();
    loop {
        tokio::time::sleep(CONFIG_POLL).await;
        let before = std::mem::replace(&mut seen, (stamp(&path), of_secrets()));
        // A file that is still being written may be valid, yet lack its last restrictions.
        if seen != before || seen == tried {
            continue;
        }
        tried = seen.clone();
        let cordon = cordon.clone();
        match WORKERS.run(move || cordon.reload()).await {
            Ok(()) => tracing::info!("reloaded the config"),
            Err(error) => {
                tracing::warn!(error = error.to_string(), "cannot reload the config; keeping the last good one")
            }
        }
    }
}
