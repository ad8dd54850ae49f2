//! The WebAssembly runtime, and the means to stop whatever runs in it.

mod code_cache;
mod compiler;
mod limiter;
mod once;
mod progress;
mod scheduler;
#[cfg(feature = "cli")]
pub(crate) mod shipped;
mod timer;

use std::sync::Arc;
use std::time::Instant;

use wasmtime::{Config, Engine, WasmFeatures};

use crate::os;
pub(crate) use code_cache::{Wasm, cache_folder, compile, is_all_cached, note_failure_to_cache};
pub(crate) use compiler::{CompileBounds, CompileError, as_component};
pub(crate) use limiter::{Halt, Limited, Limiter};
pub(crate) use once::Once;
pub(crate) use progress::{is_showing_progress, show_progress};
pub(crate) use scheduler::{Job, Scheduler};
use timer::{EpochTimer, Ticking};

/// The machine stack that a guest may use. SQLite's deepest allowed expression needs about half.
pub(crate) const STACK_BYTES: usize = 1024 * 1024;
/// DuckDB's deepest allowed expression needs more than SQLite's stack.
pub(crate) const DUCKDB_STACK_BYTES: usize = 2 * STACK_BYTES;

/// C++ exceptions, which wasmtime keeps on its garbage-collected heap.
const EXCEPTIONS: WasmFeatures = WasmFeatures::EXCEPTIONS.union(WasmFeatures::GC_TYPES);

/// One for the process: compiled code belongs to an engine, and so does the epoch.
pub(crate) struct Sandbox {
    /// For our builds of SQLite and the reader of workbooks, which count their own fuel: see `guest/componentize`.
    pub(crate) for_own_guests: Engine,
    /// The same for DuckDB, which alone may use exceptions.
    pub(crate) for_duckdb: Engine,
    /// For strangers' code, to which wasmtime adds its own fuel and epoch checks.
    pub(crate) for_gates: Engine,
    timer: Arc<EpochTimer>,
}

impl Sandbox {
    pub(crate) fn get() -> wasmtime::Result<&'static Self> {
        static SANDBOX: Once<Sandbox> = Once::new();
        SANDBOX.get_or_make(|| Self::new(Config::new()))
    }

    /// One whose machine code fits nearly every processor of this kind: on x86-64, those with AVX2.
    pub(crate) fn portable() -> wasmtime::Result<Self> {
        let mut config = Config::new();
        config.target(&format!("{}-{}", std::env::consts::ARCH, os::PLATFORM))?;
        #[cfg(target_arch = "x86_64")]
        #[expect(unsafe_code, reason = "wasmtime cannot check a flag by its name")]
        // SAFETY: these only name instructions, and wasmtime loads no code whose instructions the processor lacks.
        unsafe {
            config.cranelift_flag_enable("x86-64-v3").cranelift_flag_enable("has_avx");
        }
        Self::new(config)
    }

    fn new(mut config: Config) -> wasmtime::Result<Self> {
        config
            .max_wasm_stack(STACK_BYTES)
            .wasm_features(EXCEPTIONS, false)
            // Nothing reads a guest's backtrace, and taking one delays the stop.
            .wasm_backtrace_max_frames(None)
            .generate_address_map(false)
            // LLVM's unwinder would take 20 s to forget DuckDB's functions, and only native debuggers need it.
            .native_unwind_info(false);
        let for_gates = Engine::new(config.clone().consume_fuel(true).epoch_interruption(true))?;
        // Inlining stays off: it gains 2%, and compiling with it takes 1.7 GB for SQLite and over 20 GB for DuckDB.
        let for_own_guests = Engine::new(config.wasm_branch_hinting(true))?;
        config.max_wasm_stack(DUCKDB_STACK_BYTES).wasm_features(EXCEPTIONS, cfg!(feature = "duckdb"));
        let for_duckdb = Engine::new(&config)?;
        let timer = EpochTimer::start(for_gates.clone())?;
        Ok(Self { for_own_guests, for_duckdb, for_gates, timer })
    }

    /// It changes at each tick of the timer.
    pub(crate) fn epoch(&self) -> u64 {
        self.timer.epoch()
    }

    /// Keeps the timer running until the result is dropped. It ticks faster from `due` on.
    pub(crate) fn keep_ticking(&self, due: Instant) -> Ticking {
        self.timer.keep_ticking(due)
    }
}
