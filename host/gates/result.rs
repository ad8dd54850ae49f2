//! Shows a result to the gates that may see it, and then applies the caller's caps.

use std::sync::Arc;

use super::judge::{Effects, check_sense, failure};
use super::{AddedGate, GateInput, Review, Subject, WasmGate};
use crate::call::Fault;
use crate::envelope::{Applied, Rows};

impl Review {
    pub(crate) fn shows_rows_to_gates(&self) -> bool {
        self.gates_on_rows().next().is_some()
    }

    /// Needs a worker thread. Each gate sees what those before it have left.
    pub(crate) fn check_result(self: &Arc<Self>, subject: &Arc<Subject>, mut rows: Rows) -> Result<Rows, Fault> {
        let mut effects = Effects::default();
        for gate in self.gates_on_rows() {
            let input = GateInput::new(self, subject, gate.tier);
            let (verdicts, redacted) = input.ask(gate.name(), || {
                let (verdicts, redacted) = gate.check_result(&input, &mut rows)?;
                if verdicts.iter().any(|verdict| verdict.sql.is_some()) {
                    return Err(failure("it offered SQL for a statement that has run"));
                }
                verdicts.iter().try_for_each(|verdict| check_sense(verdict, Some(rows.columns().len())))?;
                Ok((verdicts, redacted))
            })?;
            input.judge(gate.name(), verdicts, &mut effects)?;
            rows.mask(&effects.masked);
            if !redacted.is_empty() {
                let redaction = Applied::Redact { gate: gate.name().to_owned(), columns: Vec::from_iter(redacted) };
                self.call.progress.lock().findings.applied.push(redaction);
            }
        }
        self.call.progress.lock().findings.warnings.extend(effects.warnings);
        Ok(rows.capped(&self.call.limits, &effects.masked))
    }

    fn gates_on_rows(&self) -> impl Iterator<Item = &WasmGate> {
        self.gates.iter().filter_map(AddedGate::plugin).filter(|gate| gate.sees_rows)
    }
}
