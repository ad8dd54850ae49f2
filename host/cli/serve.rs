//! `sqlcordon serve`.

use std::ffi::OsString;

use anyhow::{Context, Result, ensure};
use clap::Args;
use tokio::net::TcpListener;

use super::arguments::Options;
use super::reload;
use super::session::shut_down_on_signal;
use super::traces::Traces;
use crate::caller::Surface;
use crate::mcp::Server;
use crate::{Cordon, admin, os};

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
    /// Also serve the console and the admin API on this address, such as 127.0.0.1:8081
    #[arg(long, value_name = "ADDR")]
    admin: Option<String>,
}

pub(super) async fn run(options: &Options, arguments: Arguments) -> Result<bool> {
    let has_something = arguments.database.is_some() || options.config.is_some();
    ensure!(has_something, "there is nothing to serve: name a database, or a file with --config");
    let in_force = options.config.as_deref().and_then(reload::stamp);
    let mut builder = options.builder(None);
    builder.inputs.only = arguments.database;
    builder.inputs.loads_in_background = true;
    let traces = Traces::from_environment()?;
    builder.inputs.observer = traces.as_ref().map(Traces::observer);
    let cordon = options.build(builder)?;
    if arguments.http.is_some() {
        drain_on_signal(&cordon)?
    } else {
        shut_down_on_signal(&cordon)?
    }
    if let Some(path) = &options.config {
        tokio::spawn(reload::on_change(cordon.clone(), path.clone(), in_force));
    }
    tokio::spawn(cordon.clone().check_tools_against_schemas());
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

/// With `[http] drain`, the host goes on for that long, or until a second signal.
fn drain_on_signal(cordon: &Cordon) -> Result<()> {
    let (signal, cordon) = (os::termination_signal()?, cordon.clone());
    tokio::spawn(async move {
        signal.await;
        if let Some(time) = cordon.deployment().http.drain
            && let Ok(second_signal) = os::termination_signal()
        {
            cordon.start_draining();
            tracing::info!(seconds = time.0.as_secs_f64(), "draining");
            _ = tokio::time::timeout(time.0, second_signal).await;
        }
        cordon.shutdown().await;
    });
    Ok(())
}

async fn listen(address: &str) -> Result<TcpListener> {
    TcpListener::bind(address).await.with_context(|| format!("cannot listen on {address}"))
}
