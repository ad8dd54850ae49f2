//! The pauses between polls, retries and cancels.

use std::time::Duration;

const FIRST: Duration = Duration::from_millis(20);
const LONGEST: Duration = Duration::from_secs(1);

pub(in crate::engine) struct Backoff(Duration);

impl Default for Backoff {
    fn default() -> Self {
        Self(FIRST)
    }
}

impl Backoff {
    /// Each is about twice the last, less a random part, so that calls which failed together come back apart.
    pub(in crate::engine) fn next_pause(&mut self) -> Duration {
        let pause = self.0.mul_f64(1.0 - fastrand::f64() / 4.0);
        self.0 = (self.0 * 2).min(LONGEST);
        pause
    }

    pub(in crate::engine) async fn pause(&mut self) {
        tokio::time::sleep(self.next_pause()).await;
    }
}
