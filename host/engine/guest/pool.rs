//! Keeps instances between queries, with their open database and what they have cached of it.
//!
//! An instance goes back only to the organisation that used it, on the same database and under
//! the same memory cap. The bounds hold for the whole process.

use std::any::Any;
use std::collections::VecDeque;
use std::marker::PhantomData;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::thread;
use std::time::{Duration, Instant};

use bytesize::MIB;
use parking_lot::Mutex;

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
    bytes: u64,
    instance: Box<dyn Any + Send>,
}

/// One database's share of the idle instances.
pub(in crate::engine) struct InstancePool<I>(u64, PhantomData<fn(I)>);

impl<I: Send + 'static> InstancePool<I> {
    pub(in crate::engine) fn new() -> Self {
        static POOLS: AtomicU64 = AtomicU64::new(0);
        Self(POOLS.fetch_add(1, Ordering::Relaxed), PhantomData)
    }

    pub(in crate::engine) fn take(&self, org: &str, max_memory: u64) -> Option<I> {
        let mut idle = IDLE.lock();
        let fits = |kept: &Kept| kept.pool == self.0 && *kept.org == *org && kept.max_memory == max_memory;
        let newest = idle.kept.iter().rposition(fits)?;
        Some(*idle.kept.remove(newest)?.instance.downcast().ok()?)
    }

    /// `bytes` is the memory that the instance holds.
    pub(in crate::engine) fn put(&self, org: &Arc<str>, max_memory: u64, bytes: u64, instance: I) {
        if bytes > MOST_BYTES {
            return BACKGROUND.discard(instance);
        }
        let mut idle = IDLE.lock();
        let (expires, instance) = (Instant::now() + KEPT_FOR, Box::new(instance));
        idle.kept.push_back(Kept { pool: self.0, org: org.clone(), max_memory, expires, bytes, instance });
        while idle.kept.len() > MOST_INSTANCES || idle.kept.iter().map(|kept| kept.bytes).sum::<u64>() > MOST_BYTES {
            BACKGROUND.discard(idle.kept.pop_front());
        }
        if !idle.has_expiry_thread {
            idle.has_expiry_thread = true;
            BACKGROUND.spawn(free_expired);
        }
    }
}

impl<I> Drop for InstancePool<I> {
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
