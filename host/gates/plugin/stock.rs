//! Instances of one gate that have seen no call.
//!
//! Making and freeing an instance costs more than a check, and slows every thread of the process
//! while it changes the memory map. So both happen in batches, off the call's path. Even a batch of
//! one slows the call that follows it, so they are kept rare.

use std::mem;
use std::sync::Arc;

use bytesize::MIB;
use parking_lot::Mutex;

use super::compiled::{CompiledGate, Instance};
use crate::threads::CHORES;

/// A batch ends at whichever comes first. That is 32 instances of a gate in Rust, and about two of a gate in Python.
/// Each takes several of the 65,530 mappings that Linux allows a process by default.
const BATCH_INSTANCES: usize = 32;
const BATCH_BYTES: u64 = 40 * MIB;

pub(super) struct Stock {
    gate: Arc<CompiledGate>,
    shelves: Mutex<Shelves>,
}

#[derive(Default)]
struct Shelves {
    fresh: Vec<Instance>,
    used: Vec<Instance>,
    is_refilling: bool,
}

impl Stock {
    pub(super) fn of(gate: Arc<CompiledGate>) -> Arc<Self> {
        Arc::new(Self { gate, shelves: Mutex::default() })
    }

    pub(super) fn take(&self) -> Option<Instance> {
        self.shelves.lock().fresh.pop()
    }

    pub(super) fn retire(self: &Arc<Self>, used: Instance) {
        let mut shelves = self.shelves.lock();
        shelves.used.push(used);
        if shelves.fresh.is_empty() && !mem::replace(&mut shelves.is_refilling, true) {
            let stock = self.clone();
            CHORES.spawn(move || stock.refill());
        } else if is_batch(&shelves.used) {
            CHORES.discard(mem::take(&mut shelves.used));
        }
    }

    /// Also frees the used ones, since two threads would only wait for each other's hold on the memory map.
    fn refill(&self) {
        let used = mem::take(&mut self.shelves.lock().used);
        while !is_batch(&self.shelves.lock().fresh)
            && let Some(instance) = self.gate.prepare()
        {
            self.shelves.lock().fresh.push(instance);
        }
        self.shelves.lock().is_refilling = false;
        drop(used);
    }
}

fn is_batch(instances: &[Instance]) -> bool {
    instances.len() >= BATCH_INSTANCES || instances.iter().map(Instance::memory_bytes).sum::<u64>() >= BATCH_BYTES
}
