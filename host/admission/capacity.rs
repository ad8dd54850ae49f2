//! What the whole host may run at once.

use std::num::NonZero;
use std::ops::{Add, Sub};

use crate::limits::Limits;

/// Bounds on the whole host, over all organisations.
///
/// An organisation that already has a call running may fill only three quarters of the host.
/// The rest is kept for those that have none.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[must_use]
pub struct Capacity {
    max_guests: u64,
    max_guest_memory: Option<u64>,
    pub(super) max_queued: usize,
}

impl Default for Capacity {
    fn default() -> Self {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get) as u64;
        Self { max_guests: (4 * cores).max(16), max_guest_memory: None, max_queued: 64 }
    }
}

impl Capacity {
    /// Queries running in embedded engines. By default four for each core, and at least 16.
    pub fn max_guests(self, guests: NonZero<u32>) -> Self {
        Self { max_guests: guests.get().into(), ..self }
    }

    /// The sum of their `max_memory`, in bytes. By default 256 MiB times `max_guests`.
    pub fn max_guest_memory(self, bytes: NonZero<u64>) -> Self {
        Self { max_guest_memory: Some(bytes.get()), ..self }
    }

    /// One organisation's waiting calls. By default 64.
    pub fn max_queued(self, calls: NonZero<u32>) -> Self {
        Self { max_queued: calls.get() as usize, ..self }
    }

    fn memory(&self) -> u64 {
        self.max_guest_memory.unwrap_or_else(|| self.max_guests * Limits::recommended().max_memory())
    }

    /// A call that is allowed more than the host has takes all of it, and so runs alone.
    pub(super) fn load_of(&self, guest_memory: Option<u64>) -> Load {
        guest_memory.map_or_else(Load::default, |bytes| Load { guests: 1, memory: bytes.min(self.memory()) })
    }

    pub(super) fn admits(&self, load: Load, is_tenants_first: bool) -> bool {
        let share = |whole: u64| if is_tenants_first { whole } else { whole - whole.div_ceil(4) };
        load.guests <= share(self.max_guests) && load.memory <= share(self.memory())
    }
}

#[derive(Clone, Copy, Debug, Default)]
pub(super) struct Load {
    guests: u64,
    memory: u64,
}

impl Load {
    pub(super) fn is_none(self) -> bool {
        self.guests == 0
    }
}

impl Add for Load {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { guests: self.guests + other.guests, memory: self.memory + other.memory }
    }
}

impl Sub for Load {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { guests: self.guests - other.guests, memory: self.memory - other.memory }
    }
}
