//! What the whole host may run at once.

use std::num::NonZero;

use bytesize::MIB;

use crate::limits::Limits;
use crate::sandbox::Scheduler;
use crate::semaphore::FairSemaphore;

/// A paused guest costs only its memory and a sleeping thread, so there can be many.
const DEFAULT_GUESTS: u64 = 1024;
/// Enough for a few look-ups. An organisation that needs no more may use the last of the host's memory.
const LITTLE_MEMORY: u64 = 32 * MIB;

/// Bounds on the whole host, over all organisations.
///
/// An organisation that already has a call running may fill only three quarters of the host.
/// The rest is kept for those that have none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Capacity {
    max_guests: Option<u64>,
    max_guest_memory: Option<u64>,
    pub(crate) max_queued: usize,
}

impl Default for Capacity {
    fn default() -> Self {
        Self { max_guests: None, max_guest_memory: None, max_queued: 64 }
    }
}

impl Capacity {
    /// Queries running in embedded engines. By default 1,024, of which DuckDB's workers may have four for each
    /// core, and at least 16.
    pub fn max_guests(self, guests: NonZero<u32>) -> Self {
        Self { max_guests: Some(guests.get().into()), ..self }
    }

    /// The memory that running SQLite and DuckDB queries hold together, in bytes. By default 256 MiB times
    /// `max_guests`, or if that is not set, 1 GiB for each core and at least 4 GiB.
    pub fn max_guest_memory(self, bytes: NonZero<u64>) -> Self {
        Self { max_guest_memory: Some(bytes.get()), ..self }
    }

    /// One organisation's waiting calls. By default 64.
    pub fn max_queued(self, calls: NonZero<u32>) -> Self {
        Self { max_queued: calls.get() as usize, ..self }
    }
}

/// What the embedded engines of one host share.
pub(crate) struct Resources {
    pub(crate) cores: Scheduler,
    /// Each running query holds one of these.
    pub(crate) guests: FairSemaphore,
    /// DuckDB's worker also holds one of these. There are few, since the scheduler cannot pause a process.
    pub(crate) processes: FairSemaphore,
    /// In bytes.
    pub(crate) memory: FairSemaphore,
}

impl Resources {
    pub(crate) fn new(capacity: Capacity) -> Self {
        let [guests, processes, memory] = [0; 3].map(FairSemaphore::new);
        let resources = Self { cores: Scheduler::new(cores()), guests, processes, memory };
        resources.resize(capacity);
        resources
    }

    pub(crate) fn resize(&self, capacity: Capacity) {
        let processes = capacity.max_guests.unwrap_or((4 * cores() as u64).max(16));
        let memory = capacity.max_guest_memory.unwrap_or(processes * Limits::recommended().max_memory());
        self.guests.resize(capacity.max_guests.unwrap_or(DEFAULT_GUESTS), 0);
        self.processes.resize(processes, 0);
        self.memory.resize(memory, LITTLE_MEMORY.min(memory / 4));
    }
}

fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, NonZero::get)
}
