//! The limits of one instance: its stop signal and its memory.

use wasmtime::{Engine, ResourceLimiter, Store, Trap};

use crate::limits::{Stop, Stopped};
use crate::semaphore::Permit;

/// Tables live outside linear memory, at eight bytes an element. CPython needs about 6,000.
const MOST_TABLE_ELEMENTS: usize = 200_000;
/// Even an empty memory reserves 4 GiB of addresses.
const MOST_MEMORIES: usize = 4;
/// A component is made of core instances, and CPython's of a few dozen.
const MOST_INSTANCES_OR_TABLES: usize = 256;

pub(crate) struct Limiter {
    stop: Stop,
    max_memory: u64,
    memory_bytes: u64,
    table_elements: usize,
    /// Its share of the host's memory, while it runs a call that is charged for that.
    pub(crate) host_memory: Option<Permit>,
}

/// The state of a store that has a [`Limiter`].
pub(crate) trait Limited: Send + Sized + 'static {
    fn limiter(&mut self) -> &mut Limiter;

    fn into_store(self, engine: &Engine) -> Store<Self> {
        let mut store = Store::new(engine, self);
        store.limiter(|state| state.limiter());
        store
    }
}

impl Limiter {
    pub(crate) fn new(stop: &Stop, max_memory: u64) -> Self {
        Self { stop: stop.clone(), max_memory, memory_bytes: 0, table_elements: 0, host_memory: None }
    }

    /// For an instance that goes on to another call.
    pub(crate) fn set_stop(&mut self, stop: &Stop) {
        self.stop = stop.clone();
    }

    pub(crate) fn stop(&self) -> &Stop {
        &self.stop
    }

    pub(crate) fn memory_bytes(&self) -> u64 {
        self.memory_bytes
    }
}

#[derive(Debug, thiserror::Error)]
#[error("the guest asked for more memory than it may have")]
struct MemoryCap;

#[derive(Debug, thiserror::Error)]
#[error("the host has no room for a guest of {0} bytes")]
struct HostMemory(u64);

/// Counts all memories together. Growth past the cap traps, so no guest can go on with a wrong answer.
impl ResourceLimiter for Limiter {
    fn memory_growing(&mut self, current: usize, desired: usize, _maximum: Option<usize>) -> wasmtime::Result<bool> {
        let total = self.memory_bytes.saturating_add((desired - current) as u64);
        if total > self.max_memory {
            return Err(MemoryCap.into());
        }
        if self.host_memory.as_mut().is_some_and(|permit| !permit.try_grow_to(total)) {
            return Err(HostMemory(total).into());
        }
        self.memory_bytes = total;
        Ok(true)
    }

    fn table_growing(&mut self, current: usize, desired: usize, _maximum: Option<usize>) -> wasmtime::Result<bool> {
        self.table_elements = self.table_elements.saturating_add(desired - current);
        if self.table_elements > MOST_TABLE_ELEMENTS { Err(MemoryCap.into()) } else { Ok(true) }
    }

    fn memories(&self) -> usize {
        MOST_MEMORIES
    }

    fn instances(&self) -> usize {
        MOST_INSTANCES_OR_TABLES
    }

    fn tables(&self) -> usize {
        MOST_INSTANCES_OR_TABLES
    }
}

/// Why a guest was stopped.
#[derive(Debug)]
pub(crate) enum Halt {
    Stopped(Stopped),
    Fuel,
    Memory,
    /// It may grow to this many bytes, but other guests hold the host's memory.
    HostMemory(u64),
    Stack,
    /// Another trap, or an error of a host function.
    Other(wasmtime::Error),
}

impl From<wasmtime::Error> for Halt {
    fn from(error: wasmtime::Error) -> Self {
        if let Some(stopped) = error.downcast_ref() {
            return Self::Stopped(*stopped);
        }
        if let Some(HostMemory(bytes)) = error.downcast_ref() {
            return Self::HostMemory(*bytes);
        }
        match error.downcast_ref() {
            Some(Trap::OutOfFuel) => Self::Fuel,
            Some(Trap::StackOverflow) => Self::Stack,
            _ if error.is::<MemoryCap>() => Self::Memory,
            _ => Self::Other(error),
        }
    }
}
