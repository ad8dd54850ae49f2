//! What rmcp asks of a server, on both transports.

use std::sync::Arc;

use axum::http::request::Parts;
use rmcp::model::{
    CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, ListToolsResult,
    PaginatedRequestParams, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};

use super::call::Client;
use super::{Server, tools};
use crate::Listing;
use crate::audit::Surface;
use crate::config::Tool;
use crate::cordon::Caller;

const INSTRUCTIONS: &str = "Read-only SQL under fixed limits. Look at the tables before you write a query. A refusal \
                            gives a reason and a remediation: follow the remediation.";

/// The organisation that an HTTP request has proved to be.
#[derive(Clone)]
pub(super) struct Principal(pub(super) Arc<str>);

#[derive(Clone)]
pub(super) struct Handler {
    pub(super) server: Server,
    /// On standard input there is one organisation. Over HTTP each request brings its own.
    pub(super) stdio_org: Option<Arc<str>>,
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(Implementation::new("sqlcordon", env!("CARGO_PKG_VERSION")))
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _page: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let (org, cordon) = (self.caller(&context)?.org, &self.server.cordon);
        let listing = Listing::of(&cordon.deployment(), &cordon.pin(&org).await);
        let mut offered = Vec::new();
        for tool in Tool::ALL {
            if self.server.offers(&org, tool).await {
                offered.push(tools::describe(tool, &listing));
            }
        }
        // The list holds this caller's own numbers, which can change with any call.
        Ok(ListToolsResult::with_all_items(offered).with_cache_scope(CacheScope::Private).with_ttl_ms(0))
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let client = Client {
            cancel: &context.ct,
            progress_token: context.meta.get_progress_token(),
            notify: |progress| context.peer.notify_progress(progress),
        };
        // Boxed, since rmcp moves this method's future several times.
        let reply = Box::pin(self.server.call(self.caller(&context)?, request, client)).await?;
        let to_result = if reply.is_refusal() { CallToolResult::structured_error } else { CallToolResult::structured };
        Ok(to_result(serde_json::json!(reply)).into())
    }
}

impl Handler {
    fn caller(&self, context: &RequestContext<RoleServer>) -> Result<Caller, ErrorData> {
        let principal = context.extensions.get::<Parts>().and_then(|parts| parts.extensions.get::<Principal>());
        let (org, surface) = match (&self.stdio_org, principal) {
            (Some(org), _) => (org, Surface::McpStdio),
            (None, Some(Principal(org))) => (org, Surface::McpHttp),
            (None, None) => return Err(ErrorData::invalid_request("the caller is not identified", None)),
        };
        Ok(Caller::new(org.clone(), surface))
    }
}
