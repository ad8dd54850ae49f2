//! Turns MCP requests into calls, for both transports.

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::request::Parts;
use rmcp::model::{
    CacheScope, CallToolRequestParams, CallToolResponse, CallToolResult, Implementation, JsonObject, ListToolsResult,
    PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::{Server, tools};
use crate::audit::Surface;
use crate::config::Tool;
use crate::cordon::Caller;
use crate::text::cut;
use crate::{Envelope, Listing, Param, Refusal, RefusalKind, Request, SchemaFilter};

const PROGRESS_EVERY: Duration = Duration::from_millis(500);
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

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ExecuteSql {
    sql: String,
    params: Option<Vec<Param>>,
    datasource: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct DescribeSchema {
    datasource: Option<String>,
    tables: Option<Vec<String>>,
    search: Option<String>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct ListDatasources {}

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
        let (caller, cordon) = (self.caller(&context)?, &self.server.cordon);
        let tool = match Tool::ALL.into_iter().find(|tool| tool.name() == request.name) {
            Some(tool) if self.server.offers(&caller.org, tool).await => tool,
            _ => {
                let refusal = Refusal::new(RefusalKind::InvalidRequest, "unknown tool", "List the tools.");
                _ = cordon.refuse(&caller, &request.name, refusal);
                return Err(ErrorData::invalid_params("unknown tool", None));
            }
        };
        let call = async {
            match self.dispatch(tool, caller.clone(), request.arguments.unwrap_or_default()).await {
                Ok(result) => result,
                Err(refusal) => to_result(&cordon.refuse(&caller, tool.name(), refusal)),
            }
        };
        // Boxed, since rmcp moves this method's future several times.
        Ok(Box::pin(attend(call, &context)).await?.into())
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
        Ok(Caller { org: org.clone(), datasource: None, pinned: None, surface })
    }

    async fn dispatch(&self, tool: Tool, caller: Caller, arguments: JsonObject) -> Result<CallToolResult, Refusal> {
        let cordon = &self.server.cordon;
        Ok(match tool {
            Tool::ExecuteSql => {
                let ExecuteSql { sql, params, datasource } = decode(arguments)?;
                let request = Request::by(Caller { datasource, ..caller }, sql).params(params.unwrap_or_default());
                check_digits(&request.params)?;
                to_result(&cordon.query(request).await)
            }
            Tool::DescribeSchema => {
                let DescribeSchema { datasource, tables, search } = decode(arguments)?;
                let body = SchemaFilter { tables: tables.unwrap_or_default(), search };
                to_result(&cordon.describe(Request::by(Caller { datasource, ..caller }, body)).await)
            }
            Tool::ListDatasources => {
                let ListDatasources {} = decode(arguments)?;
                to_result(&cordon.list(caller).await)
            }
        })
    }
}

fn decode<T: DeserializeOwned>(arguments: JsonObject) -> Result<T, Refusal> {
    serde_path_to_error::deserialize(serde_json::Value::Object(arguments)).map_err(|error| {
        let remediation = match error.path().to_string() {
            path if path.starts_with("params") => {
                "Pass `params` as an array, with one plain value for each placeholder."
            }
            _ => "Pass only the arguments in the tool's input schema, with their types. Limits are not arguments.",
        };
        Refusal::new(RefusalKind::InvalidRequest, cut(&format!("bad arguments: {error}"), 512), remediation)
    })
}

/// JSON's parser has already rounded an integer that needs more than 64 bits.
fn check_digits(params: &[Param]) -> Result<(), Refusal> {
    let is_rounded = |param: &Param| matches!(param, Param::Real(number) if number.abs() >= i64::MAX as f64);
    let Some(place) = params.iter().position(is_rounded) else { return Ok(()) };
    let reason = format!("parameter {} is too large to arrive exactly as a number", place + 1);
    Err(Refusal::new(RefusalKind::InvalidRequest, reason, "Pass it as a string, and cast it in the SQL."))
}

fn to_result(envelope: &Envelope<impl Serialize>) -> CallToolResult {
    let json = serde_json::json!(envelope);
    if envelope.refusal.is_some() { CallToolResult::structured_error(json) } else { CallToolResult::structured(json) }
}

/// Sends progress while `call` runs, and drops it when the client cancels. rmcp itself only fires a token.
async fn attend<T>(call: impl Future<Output = T>, context: &RequestContext<RoleServer>) -> Result<T, ErrorData> {
    let report = async {
        let Some(token) = context.meta.get_progress_token() else { return std::future::pending().await };
        let started = Instant::now();
        loop {
            tokio::time::sleep(PROGRESS_EVERY).await;
            let seconds = started.elapsed().as_millis() as f64 / 1e3;
            let progress = ProgressNotificationParam::new(token.clone(), seconds);
            _ = context.peer.notify_progress(progress.with_message(format!("running for {seconds:.1}s"))).await;
        }
    };
    let (call, report) = (pin!(call), pin!(report));
    tokio::select! {
        biased;
        output = call => Ok(output),
        () = context.ct.cancelled() => Err(ErrorData::internal_error("the call was cancelled", None)),
        never = report => never,
    }
}
