//! Advances the epoch. After each such tick, every running guest is checked for whether it may go on.
//!
//! The timer has a thread of its own, so a deadline holds even while the caller's async runtime is blocked.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};
use std::{io, thread};

use parking_lot::{Condvar, Mutex};
use wasmtime::Engine;

/// While any guest runs. This is how soon it notices a cancel, and how often it reports its fuel.
const SLOW_TICK: Duration = Duration::from_millis(5);
/// While a guest is due to stop, or waits for a core. Ticks repeat, since one during a guest's callback is lost.
const FAST_TICK: Duration = Duration::from_millis(1);

#[derive(Default)]
struct State {
    /// For each [`Ticking`]: when it needs fast ticks, and a number that sets it apart.
    requests: BTreeSet<(Instant, u64)>,
    last_id: u64,
    /// None while the thread sleeps until it is woken.
    next_tick: Option<Instant>,
}

#[derive(Default)]
pub(super) struct EpochTimer {
    state: Mutex<State>,
    changed: Condvar,
    epoch: AtomicU64,
}

/// The timer ticks until this is dropped.
pub(crate) struct Ticking {
    timer: Arc<EpochTimer>,
    request: (Instant, u64),
}

impl EpochTimer {
    pub(super) fn start(for_gates: Engine) -> io::Result<Arc<Self>> {
        let timer = Arc::new(Self::default());
        let shared = timer.clone();
        thread::Builder::new().name("sqlcordon-epoch".into()).spawn(move || shared.run(&for_gates))?;
        Ok(timer)
    }

    pub(super) fn epoch(&self) -> u64 {
        self.epoch.load(Ordering::Relaxed)
    }

    /// Ticks slowly until `fast_from`, and fast from then on.
    pub(super) fn keep_ticking(self: &Arc<Self>, fast_from: Instant) -> Ticking {
        let mut state = self.state.lock();
        state.last_id += 1;
        let request = (fast_from, state.last_id);
        state.requests.insert(request);
        if state.next_tick.is_none_or(|next| fast_from < next) {
            self.changed.notify_one();
        }
        Ticking { timer: self.clone(), request }
    }

    fn run(&self, for_gates: &Engine) {
        let mut state = self.state.lock();
        loop {
            self.epoch.fetch_add(1, Ordering::Relaxed);
            for_gates.increment_epoch();
            let now = Instant::now();
            state.next_tick = state.requests.first().map(|&(fast_from, _)| match fast_from <= now {
                true => now + FAST_TICK,
                false => fast_from.min(now + SLOW_TICK),
            });
            match state.next_tick {
                Some(at) => _ = self.changed.wait_until(&mut state, at),
                None => self.changed.wait(&mut state),
            }
        }
    }
}

impl Drop for Ticking {
    fn drop(&mut self) {
        self.timer.state.lock().requests.remove(&self.request);
    }
}
