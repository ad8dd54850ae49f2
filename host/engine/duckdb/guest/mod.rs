//! Runs a statement in the WebAssembly guest, on an instance from the pool or a new one.

mod imports;
mod instance;
mod values;

mod bindings {
    wasmtime::component::bindgen!({
        path: "wit/engine",
        world: "duckdb-engine",
        imports: { default: trappable },
        with: {
            "sqlcordon:engine/fuel": crate::engine::guest::bindings::sqlcordon::engine::fuel,
            "sqlcordon:engine/scratch": crate::engine::guest::bindings::sqlcordon::engine::scratch,
            "sqlcordon:engine/random": crate::engine::guest::bindings::sqlcordon::engine::random,
        },
    });
}

use std::sync::Arc;

use bytesize::MIB;
use wasmtime::component::{HasSelf, Linker};

use super::failure::Error;
use super::source::Snapshot;
use super::{Answer, Purpose, Request, files};
use crate::call::{Call, Fault};
use crate::engine::guest::{self, Attempt, Budget, InstancePool};
use crate::sandbox::{self, Halt, Once, Sandbox, Wasm};
use crate::threads::BACKGROUND;
use bindings::{DuckdbEngine, DuckdbEnginePre};
use imports::Imports;
use instance::Instance;

/// `scripts/duckdb-guest` builds it.
static COMPRESSED_COMPONENT: &[u8] = include_bytes!("guest.wasm.zst");

/// What a new instance takes for a small query.
const STARTING_MEMORY: u64 = 24 * MIB;
/// It is relative, and does not start with `./` as the paths of data files do.
const COPY_FOLDER: &str = "sqlcordon-copies";

static LINKED: Once<DuckdbEnginePre<Imports>> = Once::new();

/// Blocks for a minute if the guest's machine code is not cached yet.
pub(super) fn load() -> Result<(), String> {
    files::load_excel_guest()
        .and_then(|()| linked())
        .map(drop)
        .map_err(|error| format!("cannot load DuckDB's guest: {error}"))
}

pub(super) fn is_loaded() -> bool {
    LINKED.is_made()
}

pub(in crate::engine) fn wasm() -> Wasm<'static> {
    let mut wasm = Wasm::new("DuckDB", "duckdb", COMPRESSED_COMPONENT);
    wasm.unpack = |bytes| Ok(zstd::decode_all(bytes)?.into());
    wasm.takes = "about a minute";
    wasm
}

fn linked() -> wasmtime::Result<&'static DuckdbEnginePre<Imports>> {
    let link = || {
        let engine = &Sandbox::get()?.for_duckdb;
        let mut linker = Linker::new(engine);
        DuckdbEngine::add_to_linker::<_, HasSelf<_>>(&mut linker, |imports| imports)?;
        DuckdbEnginePre::new(linker.instantiate_pre(&sandbox::compile(engine, &wasm())?)?)
    };
    LINKED.get_or_make(link)
}

/// The instances of one datasource.
pub(super) struct Guests(InstancePool<Instance>);

impl Guests {
    pub(super) fn new() -> Self {
        Self(InstancePool::new())
    }

    pub(super) async fn run(
        self: &Arc<Self>,
        call: &Arc<Call>,
        request: &Request,
    ) -> Result<Result<Answer, Error>, Fault> {
        let (guests, shared) = (self.clone(), request.clone());
        let work = move |call: &Arc<Call>, attempt| guests.answer(call, &shared, attempt);
        guest::run(call, STARTING_MEMORY, work).await
    }

    fn answer(&self, call: &Arc<Call>, request: &Request, attempt: Attempt) -> Result<Answer, Error> {
        let (org, max_memory, task) = (&call.caller.org, call.limits.max_memory(), request.task(call));
        // A query that starts again, since a file has changed, goes on with the fuel that it has left.
        let spent = call.progress.lock().usage.fuel.unwrap_or(0);
        let mut budget = Budget::new(attempt.memory, call.limits.max_fuel().map(|most| most.saturating_sub(spent)));
        // A catalog is shared by all, so it is read on an instance that has run no caller's SQL.
        let mut uses_pool = attempt.uses_large_cache && request.purpose != Purpose::Catalog;
        loop {
            let snapshot = request.snapshot(COPY_FOLDER, call, &mut budget)?;
            let kept = uses_pool.then(|| self.take(call, &snapshot)).flatten();
            let was_kept = kept.is_some();
            let mut instance = kept.map_or_else(|| Instance::new(linked()?, call), Ok)?;
            let outcome = match task.is_own {
                true => budget.without_fuel(call, |budget| instance.answer(call, snapshot, budget, &task)),
                false => instance.answer(call, snapshot, &mut budget, &task),
            };
            match instance.is_reusable() {
                true => self.0.put(org, max_memory, instance.memory_bytes(), instance),
                false => BACKGROUND.discard(instance),
            }
            match outcome {
                // What earlier queries left in memory must not be why this one fails.
                Err(Error::Halted(Halt::Memory)) if was_kept => uses_pool = false,
                outcome => return outcome,
            }
        }
    }

    /// An instance that has opened another version of the database is of no more use.
    fn take(&self, call: &Call, snapshot: &Snapshot) -> Option<Instance> {
        loop {
            let instance = self.0.take(&call.caller.org, call.limits.max_memory())?;
            if instance.has_opened(snapshot) {
                return Some(instance);
            }
            BACKGROUND.discard(instance);
        }
    }
}
