//! Whether something that the host depends on answers. The log is told once for each outage.

use std::fmt::Display;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// Of something that fails for only some questions, the log hears no more often than this.
const LEAST_TIME_BETWEEN_WARNINGS: Duration = Duration::from_secs(1);

pub(crate) struct Health {
    subject: &'static str,
    /// What happens while it is down.
    consequence: &'static str,
    failures: AtomicU64,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    down_since: Option<Instant>,
    /// Whether the last line in the log says so.
    is_logged_as_down: bool,
    warned: Option<Instant>,
}

impl Health {
    pub(crate) fn new(subject: &'static str, consequence: &'static str) -> Self {
        Self { subject, consequence, failures: AtomicU64::new(0), state: Mutex::default() }
    }

    pub(crate) fn note<T>(&self, outcome: &Result<T, impl Display>) {
        let mut state = self.state.lock();
        state.down_since = outcome.is_err().then(|| state.down_since.unwrap_or_else(Instant::now));
        self.failures.fetch_add(outcome.is_err().into(), Ordering::Relaxed);
        let may_warn = state.warned.is_none_or(|time| time.elapsed() >= LEAST_TIME_BETWEEN_WARNINGS);
        match outcome {
            Ok(_) if state.is_logged_as_down => tracing::info!("{} answers again", self.subject),
            Err(cause) if !state.is_logged_as_down && may_warn => {
                tracing::warn!(cause = cause.to_string(), "{} is unavailable; {}", self.subject, self.consequence);
                state.warned = Some(Instant::now());
            }
            _ => return,
        }
        state.is_logged_as_down = outcome.is_err();
    }

    pub(crate) fn is_up(&self) -> bool {
        self.state.lock().down_since.is_none()
    }

    pub(crate) fn down_for(&self) -> Duration {
        self.state.lock().down_since.map_or(Duration::ZERO, |since| since.elapsed())
    }

    pub(crate) fn failures(&self) -> u64 {
        self.failures.load(Ordering::Relaxed)
    }
}
