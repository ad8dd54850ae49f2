//! When a call must end: the ladder of bounds that follows from one timeout, and the signal to stop.

use std::time::{Duration, Instant};

use tokio_util::sync::CancellationToken;

/// Every bound of one call. Each later rung holds when the one before it has failed.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Ladder {
    /// The caller is answered, and the work is told to stop.
    pub(crate) deadline: Instant,
}

impl Ladder {
    pub(crate) fn starting_now(timeout: Duration) -> Self {
        Self { deadline: Instant::now() + timeout }
    }

    /// What is left until a remote engine's own timeout, which holds even if this host has died. It is
    /// never zero, which to an engine means none.
    pub(crate) fn until_native(&self) -> Duration {
        self.deadline.saturating_duration_since(Instant::now()) + Duration::from_secs(5)
    }

    /// Work whose end is still unconfirmed gives up its slot, and counts as abandoned.
    pub(crate) fn outer(&self) -> Instant {
        self.deadline + Duration::from_secs(10)
    }

    /// Abandoned work is forgotten.
    pub(crate) fn supervisor(&self) -> Instant {
        self.deadline + Duration::from_secs(60)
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
    pub(crate) ladder: Ladder,
    pub(crate) cancel: CancellationToken,
}

impl Stop {
    /// One that nothing cancels.
    pub(crate) fn after(timeout: Duration) -> Self {
        Self { ladder: Ladder::starting_now(timeout), cancel: CancellationToken::new() }
    }

    pub(crate) fn check(&self) -> Result<(), Stopped> {
        if Instant::now() >= self.ladder.deadline {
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
            () = tokio::time::sleep_until(self.ladder.deadline.into()) => Stopped::Deadline,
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
}
