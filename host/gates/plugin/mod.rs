//! Gates that are wasm components, in the same sandbox as the engine.

mod compiled;
mod imports;
mod settings;
mod verdicts;
mod wasi;

mod bindings {
    wasmtime::component::bindgen!({
        path: "wit/gate",
        world: "gate",
        imports: { default: trappable },
    });
}

pub(crate) use compiled::CompiledGate;
pub(crate) use settings::Audience;
pub use settings::Plugin;

use super::{Gate, GateFailure, GateInput};
use crate::callback::BoxError;
use crate::envelope::Verdict;
use crate::text::cut;

/// A loaded gate with valid settings.
pub(crate) struct WasmGate {
    compiled: CompiledGate,
    settings: String,
}

impl WasmGate {
    pub(crate) fn load(plugin: &Plugin) -> Result<Self, String> {
        let (compiled, settings) = (CompiledGate::load(plugin)?, plugin.settings.to_string());
        compiled.validate(&settings)?;
        Ok(Self { compiled, settings })
    }
}

impl Gate for WasmGate {
    fn name(&self) -> &str {
        &self.compiled.about.name
    }

    fn check(&self, input: &GateInput<'_>) -> Result<Vec<Verdict>, BoxError> {
        let allowance = self.compiled.allowance_within(&input.review.call.stop);
        let outcome = self.compiled.run(allowance, |rules, store| {
            store.data_mut().question = Some(input.into());
            rules.call_check(store, &self.settings)
        });
        let given = outcome?.map_err(|words| cut(&words, verdicts::LONGEST_TEXT).to_owned())?;
        Ok(verdicts::convert(given).map_err(|nonsense| GateFailure(nonsense.to_owned()))?)
    }
}
