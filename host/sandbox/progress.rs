//! Says that a slow compile is under way: in the log, and with a clock if the command has a terminal.

use std::io::{self, Write};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::mpsc::{self, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use crate::text::CLEAR_LINE;

const TICK: Duration = Duration::from_millis(250);

static IS_WANTED: AtomicBool = AtomicBool::new(false);
static IS_SHOWING: AtomicBool = AtomicBool::new(false);

/// From now on, a compile shows its clock on standard error.
pub(crate) fn show_progress() {
    IS_WANTED.store(true, Ordering::Relaxed);
}

pub(crate) fn is_showing_progress() -> bool {
    IS_SHOWING.load(Ordering::Relaxed)
}

/// Dropping it erases the clock.
pub(super) struct Progress(Option<(Sender<()>, JoinHandle<()>)>);

impl Progress {
    pub(super) fn start(name: &str, takes: &str) -> Self {
        tracing::info!(target: "sqlcordon::compile", "compiling {name} to machine code; this takes {takes}, once");
        if !IS_WANTED.load(Ordering::Relaxed) {
            return Self(None);
        }
        IS_SHOWING.store(true, Ordering::Relaxed);
        let ((end, ended), started) = (mpsc::channel(), Instant::now());
        let clock = thread::spawn(move || {
            while ended.recv_timeout(TICK) == Err(RecvTimeoutError::Timeout) {
                _ = write!(io::stderr(), "{CLEAR_LINE}compiling for {}s", started.elapsed().as_secs());
            }
            _ = write!(io::stderr(), "{CLEAR_LINE}");
        });
        Self(Some((end, clock)))
    }
}

impl Drop for Progress {
    fn drop(&mut self) {
        if let Some((end, clock)) = self.0.take() {
            drop(end);
            _ = clock.join();
            IS_SHOWING.store(false, Ordering::Relaxed);
        }
    }
}
