//! Makes a call's Envelope, and tells the log, the metrics, the trace and the audit trail about it: once, however it ends.

use std::sync::Arc;
use std::time::Instant;

use jiff::Timestamp;
use serde::Serialize;
use serde_json::json;

use super::watch::Charge;
use super::{Cordon, Grant, LoadedDatasource};
use crate::audit::AuditRecord;
use crate::call::{Call, Fault, Progress, Timed};
use crate::caller::{Caller, Surface, TraceParent};
use crate::dialect::Dialect;
use crate::envelope::{Applied, Envelope, Refusal, RefusalKind, Status};
use crate::input::MAX_SQL_BYTES;
use crate::limits::Limits;
use crate::text::cut;

/// Bounds what a caller or an engine can put into an audit record, beside the SQL.
const LONGEST_TEXT: usize = 4096;

/// What a call's work gave.
pub(super) struct WorkOutput<T> {
    pub(super) data: T,
    pub(super) applied: Vec<Applied>,
    pub(super) row_count: Option<u64>,
}

impl<T> From<T> for WorkOutput<T> {
    fn from(data: T) -> Self {
        Self { data, applied: Vec::new(), row_count: None }
    }
}

pub(super) type Outcome<T> = Result<WorkOutput<T>, Fault>;

/// What metrics and traces need of a call, beside its audit record.
pub(crate) struct Facts {
    pub(crate) began: Instant,
    /// None if its datasource was not found.
    pub(crate) engine: Option<Dialect>,
    pub(crate) plan: Option<String>,
    pub(crate) stages: Vec<Timed>,
    pub(crate) trace: Option<Arc<TraceParent>>,
}

/// Collects a call's audit record.
pub(super) struct Recorder {
    cordon: Cordon,
    record: AuditRecord,
    facts: Facts,
    call: Option<Arc<Call>>,
    charge: Option<Arc<Charge>>,
    is_finished: bool,
}

impl Recorder {
    pub(super) fn start(
        cordon: &Cordon,
        caller: &Caller,
        tool: &str,
        datasource: Option<&str>,
        sql: Option<&str>,
    ) -> Self {
        let record = AuditRecord {
            audit_id: uuid::Uuid::now_v7().to_string(),
            time: AuditRecord::format_time(Timestamp::now()),
            org: caller.org.to_string(),
            user: caller.user.as_deref().map(|name| cut(name, LONGEST_TEXT).to_owned()),
            role: caller.role.as_deref().map(|name| cut(name, LONGEST_TEXT).to_owned()),
            token_name: caller.token_name.clone(),
            tags: caller.check().map(|()| caller.tags.clone()).unwrap_or_default(),
            surface: caller.surface.name().to_owned(),
            tool: cut(tool, LONGEST_TEXT).to_owned(),
            datasource: datasource.map(|name| cut(name, LONGEST_TEXT).to_owned()),
            sql: sql.map(|sql| cut(sql, MAX_SQL_BYTES).to_owned()),
            outcome: "started".to_owned(),
            params: json!([]),
            verdicts: json!([]),
            applied: json!([]),
            ..AuditRecord::default()
        };
        let AuditRecord { audit_id, tool, org, user, surface, .. } = &record;
        tracing::info!(audit_id, tool, org, user, surface, "tool.start");
        let facts =
            Facts { began: Instant::now(), engine: None, plan: None, stages: Vec::new(), trace: caller.trace.clone() };
        Self { cordon: cordon.clone(), record, facts, call: None, charge: None, is_finished: false }
    }

    pub(super) fn record(&self) -> &AuditRecord {
        &self.record
    }

    pub(super) fn note_limits(&mut self, limits: &Limits, datasource: Option<&LoadedDatasource>) {
        self.record.limits = json!(limits);
        if let Some(datasource) = datasource {
            self.record.datasource = Some(datasource.name.to_string());
            self.facts.engine = Some(datasource.engine.dialect());
        }
    }

    pub(super) fn note_grant(&mut self, grant: &Grant) {
        self.record.role = grant.role().map(str::to_owned);
        self.facts.plan = grant.org.as_ref().and_then(|org| org.settings.plan.clone());
    }

