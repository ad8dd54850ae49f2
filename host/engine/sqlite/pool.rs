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
use crate::threads::BACKGROUND;

const MOST_INSTANCES: usize = 64;
const MOST_BYTES: u64 = 512 * MIB;
const KEPT_FOR: Duration = Duration::from_secs(30);

static IDLE: Mutex<Idle> = Mutex::new(Idle { kept: VecDeque::new(), has_expiry_thread: false });

struct Idle {
    /// The longest idle first.
    kept: VecDeque<Kept>,
    has_expiry_thread: bool,
}

struct Kept {
    pool: u64,
    org: Arc<str>,
    max_memory: u64,
    expires: Instant,
    instance: Instance,
}

/// One database's share of the idle instances.
pub(super) struct InstancePool(u64);

impl InstancePool {
    pub(super) fn new() -> Self {
        static POOLS: AtomicU64 = AtomicU64::new(0);
        Self(POOLS.fetch_add(1, Ordering::Relaxed))
    }

    pub(super) fn take(&self, org: &str, max_memory: u64) -> Option<Instance> {
        let mut idle = IDLE.lock();
        let fits = |kept: &Kept| kept.pool == self.0 && *kept.org == *org && kept.max_memory == max_memory;
        let newest = idle.kept.iter().rposition(fits)?;
        idle.kept.remove(newest).map(|kept| kept.instance)
    }

    pub(super) fn put(&self, org: &Arc<str>, max_memory: u64, instance: Instance) {
        if instance.memory_bytes() > MOST_BYTES {
            return BACKGROUND.discard(instance);
        }
        let mut idle = IDLE.lock();
        let expires = Instant::now() + KEPT_FOR;
        idle.kept.push_back(Kept { pool: self.0, org: org.clone(), max_memory, expires, instance });
        while idle.kept.len() > MOST_INSTANCES
            || idle.kept.iter().map(|kept| kept.instance.memory_bytes()).sum::<u64>() > MOST_BYTES
        {
            BACKGROUND.discard(idle.kept.pop_front());
        }
        if !idle.has_expiry_thread {
            idle.has_expiry_thread = true;
            BACKGROUND.spawn(free_expired);
        }
    }
}

impl Drop for InstancePool {
    fn drop(&mut self) {
        let mut idle = IDLE.lock();
        let own: VecDeque<Kept>;
        (own, idle.kept) = idle.kept.drain(..).partition(|kept| kept.pool == self.0);
        if !own.is_empty() {
            BACKGROUND.discard(own);
        }
    }
}

/// Frees instances as they expire, and ends with the last of them.
fn free_expired() {
    loop {
        let mut idle = IDLE.lock();
        let Some(expires) = idle.kept.front().map(|kept| kept.expires) else {
            idle.has_expiry_thread = false;
            return;
        };
        let _expired = idle.kept.pop_front_if(|kept| kept.expires <= Instant::now());
        drop(idle);
        thread::sleep(expires.saturating_duration_since(Instant::now()));
    }
}
