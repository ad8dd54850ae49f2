//! What an engine expects a statement to take.

/// Both follow the engine's statistics, which cover all rows, also those that a filter hides.
#[derive(Clone, Copy, Debug, PartialEq, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub(crate) struct Estimate {
    /// The work of the whole plan: in the engine's own unit if it has one, and else the rows that its steps handle.
    pub(crate) cost: f64,
    /// The rows of the result, if the engine tells.
    pub(crate) rows: Option<f64>,
}