    /// It is settled when the call is answered, so that the Envelope, the audit trail and the quota agree.
    pub(super) fn note_charge(&mut self, charge: &Arc<Charge>) {
        self.charge = Some(charge.clone());
    }

    pub(super) fn note_params(&mut self, params: &[impl Serialize]) {
        self.record.params = json!(params);
    }

    /// The Envelope will take its usage and warnings from this call's progress.
    pub(super) fn note_call(&mut self, call: &Arc<Call>) {
        self.call = Some(call.clone());
    }

    /// If the audit trail is required, stores the record now, so that it is there even if this process dies.
    pub(super) async fn record_start(&self) -> Result<(), Refusal> {
        let writer = &self.cordon.0.audit_writer;
        if !writer.settings.required || writer.record_durably(self.record.clone()).await {
            return Ok(());
        }
        let reason = "the call could not be recorded in the audit trail, so it was not run";
        let remediation = "Try again in a minute. If it stays, tell the operator.";
        Err(Refusal::new(RefusalKind::AuditUnavailable, reason, remediation))
    }

    /// The record is with the audit trail before the caller has the Envelope.
    pub(super) async fn finish<T>(mut self, outcome: Outcome<T>) -> Envelope<T> {
        let envelope = self.make_envelope(outcome);
        self.submit().await;
        envelope
    }

    /// Also notes the outcome in the record.
    fn make_envelope<T>(&mut self, outcome: Outcome<T>) -> Envelope<T> {
        let progress = self.call.as_ref().map(|call| std::mem::take(&mut *call.progress.lock()));
        let Progress { mut usage, findings, executed_sql, cancelled_with, stages, .. } = progress.unwrap_or_default();
        self.facts.stages = stages;
        let record = &mut self.record;
        record.run_ms = self.charge.take().map(|charge| charge.update(&self.cordon.0.meter, usage.fuel));
        (usage.elapsed_ms, usage.run_ms) =
            (self.facts.began.elapsed().as_micros() as f64 / 1e3, record.run_ms.unwrap_or(0.0));
        (record.elapsed_ms, record.fuel, record.executed_sql) = (Some(usage.elapsed_ms), usage.fuel, executed_sql);
        let mut envelope = Envelope::bare(record.audit_id.clone(), usage);
        (envelope.warnings, envelope.applied) = (findings.warnings, findings.applied);
        match outcome {
            Ok(answer) => {
                (record.outcome, record.row_count) = ("ok".to_owned(), answer.row_count);
                (envelope.status, envelope.data) = (Status::Ok, Some(answer.data));
                envelope.applied.extend(answer.applied);
            }
            Err(Fault { refusal, raw, .. }) => {
                let mut refusal = cancelled_with.filter(|_| refusal.kind == RefusalKind::Cancelled).unwrap_or(refusal);
                if refusal.kind == RefusalKind::GateError && !refusal.is_retryable() {
                    tracing::warn!(
                        org = record.org,
                        problem = raw.as_deref(),
                        "a datasource's settings cannot be applied"
                    );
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
        Envelope { verdicts: findings.verdicts, ..envelope }
    }

    fn submit(&mut self) -> impl Future<Output = ()> + use<> {
        self.is_finished = true;
        let record = std::mem::take(&mut self.record);
        let AuditRecord { audit_id, tool, org, datasource, outcome, limit, elapsed_ms, .. } = &record;
        tracing::info!(audit_id, tool, org, datasource, outcome, limit, elapsed_ms, "tool.end");
        let deployment = self.cordon.deployment();
        if record.surface != Surface::Admin.name() {
            self.cordon.0.metrics.count(&record, &self.facts, &deployment);
        }
        if let Some(observe) = &self.cordon.0.inputs.observer {
            observe(&record, &self.facts, &deployment);
        }
        self.cordon.0.audit_writer.record(record)
    }
}

/// A call that has panicked, or whose runtime has shut down, is recorded too.
impl Drop for Recorder {
    fn drop(&mut self) {
        if !self.is_finished {
            let refusal = if std::thread::panicking() { Refusal::internal() } else { Refusal::cancelled() };
            _ = self.make_envelope::<()>(Err(refusal.into()));
            drop(self.submit());
        }
    }
}
