//! Instances of one gate that have seen no call.
//!
//! Making and freeing an instance costs more than a check, and slows every thread of the process
//! while it changes the memory map. So both happen in batches, off the call's path.

use std::mem;
use std::sync::Arc;

use bytesize::MIB;
use parking_lot::Mutex;

use super::compiled::{CompiledGate, Instance};
use crate::threads::CHORES;

/// A batch ends at whichever comes first. That is 16 instances of a gate in Rust, and one of a gate in Python.
const BATCH_INSTANCES: usize = 16;
const BATCH_BYTES: u64 = 20 * MIB;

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
        if is_batch(&shelves.used) {
            CHORES.discard(mem::take(&mut shelves.used));
        }
        if shelves.fresh.is_empty() && !mem::replace(&mut shelves.is_refilling, true) {
            let stock = self.clone();
            CHORES.spawn(move || stock.refill());
        }
    }

    fn refill(&self) {
        let used = mem::take(&mut self.shelves.lock().used);
        drop(used);
        while !is_batch(&self.shelves.lock().fresh)
            && let Some(instance) = self.gate.prepare()
        {
            self.shelves.lock().fresh.push(instance);
        }
        self.shelves.lock().is_refilling = false;
    }
}

fn is_batch(instances: &[Instance]) -> bool {
    instances.len() >= BATCH_INSTANCES || instances.iter().map(Instance::memory_bytes).sum::<u64>() >= BATCH_BYTES
}
