//! When a call must end, and the signal that tells its work to stop.

use std::pin::pin;
use std::sync::Arc;
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

/// The end of a call's time. The later bounds are for when the work does not stop then.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Deadline {
    /// The caller is answered, and the work is told to stop.
    pub(crate) at: Instant,
}

impl Deadline {
    pub(crate) fn after(timeout: Duration) -> Self {
        Self { at: Instant::now() + timeout }
    }

    /// The timeout that a server is given, which holds even if this host has died. It is never zero, which to a
    /// server means no timeout.
    pub(crate) fn native_timeout(&self) -> Duration {
        self.at.saturating_duration_since(Instant::now()) + Duration::from_secs(5)
    }

    /// When work whose end is still unconfirmed gives up its slot, and counts as abandoned.
    pub(crate) fn abandon_at(&self) -> Instant {
        self.at + Duration::from_secs(10)
    }

    /// When abandoned work is no longer waited for.
    pub(crate) fn forget_at(&self) -> Instant {
        self.at + Duration::from_secs(60)
    }
}

/// Why work was told to stop.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
pub(crate) enum Stopped {
    #[error("the deadline passed")]
    Deadline,
    #[error("the call was cancelled")]
    Cancelled,
}

/// Fires at the deadline, or earlier when the call is cancelled.
#[derive(Clone, Debug)]
pub(crate) struct Stop {
    pub(crate) deadline: Deadline,
    pub(crate) cancel: CancellationToken,
}

impl Stop {
    /// One that nothing cancels.
    pub(crate) fn after(timeout: Duration) -> Self {
        Self { deadline: Deadline::after(timeout), cancel: CancellationToken::new() }
    }

    pub(crate) fn check(&self) -> Result<(), Stopped> {
        if Instant::now() >= self.deadline.at {
            Err(Stopped::Deadline)
        } else if self.cancel.is_cancelled() {
            Err(Stopped::Cancelled)
        } else {
            Ok(())
        }
    }

    pub(crate) async fn fired(&self) -> Stopped {
        tokio::select! {
            biased;
            () = tokio::time::sleep_until(self.deadline.at.into()) => Stopped::Deadline,
            () = self.cancel.cancelled() => Stopped::Cancelled,
        }
    }

    /// Waits for `future`, which must be safe to drop, unless this fires first.
    pub(crate) async fn or<T>(&self, future: impl Future<Output = T>) -> Result<T, Stopped> {
        tokio::select! {
            biased;
            output = future => Ok(output),
            stopped = self.fired() => Err(stopped),
        }
    }

    /// Like [`Self::or`], for a thread that may block. It uses no runtime, so it holds while the caller's is blocked.
    pub(crate) fn block_on<T>(&self, future: impl Future<Output = T>) -> Result<T, Stopped> {
        let waker = Waker::from(Arc::new(Unparker(thread::current())));
        let mut future = pin!(self.cancel.run_until_cancelled(future));
        loop {
            self.check()?;
            match future.as_mut().poll(&mut Context::from_waker(&waker)) {
                Poll::Ready(output) => return output.ok_or(Stopped::Cancelled),
                Poll::Pending => thread::park_timeout(self.deadline.at.saturating_duration_since(Instant::now())),
            }
        }
    }
}

struct Unparker(Thread);

impl Wake for Unparker {
    fn wake(self: Arc<Self>) {
        self.0.unpark();
    }
}
