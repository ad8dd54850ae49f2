//! `sqlcordon ps` and `sqlcordon kill`, which are clients of the admin API.

use std::time::Duration;

use anyhow::{Context, Result, anyhow, bail};
use clap::Args;
use reqwest::{Client, Method, StatusCode, redirect};
use serde_json::Value as Json;
use url::Url;

use super::arguments::{Format, Options};
use super::{audit, output};

const TOKEN_VARIABLE: &str = "SQLCORDON_ADMIN_TOKEN";
const PATIENCE: Duration = Duration::from_secs(15);
const COLUMNS: &[&str] = &["audit_id", "org", "user", "datasource", "state", "elapsed_ms", "timeout_ms", "fuel", "sql"];

#[derive(Args)]
pub(super) struct Host {
    /// The address that the host was given in `serve --admin`, or the link that it printed
    #[arg(long, value_name = "URL", env = "SQLCORDON_ADMIN_URL", hide_env_values = true)]
    admin: String,
}

pub(super) async fn list(options: &Options, host: &Host) -> Result<bool> {
    let (status, mut answer) = host.send(Method::GET, &["api", "calls"]).await?;
    let Json::Array(mut calls) = answer.get_mut("calls").map(Json::take).unwrap_or_default() else {
        return Err(failure(status, &answer));
    };
    for (name, wanted) in [("org", &options.org), ("user", &options.user), ("role", &options.role)] {
        calls.retain(|call| wanted.as_ref().is_none_or(|wanted| call[name] == **wanted));
    }
    let is_table = options.format == Format::Table;
    for sql in calls.iter_mut().filter_map(|call| call.get_mut("sql")).filter(|_| is_table) {
        *sql = sql.as_str().map(audit::abridge).into();
    }
    audit::print(&calls, is_table.then_some(COLUMNS), options.format)?;
    Ok(true)
}

/// False if there is no such call.
pub(super) async fn stop(host: &Host, audit_id: &str) -> Result<bool> {
    match host.send(Method::DELETE, &["api", "calls", audit_id]).await? {
        (StatusCode::NO_CONTENT, _) => Ok(true),
        (status @ StatusCode::NOT_FOUND, answer) if answer.get("error").is_some() => {
            output::note(&failure(status, &answer).to_string());
            Ok(false)
        }
        (status, answer) => Err(failure(status, &answer)),
    }
}

impl Host {
    async fn send(&self, method: Method, path: &[&str]) -> Result<(StatusCode, Json)> {
        let scheme = if self.admin.contains("://") { "" } else { "http://" };
        let mut url = Url::parse(&format!("{scheme}{}", self.admin)).context("--admin is not a URL")?;
        let in_link = url.fragment().and_then(|fragment| fragment.strip_prefix("token=")).map(str::to_owned);
        let Some(token) = in_link.or_else(|| std::env::var(TOKEN_VARIABLE).ok()) else {
            bail!("set {TOKEN_VARIABLE} to an admin's token");
        };
        url.set_fragment(None);
        url.path_segments_mut().map_err(|()| anyhow!("--admin is not an HTTP URL"))?.pop_if_empty().extend(path);
        // A redirect or a proxy would take the token somewhere else.
        let client = Client::builder().redirect(redirect::Policy::none()).no_proxy().timeout(PATIENCE).build()?;
        let sent = client.request(method, url).bearer_auth(token.trim()).send().await;
        let response = sent.map_err(reqwest::Error::without_url).context("cannot reach the admin API")?;
        Ok((response.status(), response.json().await.unwrap_or_default()))
    }
}

fn failure(status: StatusCode, answer: &Json) -> anyhow::Error {
    match answer["error"].as_str() {
        Some(message) => anyhow!("{message}"),
        None => anyhow!(
            "the answer, with status {status}, is not the admin API's; check the address and [http] allowed_hosts"
        ),
    }
}
