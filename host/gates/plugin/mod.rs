//! Gates that are wasm components, in the same sandbox as the engine.

mod compiled;
mod imports;
mod stock;
mod terms;
mod verdicts;
mod wasi;

mod bindings {
    wasmtime::component::bindgen!({
        path: "wit/gate",
        world: "gate",
        imports: { default: trappable },
    });
}

use std::sync::Arc;

pub(crate) use compiled::CompiledGate;
use stock::Stock;
pub(crate) use terms::Audience;
pub use terms::Plugin;

use super::{Breakdown, Gate, GateInput};
use crate::consult::BoxError;
use crate::envelope::Verdict;
use crate::text::cut;

/// A loaded gate with valid settings.
pub(crate) struct WasmGate {
    compiled: Arc<CompiledGate>,
    settings: String,
    stock: Arc<Stock>,
}

impl WasmGate {
    pub(crate) fn load(plugin: &Plugin) -> Result<Self, String> {
        let (compiled, settings) = (Arc::new(CompiledGate::load(plugin)?), plugin.settings.to_string());
        compiled.validate(&settings)?;
        Ok(Self { stock: Stock::of(compiled.clone()), compiled, settings })
    }
}

impl Gate for WasmGate {
    fn name(&self) -> &str {
        &self.compiled.about.name
    }

    fn check(&self, input: &GateInput<'_>) -> Result<Vec<Verdict>, BoxError> {
        let allowance = self.compiled.allowance_within(&input.review.call.stop);
        let (outcome, used) = self.compiled.run(self.stock.take(), allowance, |rules, store| {
            store.data_mut().question = Some(input.into());
            let answer = rules.call_check(&mut *store, &self.settings);
            store.data_mut().question = None;
            answer
        });
        used.into_iter().for_each(|used| self.stock.retire(used));
        let given = outcome?.map_err(|words| cut(&words, verdicts::LONGEST_TEXT).to_owned())?;
        Ok(verdicts::convert(given).map_err(|nonsense| Breakdown(nonsense.to_owned()))?)
    }
}
