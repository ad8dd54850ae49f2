//! Advances the epoch when a guest is due to stop, and sleeps at all other times.
//!
//! It has a thread of its own, so a deadline holds even while the caller's async runtime is blocked.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, Instant};
use std::{io, thread};

use parking_lot::{Condvar, Mutex};
use wasmtime::Engine;

/// A guest can miss one tick, when that falls between its check and its next epoch deadline.
const REPEAT: Duration = Duration::from_millis(1);

#[derive(Default)]
struct Schedule {
    due: BTreeMap<u64, Instant>,
    last_id: u64,
    /// When the thread will wake by itself. Most calls end early and never have to wake it.
    wakes_at: Option<Instant>,
}

pub(super) struct Alarm(Arc<(Mutex<Schedule>, Condvar)>);

impl Alarm {
    pub(super) fn start(engines: [Engine; 2]) -> io::Result<Self> {
        let shared = Arc::new((Mutex::default(), Condvar::new()));
        let alarm = Self(shared.clone());
        thread::Builder::new().name("sqlcordon-alarm".into()).spawn(move || tick(&engines, &shared.0, &shared.1))?;
        Ok(alarm)
    }

    pub(super) fn set(&'static self, at: Instant) -> Armed {
        let mut schedule = self.0.0.lock();
        schedule.last_id += 1;
        let id = schedule.last_id;
        self.schedule(&mut schedule, id, at);
        Armed { alarm: self, id }
    }

    fn schedule(&self, schedule: &mut Schedule, id: u64, at: Instant) {
        schedule.due.insert(id, at);
        if schedule.wakes_at.is_none_or(|wakes_at| at < wakes_at) {
            schedule.wakes_at = Some(at);
            self.0.1.notify_one();
        }
    }
}

fn tick(engines: &[Engine], schedule: &Mutex<Schedule>, changed: &Condvar) {
    let mut schedule = schedule.lock();
    loop {
        let now = Instant::now();
        let earliest = schedule.due.values().min().copied();
        schedule.wakes_at = match earliest {
            Some(at) if at <= now => {
                engines.iter().for_each(Engine::increment_epoch);
                Some(now + REPEAT)
            }
            // Keeping a cancelled time spares the next call, whose deadline is later, a wake-up.
            _ => earliest.into_iter().chain(schedule.wakes_at.filter(|at| *at > now)).min(),
        };
        match schedule.wakes_at {
            Some(at) => _ = changed.wait_until(&mut schedule, at),
            None => changed.wait(&mut schedule),
        }
    }
}

/// From its time on, the alarm rings until this is dropped.
pub(crate) struct Armed {
    alarm: &'static Alarm,
    id: u64,
}

impl Armed {
    pub(super) fn bell(&self) -> Bell {
        Bell { alarm: self.alarm, id: self.id }
    }
}

impl Drop for Armed {
    fn drop(&mut self) {
        self.alarm.0.0.lock().due.remove(&self.id);
    }
}

/// Dropping it makes the alarm ring at once, if that is still armed.
pub(super) struct Bell {
    alarm: &'static Alarm,
    id: u64,
}

impl Drop for Bell {
    fn drop(&mut self) {
        let mut schedule = self.alarm.0.0.lock();
        if schedule.due.contains_key(&self.id) {
            self.alarm.schedule(&mut schedule, self.id, Instant::now());
        }
    }
}
