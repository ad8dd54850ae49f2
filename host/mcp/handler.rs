//! What rmcp asks of a server, on both transports.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::request::Parts;
use rmcp::model::{
    CacheScope, CallToolRequestParams, CallToolResponse, Implementation, ListToolsResult, MetaObject,
    PaginatedRequestParams, ProgressNotificationParam, ServerCapabilities, ServerConfig,
};
use rmcp::service::RequestContext;
use rmcp::{ErrorData, RoleServer, ServerHandler};

use super::Server;
use super::http::Cancellable;
use super::reply::Reply;
use super::tools::Definition;
use crate::caller::{Caller, TraceParent};
use crate::{Listing, Refusal, RefusalKind};

const PROGRESS_EVERY: Duration = Duration::from_millis(500);
const SERVER_INFO: &str = "io.modelcontextprotocol/serverInfo";
const INSTRUCTIONS: &str = "Read-only SQL under fixed limits. Look at the tables before you write a query. A refusal \
                            gives a reason and a remediation: follow the remediation.";

#[derive(Clone)]
pub(super) struct Handler {
    pub(super) server: Server,
    /// On standard input there is one caller. Over HTTP each request brings its own.
    pub(super) stdio_caller: Option<Caller>,
}

impl ServerHandler for Handler {
    fn get_info(&self) -> ServerConfig {
        ServerConfig::new(ServerCapabilities::builder().enable_tools().build())
            .with_server_info(server_info())
            .with_instructions(INSTRUCTIONS)
    }

    async fn list_tools(
        &self,
        _page: Option<PaginatedRequestParams>,
        context: RequestContext<RoleServer>,
    ) -> Result<ListToolsResult, ErrorData> {
        let (cordon, mut offered) = (&self.server.cordon, Vec::new());
        match cordon.grant(self.caller(&context)?).await {
            Ok(grant) => {
                let listing = Listing::of(&grant, &cordon.pin_for(&grant).await);
                for definition in Definition::all(&grant.deployment) {
                    if self.server.offers(&grant, definition.name()).await {
                        offered.push(definition.describe(&listing));
                    }
                }
            }
            // An agent shows a failed list to nobody. With a tool to call, it gets the refusal, such as `suspended`.
            Err(_) => offered.push(Definition::ExecuteSql.describe(&Listing::default())),
        }
        // The list holds this caller's own numbers, which can change with any call.
        let list = ListToolsResult::with_all_items(offered).with_cache_scope(CacheScope::Private).with_ttl_ms(0);
        Ok(ListToolsResult { meta: result_meta(&context), ..list })
    }

    async fn call_tool(
        &self,
        request: CallToolRequestParams,
        context: RequestContext<RoleServer>,
    ) -> Result<CallToolResponse, ErrorData> {
        let (cordon, caller) =
            (&self.server.cordon, &Caller { trace: trace_parent(&context), ..self.caller(&context)?.clone() });
        let arguments = request.arguments.unwrap_or_default();
        let grant = match cordon.grant(caller).await {
            Ok(grant) => grant,
            Err(fault) => {
                let sql = arguments.get("sql").and_then(|sql| sql.as_str());
                return Ok(respond(cordon.refuse(caller, &request.name, sql, fault).await.into(), &context));
            }
        };
        let definition = match Definition::all(&grant.deployment).find(|definition| definition.name() == request.name) {
            Some(definition) if self.server.offers(&grant, definition.name()).await => definition,
            _ => {
                let refusal = Refusal::new(RefusalKind::InvalidRequest, "unknown tool", "List the tools.");
                _ = cordon.refuse(caller, &request.name, None, refusal.into()).await;
                return Err(ErrorData::invalid_params("unknown tool", None));
            }
        };
        let outcome = tokio::select! {
            biased;
            outcome = definition.call(&self.server, &grant, caller, arguments) => outcome,
            () = cancelled(&context) => return Err(ErrorData::internal_error("the call was cancelled", None)),
            never = report_progress(&context) => match never {},
        };
        let reply = match outcome {
            Ok(reply) => reply,
            Err(refusal) => cordon.refuse(caller, &request.name, None, refusal.into()).await.into(),
        };
        Ok(respond(reply, &context))
    }
}

impl Handler {
    fn caller<'a>(&'a self, context: &'a RequestContext<RoleServer>) -> Result<&'a Caller, ErrorData> {
        let over_http = || context.extensions.get::<Parts>()?.extensions.get();
        let caller = self.stdio_caller.as_ref().or_else(over_http);
        caller.ok_or_else(|| ErrorData::invalid_request("the caller is not identified", None))
    }
}

/// The message's own comes before that of the HTTP request, which can carry several messages.
fn trace_parent(context: &RequestContext<RoleServer>) -> Option<Arc<TraceParent>> {
    let read = |get: &dyn Fn(&str) -> Option<String>| {
        Some(TraceParent { parent: get("traceparent")?, state: get("tracestate") })
    };
    let in_meta = |name: &str| Some(context.meta.get(name)?.as_str()?.to_owned());
    let in_header = |name: &str| Some(context.extensions.get::<Parts>()?.headers.get(name)?.to_str().ok()?.to_owned());
    read(&in_meta).or_else(|| read(&in_header)).map(Arc::new)
}

fn server_info() -> Implementation {
    Implementation::new("sqlcordon", env!("CARGO_PKG_VERSION"))
}

/// In the revisions without `initialize`, each result names the server.
fn result_meta(context: &RequestContext<RoleServer>) -> Option<MetaObject> {
    context.protocol_version().filter(|revision| !revision.has_initialize())?;
    let info = serde_json::to_value(server_info()).ok()?;
    Some(MetaObject([(SERVER_INFO.to_owned(), info)].into_iter().collect()))
}

fn respond(Reply(mut result): Reply, context: &RequestContext<RoleServer>) -> CallToolResponse {
    result.meta = result_meta(context);
    result.into()
}

/// rmcp notices a closed connection, and on standard input a notification. One over HTTP is ours to notice.
async fn cancelled(context: &RequestContext<RoleServer>) {
    match context.extensions.get::<Parts>().and_then(|parts| parts.extensions.get::<Arc<Cancellable>>()) {
        Some(request) => _ = request.cancel.run_until_cancelled(context.ct.cancelled()).await,
        None => context.ct.cancelled().await,
    }
}

async fn report_progress(context: &RequestContext<RoleServer>) -> Infallible {
    let Some(token) = context.meta.get_progress_token() else { return std::future::pending().await };
    let started = Instant::now();
    loop {
        tokio::time::sleep(PROGRESS_EVERY).await;
        let seconds = started.elapsed().as_millis() as f64 / 1e3;
        let progress = ProgressNotificationParam::new(token.clone(), seconds);
        _ = context.peer.notify_progress(progress.with_message(format!("running for {seconds:.1}s"))).await;
    }
}
