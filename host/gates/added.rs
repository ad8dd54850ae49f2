//! The gates that an operator or an embedder adds to the built-in ones.

use std::sync::Arc;

use super::{Gate, GateInput, Tier, WasmGate};
use crate::callback::BoxError;
use crate::envelope::Verdict;

#[derive(Clone)]
pub(crate) enum AddedGate {
    Embedded(Arc<dyn Gate>),
    Plugin(Arc<WasmGate>),
}

/// How a gate's check of a statement ended.
pub(super) enum Answer {
    Verdicts(Vec<Verdict>),
    /// It must be asked again once the review has the engine's estimate.
    NeedsEstimate,
}

impl AddedGate {
    pub(crate) fn name(&self) -> &str {
        match self {
            Self::Embedded(gate) => gate.name(),
            Self::Plugin(gate) => gate.name(),
        }
    }

    pub(crate) fn plugin(&self) -> Option<&WasmGate> {
        match self {
            Self::Embedded(_) => None,
            Self::Plugin(gate) => Some(gate),
        }
    }

    pub(super) fn own_tier(&self) -> Option<Tier> {
        self.plugin()?.tier
    }

    pub(super) fn check(&self, input: &GateInput<'_>) -> Result<Answer, BoxError> {
        match self {
            Self::Embedded(gate) => gate.check(input).map(Answer::Verdicts),
            Self::Plugin(gate) => gate.check(input),
        }
    }
}
