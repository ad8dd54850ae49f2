//! Counts for Prometheus.

use std::collections::HashSet;
use std::sync::OnceLock;
use std::time::Instant;

use parking_lot::Mutex;
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::live::State;
use super::{Deployment, Facts, Host};
use crate::audit::AuditRecord;
use crate::engine::count_connections;
use crate::health::Health;

/// The log belongs to the process, and not to one host.
pub(crate) static DROPPED_LOG_LINES: OnceLock<Box<dyn Fn() -> u64 + Send + Sync>> = OnceLock::new();
/// No organisation's name starts like this.
const OTHER_ORGS: &str = "(other)";

/// Each value is one of ours or of the operator's, so their number is bounded.
type Labels = Vec<(&'static str, String)>;
type Histograms = Family<Labels, Histogram, fn() -> Histogram>;

pub(super) struct Metrics {
    calls: Family<Labels, Counter>,
    seconds: Histogram,
    fuel: Counter,
    tool_calls: Family<Labels, Counter>,
    tool_seconds: Histograms,
    tool_fuel: Family<Labels, Counter>,
    stage_seconds: Histograms,
    verdicts: Family<Labels, Counter>,
    reloads: Family<Labels, Counter>,
    labelled_orgs: Mutex<HashSet<String>>,
}

impl Default for Metrics {
    fn default() -> Self {
        let histogram: fn() -> Histogram = || Histogram::new(exponential_buckets(0.000_25, 2.0, 19));
        let (calls, fuel, tool_calls, tool_fuel, verdicts, reloads, labelled_orgs) = Default::default();
        let [tool_seconds, stage_seconds] = [histogram; 2].map(Family::new_with_constructor);
        Self {
            calls,
            seconds: histogram(),
            fuel,
            tool_calls,
            tool_seconds,
            tool_fuel,
            stage_seconds,
            verdicts,
            reloads,
            labelled_orgs,
        }
    }
}

fn labels(pairs: &[(&'static str, Option<&str>)]) -> Labels {
    pairs.iter().map(|(name, value)| (*name, value.unwrap_or_default().to_owned())).collect()
}

impl Metrics {
    pub(super) fn count(&self, record: &AuditRecord, facts: &Facts, deployment: &Deployment) {
        let (seconds, fuel) = (record.elapsed_ms.unwrap_or_default() / 1e3, record.fuel.unwrap_or_default());
        let outcome = ("outcome", Some(&*record.outcome));
        self.calls.get_or_create(&labels(&[outcome, ("limit", record.limit.as_deref())])).inc();
        self.seconds.observe(seconds);
        self.fuel.inc_by(fuel);

        let mut source = labels(&[
            ("tool", Some(deployment.known_tool(&record.tool))),
            ("datasource", facts.engine.and(record.datasource.as_deref())),
            ("plan", facts.plan.as_deref()),
            ("org", self.label_of(&record.org, deployment.telemetry.org_labels)),
        ]);
        self.tool_seconds.get_or_create(&source).observe(seconds);
        self.tool_fuel.get_or_create(&source).inc_by(fuel);
        source.extend(labels(&[outcome]));
        self.tool_calls.get_or_create(&source).inc();

        for timed in &facts.stages {
            let time = timed.ended.unwrap_or_else(Instant::now) - timed.began;
            self.stage_seconds
                .get_or_create(&labels(&[("stage", Some(timed.stage.name()))]))
                .observe(time.as_secs_f64());
        }
        for verdict in record.verdicts.as_array().into_iter().flatten() {
            let pairs = ["gate", "severity"].map(|name| (name, verdict[name].as_str()));
            self.verdicts.get_or_create(&labels(&pairs)).inc();
        }
    }

    pub(super) fn count_reload(&self, is_loaded: bool) {
        self.reloads.get_or_create(&labels(&[("outcome", Some(if is_loaded { "ok" } else { "error" }))])).inc();
    }

    /// The first `most` organisations that call get their own.
    fn label_of<'a>(&self, org: &'a str, most: u16) -> Option<&'a str> {
        let mut labelled = (most > 0).then(|| self.labelled_orgs.lock())?;
        let has_own = labelled.contains(org) || (labelled.len() < most.into() && labelled.insert(org.to_owned()));
        Some(if has_own { org } else { OTHER_ORGS })
    }

    /// In the OpenMetrics text format.
    pub(super) fn render(&self, host: &Host) -> Result<String, std::fmt::Error> {
        let gauge = |state: State| ConstGauge::new(host.live_calls.count(state) as i64);
        let mut registry = Registry::with_prefix("sqlcordon");
        registry.register("calls", "Calls that have ended", self.calls.clone());
        registry.register("call_duration_seconds", "Time from a call's start to its answer", self.seconds.clone());
        registry.register("fuel", "Fuel used by SQLite's guests", self.fuel.clone());
        registry.register("running", "Calls that hold a slot", gauge(State::Running));
        registry.register("queue_depth", "Calls that wait for a slot", gauge(State::Queued));
        registry.register("abandoned", "Work whose end is unconfirmed", gauge(State::Abandoned));
        registry.register("tool_calls", "Calls that have ended, by their source", self.tool_calls.clone());
        registry.register("tool_call_duration_seconds", "Time to an answer, by its source", self.tool_seconds.clone());
        registry.register("tool_fuel", "Fuel used by guests, by its source", self.tool_fuel.clone());
        registry.register("stage_duration_seconds", "Time in one stage of a call", self.stage_seconds.clone());
        registry.register("verdicts", "What gates have found", self.verdicts.clone());
        registry.register("reloads", "Times that the config was read again", self.reloads.clone());
        let [in_use, idle] = count_connections().map(|count| ConstGauge::new(count as i64));
        registry.register("connections_in_use", "Connections to servers that a call holds", in_use);
        registry.register("connections_idle", "Connections to servers that are kept for the next call", idle);
        let [written, restored, lost] = host.audit_writer.fallback_counts().map(ConstCounter::new);
        registry.register("audit_fallback_rows", "Audit rows that went to the fallback file", written);
        registry.register("audit_restored_rows", "Audit rows that went from there into the store", restored);
        registry.register("audit_lost_rows", "Audit rows that neither took", lost);
        let dropped = ConstCounter::new(DROPPED_LOG_LINES.get().map_or(0, |count| count()));
        registry.register("dropped_log_lines", "Lines that standard error did not take in time", dropped);
        let stored = host.stored_orgs.iter().map(|stored| &stored.health).chain(host.meter.health());
        register_health(
            &mut registry,
            "store",
            stored.chain(host.provided_orgs.iter().map(|provided| &provided.health)),
        );
        register_health(&mut registry, "org_limits", host.limits_provider.iter().map(|provider| &provider.health));
        let mut text = String::new();
        prometheus_client::encoding::text::encode(&mut text, &registry).map(|()| text)
    }
}

/// Nothing is registered for what the host does not have.
fn register_health<'a>(registry: &mut Registry, name: &str, parts: impl Iterator<Item = &'a Health>) {
    let states = parts.map(|health| (health.is_up(), health.failures()));
    if let Some((is_up, failures)) = states.reduce(|one, other| (one.0 && other.0, one.1 + other.1)) {
        registry.register(
            format!("{name}_up"),
            "Whether it answered when last asked",
            ConstGauge::new(i64::from(is_up)),
        );
        registry.register(format!("{name}_failures"), "Times that it did not answer", ConstCounter::new(failures));
    }
}
