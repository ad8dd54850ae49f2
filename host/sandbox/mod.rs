//! The WebAssembly runtime, and the means to stop whatever runs in it.

mod alarm;
mod code_cache;
mod fence;

use std::sync::OnceLock;

use wasmtime::component::Component;
use wasmtime::{Config, Engine, Inlining};

use crate::limits::Stop;
use crate::threads::WORKERS;
use alarm::{Alarm, Armed};
pub(crate) use fence::{Fence, Fenced, Halt};

/// The machine stack that a guest may use. SQLite's deepest allowed expression needs about half.
pub(crate) const STACK_BYTES: usize = 1024 * 1024;

static SANDBOX: OnceLock<wasmtime::Result<Sandbox>> = OnceLock::new();

/// One for the process: compiled code belongs to an engine, and so does the epoch.
pub(crate) struct Sandbox {
    engine: Engine,
    alarm: Alarm,
}

impl Sandbox {
    pub(crate) fn get() -> wasmtime::Result<&'static Self> {
        SANDBOX.get_or_init(Self::new).as_ref().map_err(|error| wasmtime::format_err!("{error:#}"))
    }

    fn new() -> wasmtime::Result<Self> {
        let mut config = Config::new();
        config
            .consume_fuel(true)
            .epoch_interruption(true)
            .max_wasm_stack(STACK_BYTES)
            // Every call pays for a fuel, an epoch and a stack check, so fewer calls matter: about 10%.
            .compiler_inlining(Inlining::Yes)
            .table_lazy_init(false)
            // Nothing reads a guest's backtrace, and taking one delays the stop.
            .wasm_backtrace_max_frames(None)
            .generate_address_map(false);
        let engine = Engine::new(&config)?;
        Ok(Self { alarm: Alarm::start(engine.clone())?, engine })
    }

    pub(crate) fn engine(&self) -> &Engine {
        &self.engine
    }

    /// Takes seconds the first time, and milliseconds from then on.
    pub(crate) fn compile(&self, component: &[u8]) -> wasmtime::Result<Component> {
        code_cache::load_or_compile(&self.engine, component)
    }

    /// While this is held, a guest that is fenced by `stop` traps at its deadline.
    pub(crate) fn arm(&'static self, stop: &Stop) -> Armed {
        self.alarm.set(stop.ladder.deadline)
    }
}

/// Runs `work` on a worker thread. Once `stop` fires, any guest in it that is fenced by `stop` traps.
/// Inside such work it adds nothing, so it must be given the same `stop`.
pub(crate) async fn run<T: Send + 'static>(stop: &Stop, work: impl FnOnce() -> T + Send + 'static) -> T {
    if WORKERS.is_current() {
        return work();
    }
    // Without a sandbox no guest has been loaded, so there is none to stop.
    let armed = SANDBOX.get().and_then(|sandbox| sandbox.as_ref().ok()).map(|sandbox| sandbox.arm(stop));
    let bell = armed.as_ref().map(Armed::bell);
    let mut running = std::pin::pin!(WORKERS.run(move || {
        let _armed = armed;
        work()
    }));
    tokio::select! {
        biased;
        output = &mut running => return output,
        () = stop.cancel.cancelled() => drop(bell),
    }
    running.await
}
