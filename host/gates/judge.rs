//! Asks one gate, and applies the policy to what it says.

use std::collections::BTreeSet;
use std::panic::{AssertUnwindSafe, catch_unwind};

use super::{Action, GateFailure, GateInput, policy};
use crate::call::Fault;
use crate::callback::BoxError;
use crate::envelope::{Refusal, RefusalKind, RowFilter, Verdict};

/// What follows from verdicts that do not refuse the call.
#[derive(Default)]
pub(super) struct Effects {
    pub(super) masked: BTreeSet<usize>,
    pub(super) warnings: Vec<Verdict>,
    pub(super) rewrite: Option<Verdict>,
    pub(super) row_filters: Vec<RowFilter>,
}

impl GateInput<'_> {
    /// Also notes the verdicts for the audit trail.
    pub(super) fn judge(
        &self,
        gate: &str,
        verdicts: impl IntoIterator<Item = Verdict>,
        effects: &mut Effects,
    ) -> Result<(), Refusal> {
        for mut verdict in verdicts {
            gate.clone_into(&mut verdict.gate);
            let noted = &mut self.review.call.progress.lock().findings.verdicts;
            noted.extend((!noted.contains(&verdict)).then(|| verdict.clone()));
            if let Some(filter) = verdict.row_filter {
                effects.row_filters.push(*filter);
                continue;
            }
            match policy(&verdict, self.tier) {
                Action::Reject => return Err(Refusal::new(verdict.kind, verdict.detail, verdict.remediation)),
                Action::Mask => effects.masked.extend(verdict.columns),
                Action::Rewrite => _ = effects.rewrite.get_or_insert(verdict),
                Action::Recommend => effects.warnings.push(verdict),
                Action::Warn => effects.warnings.push(Verdict { sql: None, ..verdict }),
            }
        }
        Ok(())
    }

    /// Whatever goes wrong in `check` refuses the call, in the gate's name.
    pub(super) fn ask<T>(&self, gate: &str, check: impl FnOnce() -> Result<T, BoxError>) -> Result<T, Fault> {
        let outcome = catch_unwind(AssertUnwindSafe(check)).unwrap_or_else(|_| Err(failure("it panicked")));
        let call = &self.review.call;
        call.stop.check().map_err(|stopped| call.stopped(stopped))?;
        outcome.map_err(|error| {
            tracing::warn!(gate, cause = error.to_string(), "a gate could not decide");
            let how = error.downcast_ref::<GateFailure>().map(|how| format!(": {how}")).unwrap_or_default();
            let reason = format!("the gate {gate} could not decide{how}");
            let remediation = "Try a simpler query once. If that fails too, give this call's audit_id to the operator.";
            Fault::with_raw(Refusal::new(RefusalKind::GateError, reason, remediation).retryable(), error.to_string())
        })
    }
}

pub(super) fn failure(how: &str) -> BoxError {
    GateFailure(how.to_owned()).into()
}

/// `columns` is how many the result has, if that is known.
pub(super) fn check_sense(verdict: &Verdict, columns: Option<usize>) -> Result<(), BoxError> {
    if [&verdict.rule, &verdict.detail, &verdict.remediation].iter().any(|text| text.trim().is_empty()) {
        return Err(failure("it gave a verdict without a rule, a detail or a remediation"));
    }
    match (verdict.columns.iter().max(), columns) {
        (Some(_), None) => Err(failure("it masks columns of a result whose columns are not all known")),
        (Some(last), Some(count)) if *last >= count => Err(failure("it masks a column that the result does not have")),
        _ => Ok(()),
    }
}
