//! Counts for Prometheus.

use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::ConstGauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::Host;
use super::live::State;
use crate::audit::AuditRecord;
use crate::health::Health;

/// No label holds a caller's text, so none needs escaping and their number is bounded.
type Labels = [(&'static str, String); 2];

pub(super) struct Metrics {
    calls: Family<Labels, Counter>,
    seconds: Histogram,
    fuel: Counter,
}

impl Default for Metrics {
    fn default() -> Self {
        let seconds = Histogram::new(exponential_buckets(0.000_25, 2.0, 19));
        Self { calls: Family::default(), seconds, fuel: Counter::default() }
    }
}

impl Metrics {
    pub(super) fn count(&self, record: &AuditRecord) {
        let labels = [("outcome", record.outcome.clone()), ("limit", record.limit.clone().unwrap_or_default())];
        self.calls.get_or_create(&labels).inc();
        self.seconds.observe(record.elapsed_ms.unwrap_or_default() / 1e3);
        self.fuel.inc_by(record.fuel.unwrap_or_default());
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
