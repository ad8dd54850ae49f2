//! A Model Context Protocol server, with the tools `execute_sql`, `describe_schema` and
//! `list_datasources`, and the named tools of the config file.
//!
//! ```no_run
//! # async fn serve(cordon: sqlcordon::Cordon) -> std::io::Result<()> {
//! sqlcordon::mcp::Server::new(cordon).serve_stdio("default").await
//! # }
//! ```

mod batch;
mod handler;
mod head;
mod http;
mod incoming;
mod reply;
mod stdio;
mod tools;

use std::io;
use std::sync::Arc;

use tokio::net::TcpListener;

pub(crate) use http::fetch_keys;

use crate::callback::Callback;
use crate::caller::{Caller, Surface};
use crate::cordon::Grant;
use crate::{BoxError, Cordon};

/// Decides which tools an organisation has. It can only take away from those in the config.
///
/// A tool that it refuses is absent from the list, and unknown when called. So is one for which it
/// fails, panics or takes more than a second. It runs on a thread of its own, so it may block.
pub trait ToolFilter: Send + Sync + 'static {
    /// Whether `org` may see and call `tool`.
    fn allows(&self, org: &str, tool: &str) -> impl Future<Output = Result<bool, BoxError>> + Send;
}

type Filter = Callback<(Arc<str>, Arc<str>), bool>;

/// Serves a [`Cordon`] over MCP, until [`Cordon::shutdown`] is called.
#[derive(Clone)]
#[must_use]
pub struct Server {
    cordon: Cordon,
    filter: Option<Arc<Filter>>,
}

impl Server {
    /// A server that offers each organisation the tools that the config gives it.
    pub fn new(cordon: Cordon) -> Self {
        Self { cordon, filter: None }
    }

    /// Hides tools from organisations.
    pub fn tool_filter(self, filter: impl ToolFilter) -> Self {
        let filter = Arc::new(filter);
        let callback = Filter::new(move |(org, tool)| {
            let filter = filter.clone();
            Box::pin(async move { filter.allows(&org, &tool).await })
        });
        Self { filter: Some(Arc::new(callback)), ..self }
    }

    /// Serves one client as `org`, on standard input and output. The end of input shuts the host down.
    pub async fn serve_stdio(self, org: &str) -> io::Result<()> {
        self.serve_stdio_to(Caller::new(org.into(), Surface::McpStdio)).await
    }

    /// Serves stateless streamable HTTP at `/mcp`, beside `/healthz` and `/metrics`.
    ///
    /// Callers are identified by the tokens, the store and the OIDC issuer of the config file. Without any, all
    /// are the operator, and a listener that is not on loopback is an error.
    pub async fn serve_http(self, listener: TcpListener) -> io::Result<()> {
        http::serve(self, listener).await
    }

    pub(crate) async fn serve_stdio_to(self, caller: Caller) -> io::Result<()> {
        stdio::serve(self, caller).await
    }

    async fn offers(&self, grant: &Grant, tool: &str) -> bool {
        let org = &grant.name;
        if !grant.has_tool(tool) {
            return false;
        }
        let Some(filter) = &self.filter else { return true };
        filter.call((org.clone(), tool.into())).await.unwrap_or_else(|failure| {
            tracing::warn!(org = &**org, tool, failure, "the tool filter gave no answer; hiding the tool");
            false
        })
    }
}
