//! The WebAssembly runtime, and the means to stop whatever runs in it.

mod alarm;
mod code_cache;
mod fence;

use std::sync::OnceLock;

use wasmtime::{Config, Engine, Inlining, OperatorCost};

use crate::limits::Stop;
use crate::threads::WORKERS;
use alarm::{Alarm, Armed};
pub(crate) use code_cache::compile;
pub(crate) use fence::{Fence, Fenced, Halt};

/// The machine stack that a guest may use. SQLite's deepest allowed expression needs about half.
pub(crate) const STACK_BYTES: usize = 1024 * 1024;

/// About the instructions in one turn of a loop in SQLite.
const FUEL_FOR_A_TURN: u8 = 32;

static SANDBOX: OnceLock<wasmtime::Result<Sandbox>> = OnceLock::new();

/// One for the process: compiled code belongs to an engine, and so does the epoch.
pub(crate) struct Sandbox {
    /// For our own build of SQLite, which has a `nop` at the head of each loop for fuel to count.
    pub(crate) for_sqlite: Engine,
    /// For strangers' code, in which every instruction counts.
    pub(crate) for_gates: Engine,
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
            // Instances are made ahead of their calls.
            .table_lazy_init(false)
            // Nothing reads a guest's backtrace, and taking one delays the stop.
            .wasm_backtrace_max_frames(None)
            .generate_address_map(false);
        let for_gates = Engine::new(&config)?;
        // Every call pays for a fuel, an epoch and a stack check, so inlining gains about 7%. It
        // takes three times as long to compile.
        config.compiler_inlining(Inlining::Yes).wasm_wide_arithmetic(true);
        let for_sqlite = Engine::new(config.operator_cost(cost_of_loops_only()?))?;
        Ok(Self { alarm: Alarm::start([for_sqlite.clone(), for_gates.clone()])?, for_sqlite, for_gates })
    }

    /// While this is held, a guest that is fenced by `stop` traps at its deadline.
    pub(crate) fn arm(&'static self, stop: &Stop) -> Armed {
        self.alarm.set(stop.ladder.deadline)
    }
}

/// Calls, and bytes that are copied or filled, still cost one each. The type has a field for each
/// of several hundred instructions, and only serde can go through them.
fn cost_of_loops_only() -> serde_json::Result<OperatorCost> {
    let mut costs: serde_json::Map<_, _> = serde_json::from_value(serde_json::to_value(OperatorCost::new())?)?;
    costs.values_mut().filter(|cost| cost.is_number()).for_each(|cost| *cost = 0.into());
    Ok(OperatorCost { Nop: FUEL_FOR_A_TURN, ..serde_json::from_value(costs.into())? })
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
