//! Keeps instances between queries, with their parsed schema and cached pages.
//!
//! An instance goes back only to the organisation that used it, on the same database and under
//! the same memory cap. The bounds hold for the whole process.

use std::collections::VecDeque;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use bytesize::MIB;
use parking_lot::Mutex;

use super::instance::Instance;
use crate::threads::CHORES;

const MOST_INSTANCES: usize = 64;
const MOST_BYTES: u64 = 512 * MIB;
const KEPT_FOR: Duration = Duration::from_secs(30);

static IDLE: Mutex<Idle> = Mutex::new(Idle { kept: VecDeque::new(), is_swept: false });

struct Idle {
    /// The longest idle first.
    kept: VecDeque<Kept>,
    is_swept: bool,
}

struct Kept {
    shelf: u64,
    org: Arc<str>,
    max_memory: u64,
    expires: Instant,
    instance: Instance,
}

/// One database's share of the idle instances.
pub(super) struct Shelf(u64);

impl Shelf {
    pub(super) fn new() -> Self {
        static SHELVES: AtomicU64 = AtomicU64::new(0);
        Self(SHELVES.fetch_add(1, Ordering::Relaxed))
    }

    pub(super) fn take(&self, org: &str, max_memory: u64) -> Option<Instance> {
        let mut idle = IDLE.lock();
        let fits = |kept: &Kept| kept.shelf == self.0 && *kept.org == *org && kept.max_memory == max_memory;
        let newest = idle.kept.iter().rposition(fits)?;
        idle.kept.remove(newest).map(|kept| kept.instance)
    }

    pub(super) fn put(&self, org: &Arc<str>, max_memory: u64, instance: Instance) {
        if instance.memory_bytes() > MOST_BYTES {
            return CHORES.discard(instance);
        }
        let mut idle = IDLE.lock();
        let expires = Instant::now() + KEPT_FOR;
        idle.kept.push_back(Kept { shelf: self.0, org: org.clone(), max_memory, expires, instance });
        while idle.kept.len() > MOST_INSTANCES
            || idle.kept.iter().map(|kept| kept.instance.memory_bytes()).sum::<u64>() > MOST_BYTES
        {
            CHORES.discard(idle.kept.pop_front());
        }
        if !idle.is_swept {
            idle.is_swept = true;
            CHORES.spawn(sweep);
        }
    }
}

impl Drop for Shelf {
    fn drop(&mut self) {
        IDLE.lock().kept.retain(|kept| kept.shelf != self.0);
    }
}

/// Frees instances as they expire, and ends with the last of them.
fn sweep() {
    loop {
        let mut idle = IDLE.lock();
        let Some(expires) = idle.kept.front().map(|kept| kept.expires) else {
            idle.is_swept = false;
            return;
        };
        let _expired = idle.kept.pop_front_if(|kept| kept.expires <= Instant::now());
        drop(idle);
        thread::sleep(expires.saturating_duration_since(Instant::now()));
    }
}
