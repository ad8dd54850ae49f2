//! One call of a tool, from its arguments to its Envelope.

use std::convert::Infallible;
use std::pin::pin;
use std::time::{Duration, Instant};

use rmcp::ErrorData;
use rmcp::model::{CallToolRequestParams, JsonObject, ProgressNotificationParam, ProgressToken};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use tokio_util::sync::CancellationToken;

use super::Server;
use crate::config::Tool;
use crate::cordon::Caller;
use crate::text::cut;
use crate::{Envelope, Listing, Param, Refusal, RefusalKind, Request, Schema, SchemaFilter};

const PROGRESS_EVERY: Duration = Duration::from_millis(500);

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

#[derive(Serialize)]
#[serde(untagged)]
pub(super) enum Reply {
    Rows(Envelope),
    Schema(Envelope<Schema>),
    Listing(Envelope<Listing>),
}

impl Reply {
    pub(super) fn is_refusal(&self) -> bool {
        match self {
            Self::Rows(envelope) => envelope.refusal.is_some(),
            Self::Schema(envelope) => envelope.refusal.is_some(),
            Self::Listing(envelope) => envelope.refusal.is_some(),
        }
    }
}

/// The client's side of a call that has not ended.
pub(super) struct Client<'a, Notify> {
    pub(super) cancel: &'a CancellationToken,
    pub(super) progress_token: Option<ProgressToken>,
    pub(super) notify: Notify,
}

impl Server {
    pub(super) async fn call<Sent: Future>(
        &self,
        caller: Caller,
        request: CallToolRequestParams,
        client: Client<'_, impl Fn(ProgressNotificationParam) -> Sent>,
    ) -> Result<Reply, ErrorData> {
        let tool = match Tool::ALL.into_iter().find(|tool| tool.name() == request.name) {
            Some(tool) if self.offers(&caller.org, tool).await => tool,
            _ => {
                let refusal = Refusal::new(RefusalKind::InvalidRequest, "unknown tool", "List the tools.");
                _ = self.cordon.refuse(&caller, &request.name, refusal);
                return Err(ErrorData::invalid_params("unknown tool", None));
            }
        };
        let call = pin!(self.dispatch(tool, caller.clone(), request.arguments.unwrap_or_default()));
        let reply = tokio::select! {
            biased;
            reply = call => reply,
            () = client.cancel.cancelled() => return Err(ErrorData::internal_error("the call was cancelled", None)),
            never = report_progress(client.progress_token, client.notify) => match never {},
        };
        Ok(reply.unwrap_or_else(|refusal| Reply::Rows(self.cordon.refuse(&caller, tool.name(), refusal))))
    }

    async fn dispatch(&self, tool: Tool, caller: Caller, arguments: JsonObject) -> Result<Reply, Refusal> {
        Ok(match tool {
            Tool::ExecuteSql => {
                let ExecuteSql { sql, params, datasource } = decode(arguments)?;
                let request = Request::by(Caller { datasource, ..caller }, sql).params(params.unwrap_or_default());
                check_digits(&request.params)?;
                Reply::Rows(self.cordon.query(request).await)
            }
            Tool::DescribeSchema => {
                let DescribeSchema { datasource, tables, search } = decode(arguments)?;
                let body = SchemaFilter { tables: tables.unwrap_or_default(), search };
                Reply::Schema(self.cordon.describe(Request::by(Caller { datasource, ..caller }, body)).await)
            }
            Tool::ListDatasources => {
                let ListDatasources {} = decode(arguments)?;
                Reply::Listing(self.cordon.list(caller).await)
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

async fn report_progress<Sent: Future>(
    token: Option<ProgressToken>,
    notify: impl Fn(ProgressNotificationParam) -> Sent,
) -> Infallible {
    let Some(token) = token else { return std::future::pending().await };
    let started = Instant::now();
    loop {
        tokio::time::sleep(PROGRESS_EVERY).await;
        let seconds = started.elapsed().as_millis() as f64 / 1e3;
        let progress = ProgressNotificationParam::new(token.clone(), seconds);
        notify(progress.with_message(format!("running for {seconds:.1}s"))).await;
    }
}
