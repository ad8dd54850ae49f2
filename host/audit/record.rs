//! One row of the trail.

use std::collections::BTreeMap;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use serde_json::Value as Json;

use crate::envelope::json_length;

/// What one call asked for, and how it ended. It holds no result values.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct AuditRecord {
    /// The `audit_id` of the call's Envelope.
    pub audit_id: String,
    /// When the call began, in UTC, such as `2026-01-31T09:30:00.000Z`.
    pub time: String,
    /// The calling organisation.
    pub org: String,
    /// The person or program within it, if the credentials name one.
    pub user: Option<String>,
    /// The role that the call was held to.
    pub role: Option<String>,
    /// The name of the bearer token, or else its id. For an admin's change, that of the admin's.
    pub token_name: Option<String>,
    /// What the embedder attached to the call.
    pub tags: BTreeMap<String, String>,
    /// `library`, `cli`, `mcp_stdio`, `mcp_http`, or `admin` for a change through the admin API.
    pub surface: String,
    /// What was called, such as `execute_sql` or `describe_schema`.
    pub tool: String,
    /// The datasource that was used, or else asked for.
    pub datasource: Option<String>,
    /// The caller's SQL, cut at 256 KiB.
    pub sql: Option<String>,
    /// What the engine was given, after any rewrite and confinement, cut at 1 MiB.
    pub executed_sql: Option<String>,
    /// The values that were bound to it, as an array.
    pub params: Json,
    /// `ok` or the kind of the refusal. `started` is a call that has not ended, or whose host died.
    pub outcome: String,
    /// The limit that was hit.
    pub limit: Option<String>,
    /// The reason that the caller was given.
    pub reason: Option<String>,
    /// What the gates said, as an array.
    pub verdicts: Json,
    /// The `applied` array of the Envelope.
    pub applied: Json,
    /// The pinned limits, as an object.
    pub limits: Json,
    /// The number of rows returned.
    pub row_count: Option<u64>,
    /// Milliseconds from the start of the call to its answer.
    pub elapsed_ms: Option<f64>,
    /// Milliseconds with a slot. A call that lacks these was not charged.
    pub run_ms: Option<f64>,
    /// The fuel that the engine's guest used.
    pub fuel: Option<u64>,
    /// The engine's own error text, which callers never see.
    pub engine_error: Option<String>,
}

impl AuditRecord {
    /// Of fixed width, so that the order of the texts is that of the times.
    pub(crate) fn format_time(time: Timestamp) -> String {
        format!("{time:.3}")
    }

    /// Roughly what it takes in memory.
    pub(super) fn memory_bytes(&self) -> usize {
        let texts = [&self.sql, &self.executed_sql, &self.reason, &self.engine_error];
        let findings = json_length(&(&self.params, &self.verdicts, &self.applied, &self.tags)) as usize;
        2048 + findings + texts.into_iter().flatten().map(String::len).sum::<usize>()
    }
}
