//! Gives a verdict when the engine expects a query to cost more than the setting `max_cost`.

use serde::Deserialize;
use sqlcordon_gate::{Query, Verdict};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    /// In the engine's unit.
    max_cost: f64,
    /// Whether a statement passes if there is no estimate for it.
    #[serde(default)]
    allow_unknown: bool,
}

fn check(query: &Query, settings: &Settings) -> Vec<Verdict> {
    let (detail, remediation) = match query.estimate() {
        Some(estimate) if estimate.cost <= settings.max_cost => return Vec::new(),
        // The number stays out, since it can tell about rows that the caller may not see.
        Some(_) => (
            "the engine expects this query to cost more than is allowed",
            "Filter on indexed columns, join by keys, or read a shorter range.",
        ),
        // EXPLAIN ANALYZE has no estimate, and does run its query.
        None if query.kind() == "show" || (settings.allow_unknown && query.kind() == "query") => return Vec::new(),
        None => ("there is no estimate of this statement's cost", "Send a plain query, or tell the operator."),
    };
    vec![Verdict::governance("max-cost", detail, remediation)]
}

sqlcordon_gate::gate!(check);
