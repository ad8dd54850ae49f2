//! The bodies of BigQuery's replies: <https://cloud.google.com/bigquery/docs/error-messages>.

use bytesize::ByteSize;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::values::Field;
use crate::call::Fault;
use crate::engine::remote::Task;
use crate::engine::remote::faults::{self, Cause};
use crate::engine::remote::http::Reply;
use crate::envelope::{Limit, Refusal, Rows};

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Results<'a> {
    #[serde(default)]
    pub(super) job_complete: bool,
    pub(super) page_token: Option<String>,
    schema: Option<Schema>,
    #[serde(borrow, default)]
    rows: Vec<&'a RawValue>,
}

#[derive(Deserialize)]
struct Schema {
    fields: Vec<Field>,
}

#[derive(Deserialize)]
struct Row<'a> {
    #[serde(borrow)]
    f: Vec<&'a RawValue>,
}

impl Results<'_> {
    /// Gives the number of rows on this page.
    pub(super) fn add_to(&self, rows: &mut Rows, task: &Task<'_>) -> Result<u64, Fault> {
        let fields = &self.schema.as_ref().ok_or_else(|| faults::garbled("a page has no schema"))?.fields;
        if rows.columns().is_empty() {
            *rows = task.rows(fields.iter().map(|field| (field.name.clone(), field.type_name())));
        }
        for row in &self.rows {
            let Row { f: cells } = serde_json::from_str(row.get()).map_err(faults::garbled)?;
            let cells = cells.into_iter().take(fields.len()).map(|cell| Some(cell.get())).collect();
            if rows
                .push_encoded(cells, |place, json| {
                    fields[place].decode(&serde_json::from_str(json).unwrap_or_default())
                })
                .is_break()
            {
                break;
            }
        }
        Ok(self.rows.len() as u64)
    }
}

/// A request's error, or a job's. The `errors` beside a job's are only warnings.
#[derive(Default, Deserialize)]
struct Outcome {
    #[serde(alias = "status")]
    error: Option<Errors>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Errors {
    error_result: Option<Failure>,
    #[serde(default)]
    errors: Vec<Failure>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Failure {
    reason: String,
    message: String,
}

fn failure_in(reply: &Reply) -> Option<Failure> {
    let Errors { error_result, errors } = reply.json::<Outcome>().ok()?.error?;
    if reply.status.is_success() { error_result } else { errors.into_iter().next() }
}

/// The reason decides: a rate limit can come as 403, and a job's final error as 500.
pub(super) fn is_transient(reply: &Reply) -> bool {
    let reasons = ["backendError", "badGateway", "internalError", "rateLimitExceeded"];
    !reply.status.is_success()
        && failure_in(reply).map_or(reply.is_busy(), |failure| reasons.contains(&&*failure.reason))
}

#[derive(Clone, Copy)]
pub(super) enum Phase {
    Compiling,
    /// With `max_bytes_billed`.
    Running(Option<u64>),
}

pub(super) fn check(reply: &Reply, phase: Phase, sql: &str) -> Result<(), Fault> {
    let Some(Failure { reason, message }) = failure_in(reply) else {
        return if reply.status.is_success() { Ok(()) } else { Err(reply.fault()) };
    };
    let word_after = |start: &str| message.strip_prefix(start).and_then(|rest| rest.split([' ', ';']).next());
    let column = word_after("Unrecognized name: ").or(word_after("Name "));
    let table =
        word_after("Not found: Table ").or(word_after("Not found: Dataset ")).and_then(|name| name.rsplit(':').next());
    // One reason stands for every fault of a query, so the dry run tells those in its text from those in its values.
    let cause = match (&*reason, phase) {
        _ if reply.status == 401 => Cause::Login,
        // Google's list of reasons lacks this one, so its documented message counts too.
        (_, Phase::Running(Some(most)))
            if reason == "bytesBilledLimitExceeded" || message.contains("exceeded limit for bytes billed") =>
        {
            return Err(Fault::with_raw(
                too_costly(format!("query exceeded the max_bytes_billed of {}", ByteSize(most))),
                message,
            ));
        }
        ("invalidQuery", Phase::Compiling) if column.is_some() => Cause::NoColumn,
        ("invalidQuery" | "invalid", Phase::Compiling) => Cause::Syntax,
        ("invalidQuery", _) => Cause::Evaluation,
        ("notFound", Phase::Compiling)
            if table.is_some_and(|name| crate::schema::is_written_in(name.rsplit('.').next().unwrap_or(name), sql)) =>
        {
            Cause::NoTable
        }
        ("notFound", Phase::Compiling) => Cause::NoDatabase,
        ("accessDenied", _) => Cause::Privilege,
        ("resourcesExceeded" | "responseTooLarge", _) => Cause::Memory,
        ("stopped" | "timeout" | "billingTierLimitExceeded", _) => Cause::Stopped,
        ("rateLimitExceeded" | "jobRateLimitExceeded" | "quotaExceeded", _) => Cause::Busy,
        ("backendError" | "badGateway" | "internalError" | "jobBackendError" | "jobInternalError", _) => {
            Cause::Unavailable
        }
        _ => Cause::Other,
    };
    Err(faults::classify_among(column.or(table), cause, &reason, &message, sql))
}

pub(super) fn too_costly(reason: String) -> Refusal {
    let remediation = "Select fewer columns, and filter on the table's partitioning column; LIMIT does not lower \
                       the cost.";
    Refusal::exceeded(Limit::Cost, reason, remediation)
}

#[test]
fn fuzz_pages() {
    let page = r#"{"schema": {"fields": [{"name": "a", "type": "RECORD", "mode": "REPEATED", "fields": [{"name": "b",
        "type": "RANGE", "rangeElementType": {"type": "TIMESTAMP"}}, {"name": "c", "type": "TIMESTAMP"}]}]},
        "rows": [{"f": [{"v": [{"v": {"f": [{"v": "[1500000, UNBOUNDED)"}, {"v": "-1"}]}}]}]}]}"#;
    crate::engine::remote::feed_replies(&[page], |text, task| {
        let mut rows = task.rows([]);
        serde_json::from_str::<Results<'_>>(text).map_err(faults::garbled)?.add_to(&mut rows, task).map(|_| rows)
    });
}
