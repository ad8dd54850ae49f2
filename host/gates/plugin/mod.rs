//! Gates that are wasm components, in the same sandbox as the engine.

mod compiled;
mod facts;
mod imports;
#[cfg(feature = "oci")]
mod oci;
mod rows;
mod settings;
mod source;
mod structure;
mod verdicts;
mod wasi;

mod bindings {
    wasmtime::component::bindgen!({
        path: "wit/gate",
        world: "result-gate",
        imports: { default: trappable },
    });
}

pub(crate) use compiled::CompiledGate;
pub(crate) use settings::Audience;
pub use settings::Plugin;

use std::collections::BTreeSet;

use wasmtime::error::Context as _;

use super::added::Answer;
use super::{GateFailure, GateInput, Tier};
use crate::callback::BoxError;
use crate::envelope::{RowFilter, Rows, Verdict};
use crate::text::cut;
use bindings::exports::sqlcordon::gate::rules;
use imports::Stage;
use rows::ResultRows;

/// A loaded gate with valid settings.
pub(crate) struct WasmGate {
    compiled: CompiledGate,
    settings: String,
    pub(super) tier: Option<Tier>,
    pub(super) sees_rows: bool,
}

impl WasmGate {
    pub(crate) fn load(plugin: &Plugin) -> Result<Self, String> {
        let (compiled, settings) = (CompiledGate::load(plugin)?, plugin.settings.to_string());
        compiled.validate(&settings)?;
        if plugin.sees_rows && !compiled.about.checks_results {
            return Err("it has sees_rows, but does not check results".to_owned());
        }
        let gate = Self { compiled, settings, tier: plugin.tier, sees_rows: plugin.sees_rows };
        gate.concern().into_iter().for_each(|concern| tracing::warn!(gate = gate.name(), "{concern}"));
        Ok(gate)
    }

    /// What an operator should know.
    pub(crate) fn concern(&self) -> Option<&'static str> {
        (self.compiled.about.checks_results && !self.sees_rows)
            .then_some("this gate checks results only with sees_rows")
    }

    pub(super) fn name(&self) -> &str {
        &self.compiled.about.name
    }

    /// Whether it imports the means to.
    pub(crate) fn may_filter_rows(&self) -> bool {
        self.compiled.about.imports.iter().any(|name| name.starts_with("sqlcordon:gate/row-filters@"))
    }

    pub(super) fn check(&self, input: &GateInput<'_>) -> Result<Answer, BoxError> {
        let allowance = self.compiled.allowance_within(&input.review.call.stop);
        let outcome = self.compiled.run(allowance, |exports, store| {
            store.data_mut().begin(input, Stage::Statement { row_filters: Vec::new() });
            let given = exports.rules.call_check(&mut *store, &self.settings);
            match std::mem::take(&mut store.data_mut().stage) {
                Stage::Statement { row_filters } => Ok(Some((given?, row_filters))),
                _ => Ok(None),
            }
        });
        let Some((given, row_filters)) = outcome? else { return Ok(Answer::NeedsEstimate) };
        Ok(Answer::Verdicts(take_in(given, row_filters)?))
    }

    /// Also gives the columns in which it redacted anything. If it fails, `rows` is left empty.
    pub(super) fn check_result(
        &self,
        input: &GateInput<'_>,
        rows: &mut Rows,
    ) -> Result<(Vec<Verdict>, BTreeSet<usize>), BoxError> {
        let allowance = self.compiled.allowance_within(&input.review.call.stop);
        let (given, redacted) = self.compiled.run(allowance, |exports, store| {
            let results = exports.results.as_ref().context("the gate does not check results")?;
            // A redacted text can be as long as the value that it replaces.
            let most_bytes = self.compiled.max_memory();
            store.set_hostcall_fuel(most_bytes as usize);
            store.data_mut().begin(input, Stage::Result(ResultRows::take_from(rows, most_bytes)));
            let given = results.call_check(&mut *store, &self.settings)?;
            Ok((given, store.data_mut().result()?.give_back_to(rows)))
        })?;
        Ok((take_in(given, Vec::new())?, redacted))
    }
}

fn take_in(given: Result<Vec<rules::Verdict>, String>, row_filters: Vec<RowFilter>) -> Result<Vec<Verdict>, BoxError> {
    let given = given.map_err(|words| cut(&words, verdicts::LONGEST_TEXT).to_owned())?;
    Ok(verdicts::convert(given, row_filters).map_err(|nonsense| GateFailure(nonsense.to_owned()))?)
}
