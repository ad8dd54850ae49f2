//! One instance of an engine's guest, which runs under one call's limits at a time.

use std::sync::Arc;

use wasmtime::{Engine, Store};

use super::imports::{Imports, Running};
use crate::call::Call;
use crate::sandbox::{Halt, Limited, Limiter, Sandbox};
use crate::semaphore::Permit;

/// What a guest may still use for one statement, over all its tries.
pub(in crate::engine) struct Budget {
    fuel: u64,
    host_memory: Option<Permit>,
}

impl Budget {
    pub(in crate::engine) fn new(host_memory: Option<Permit>, fuel: Option<u64>) -> Self {
        Self { fuel: fuel.unwrap_or(u64::MAX), host_memory }
    }

    /// Fuel that `work` spends is neither limited nor reported.
    pub(in crate::engine) fn without_fuel<T>(&mut self, call: &Call, work: impl FnOnce(&mut Self) -> T) -> T {
        let (left, reported) = (std::mem::replace(&mut self.fuel, u64::MAX), call.progress.lock().usage.fuel);
        let outcome = work(self);
        (self.fuel, call.progress.lock().usage.fuel) = (left, reported);
        outcome
    }
}

/// `S` is the snapshot of a datasource, which the guest can read while it runs.
pub(in crate::engine) struct Instance<S: 'static> {
    pub(in crate::engine) store: Store<Imports<S>>,
}

impl<S: Send> Instance<S> {
    /// The guest is yet to be instantiated in its store.
    pub(in crate::engine) fn new(engine: &Engine, call: &Call) -> wasmtime::Result<Self> {
        let limiter = Limiter::new(&call.stop, call.limits.max_memory());
        Ok(Self { store: Imports::new(limiter, Sandbox::get()?).into_store(engine) })
    }

    pub(in crate::engine) fn memory_bytes(&self) -> u64 {
        self.store.data().limiter.memory_bytes()
    }

    /// Waits for a core, lets the guest read `snapshot` during `work`, and gives that back. What is spent comes out
    /// of `budget`.
    pub(in crate::engine) fn run<T>(
        &mut self,
        call: &Arc<Call>,
        snapshot: S,
        budget: &mut Budget,
        work: impl FnOnce(&mut Store<Imports<S>>) -> T,
    ) -> Result<(T, S), Halt> {
        let memory_bytes = self.memory_bytes();
        if budget.host_memory.as_mut().is_some_and(|permit| !permit.try_grow_to(memory_bytes)) {
            return Err(Halt::HostMemory(memory_bytes));
        }
        let _ticking = Sandbox::get()?.keep_ticking(call.stop.deadline.at);
        let running = Running::start(call, snapshot, budget.fuel).map_err(Halt::Stopped)?;
        self.store.data_mut().begin(running, budget.host_memory.take());

        let outcome = work(&mut self.store);

        let snapshot;
        (snapshot, budget.host_memory, budget.fuel) = self.store.data_mut().end()?;
        Ok((outcome, snapshot))
    }
}
