//! Tells the log, the metrics and the audit trail about a call: exactly once, however it ends.

use std::time::Instant;

use jiff::Timestamp;
use serde_json::json;

use super::Cordon;
use super::request::Caller;
use crate::audit::{AuditRecord, Draft};
use crate::call::{Fault, Progress};
use crate::envelope::{Applied, Envelope, Refusal, RefusalKind, Status, Usage};
use crate::input::{MAX_SQL_BYTES, Param};
use crate::limits::Limits;
use crate::text::cut;

/// Bounds what a caller or an engine can put into a row, beside the SQL.
const LONGEST_TEXT: usize = 4096;

/// What a call's work gave.
pub(super) struct Answer<T> {
    pub(super) data: T,
    pub(super) applied: Vec<Applied>,
    pub(super) row_count: Option<u64>,
}

impl<T> From<T> for Answer<T> {
    fn from(data: T) -> Self {
        Self { data, applied: Vec::new(), row_count: None }
    }
}

pub(super) type Outcome<T> = Result<Answer<T>, Fault>;

/// The call is logged, counted and recorded when this is dropped.
pub(super) struct Journal {
    cordon: Cordon,
    /// Boxed, since a journal moves through several futures.
    draft: Box<Draft>,
    started: Instant,
    is_closed: bool,
}

impl Journal {
    pub(super) fn open(cordon: &Cordon, caller: &Caller, tool: &str, sql: Option<&str>) -> Self {
        let record = AuditRecord {
            audit_id: uuid::Uuid::now_v7().to_string(),
            org: caller.org.to_string(),
            surface: caller.surface.name().to_owned(),
            tool: cut(tool, LONGEST_TEXT).to_owned(),
            datasource: caller.datasource.as_deref().map(|name| cut(name, LONGEST_TEXT).to_owned()),
            sql: sql.map(|sql| cut(sql, MAX_SQL_BYTES).to_owned()),
            outcome: "started".to_owned(),
            params: json!([]),
            verdicts: json!([]),
            applied: json!([]),
            ..AuditRecord::default()
        };
        let AuditRecord { audit_id, tool, org, surface, .. } = &record;
        tracing::info!(audit_id, tool, org, surface, "tool.start");
        let draft = Box::new(Draft { record, time: Timestamp::now(), limits: None });
        Self { cordon: cordon.clone(), draft, started: Instant::now(), is_closed: false }
    }

    pub(super) fn audit_id(&self) -> &str {
        &self.draft.record.audit_id
    }

    pub(super) fn note_pin(&mut self, limits: &Limits, datasource: Option<&str>) {
        self.draft.limits = Some(limits.clone());
        if let Some(name) = datasource {
            self.draft.record.datasource = Some(name.to_owned());
        }
    }

    pub(super) fn note_params(&mut self, params: &[Param]) {
        self.draft.record.params = json!(params);
    }

    /// Where the audit trail is required, leaves a trace that outlives this process.
    pub(super) async fn secure(&self) -> Result<(), Refusal> {
        let trail = &self.cordon.0.trail;
        if !trail.settings.required || trail.record_durably(Draft::clone(&self.draft)).await {
            return Ok(());
        }
        let reason = "the call could not be recorded in the audit trail, so it was not run";
        Err(Refusal::new(
            RefusalKind::AuditUnavailable,
            reason,
            "Try again in a minute. If it stays, tell the operator.",
        ))
    }

    pub(super) fn close<T>(&mut self, outcome: Outcome<T>, Progress { usage, findings, .. }: Progress) -> Envelope<T> {
        self.is_closed = true;
        let usage = Usage { elapsed_ms: self.started.elapsed().as_micros() as f64 / 1e3, ..usage };
        let record = &mut self.draft.record;
        (record.elapsed_ms, record.fuel) = (Some(usage.elapsed_ms), usage.fuel);
        let mut envelope = Envelope::bare(record.audit_id.clone(), usage);
        (envelope.warnings, envelope.applied) = (findings.warnings, findings.rewrite.into_iter().collect());
        match outcome {
            Ok(answer) => {
                (record.outcome, record.row_count) = ("ok".to_owned(), answer.row_count);
                (envelope.status, envelope.data) = (Status::Ok, Some(answer.data));
                envelope.applied.extend(answer.applied);
            }
            Err(Fault { mut refusal, raw, .. }) => {
                if refusal.kind == RefusalKind::GateError && !refusal.is_retryable() {
                    tracing::warn!(org = record.org, problem = raw, "a datasource's settings cannot be applied");
                }
                refusal.advise_against_retrying();
                (record.outcome, record.limit) =
                    (refusal.kind.to_string(), refusal.limit.map(|limit| limit.to_string()));
                record.reason = Some(cut(&refusal.reason, LONGEST_TEXT).to_owned());
                record.engine_error = raw.map(|raw| cut(&raw, LONGEST_TEXT).to_owned());
                envelope.refusal = Some(refusal);
            }
        }
        (record.verdicts, record.applied) = (json!(findings.verdicts), json!(envelope.applied));
        envelope
    }
}

impl Drop for Journal {
    fn drop(&mut self) {
        // Such a call has panicked, or has lost its runtime.
        if !self.is_closed {
            let refusal = if std::thread::panicking() { Refusal::internal() } else { Refusal::cancelled() };
            _ = self.close::<()>(Err(refusal.into()), Progress::default());
        }
        let draft = std::mem::take(&mut *self.draft);
        let AuditRecord { audit_id, tool, org, datasource, outcome, limit, elapsed_ms, .. } = &draft.record;
        tracing::info!(audit_id, tool, org, datasource, outcome, limit, elapsed_ms, "tool.end");
        self.cordon.0.metrics.count(&draft.record);
        self.cordon.0.trail.record(draft);
    }
}
