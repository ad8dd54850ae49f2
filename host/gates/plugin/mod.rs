//! Gates that are wasm components, in the same sandbox as the engine.

mod compiled;
mod imports;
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

use parking_lot::Mutex;

pub(crate) use compiled::CompiledGate;
use compiled::Instance;

use super::{Breakdown, Gate, GateInput};
use crate::config::Plugin;
use crate::envelope::Verdict;
use crate::limits::BoxError;
use crate::text::cut;
use crate::threads::WORKERS;

/// A loaded gate with valid settings.
pub(crate) struct WasmGate(Arc<Shared>);

struct Shared {
    compiled: CompiledGate,
    settings: String,
    /// An instance that has seen no call. Making and freeing one costs more than a check, so both
    /// happen off the call's path.
    spare: Mutex<Option<Instance>>,
}

impl WasmGate {
    pub(crate) fn load(plugin: &Plugin) -> Result<Self, String> {
        let (compiled, settings) = (CompiledGate::load(plugin)?, plugin.settings.to_string());
        compiled.validate(&settings)?;
        Ok(Self(Arc::new(Shared { compiled, settings, spare: Mutex::new(None) })))
    }
}

impl Gate for WasmGate {
    fn name(&self) -> &str {
        &self.0.compiled.about.name
    }

    fn check(&self, input: &GateInput<'_>) -> Result<Vec<Verdict>, BoxError> {
        let (shared, outer) = (self.0.clone(), &input.review.call.stop);
        let spare = shared.spare.lock().take();
        let (outcome, used) = shared.compiled.run(spare, shared.compiled.stop_within(outer), |rules, store| {
            store.data_mut().question = Some(input.into());
            rules.call_check(store, &shared.settings)
        });
        WORKERS.spawn(move || {
            drop(used);
            if shared.spare.lock().is_none() {
                let next = shared.compiled.prepare();
                *shared.spare.lock() = next;
            }
        });
        let given = outcome?.map_err(|words| cut(&words, verdicts::LONGEST_TEXT).to_owned())?;
        Ok(verdicts::convert(given).map_err(|nonsense| Breakdown(nonsense.to_owned()))?)
    }
}
