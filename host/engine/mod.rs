//! What runs SQL. The deadline, the caps and the Envelope are written once, above this.

mod sqlite;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;

use crate::dialect::Dialect;
use crate::envelope::{Refusal, Rows, Usage};
use crate::limits::{Limits, Stop, Stopped};
use crate::schema::{Catalog, Missing};
pub(crate) use sqlite::{Sqlite, share_with_native_sqlite};

/// An engine returns only when its work has ended, and ends it when the call's stop fires.
#[async_trait]
pub(crate) trait Engine: Send + Sync {
    fn dialect(&self) -> Dialect;

    /// Whether the work runs on this machine, and so counts against the host's capacity.
    fn is_embedded(&self) -> bool;

    /// How long an answer may wait for the work to end, so that it can report the final usage.
    fn stops_within(&self) -> Duration {
        Duration::ZERO
    }

    async fn query(&self, call: &Arc<Call>, sql: &Arc<str>) -> Result<Rows, Fault>;

    /// The tables as they are now.
    async fn catalog(&self, call: &Arc<Call>) -> Result<Arc<Catalog>, Fault>;
}

/// What every stage of one call shares.
#[derive(Debug)]
pub(crate) struct Call {
    pub(crate) org: Arc<str>,
    pub(crate) limits: Limits,
    pub(crate) stop: Stop,
    pub(crate) progress: Mutex<Progress>,
}

/// What is known so far. It is read when the caller is answered, whether or not the work has ended.
#[derive(Debug, Default)]
pub(crate) struct Progress {
    pub(crate) usage: Usage,
    /// What a timeout should advise, where the query itself is not to blame.
    pub(crate) delayed_by: Option<&'static str>,
}

impl Call {
    /// Waits for something other than the query. A timeout meanwhile gives `advice`.
    pub(crate) async fn wait_for<T>(&self, future: impl Future<Output = T>, advice: &'static str) -> Result<T, Fault> {
        self.stop.or(future).await.map_err(|stopped| {
            self.progress.lock().delayed_by = Some(advice);
            self.stopped(stopped)
        })
    }

    pub(crate) fn stopped(&self, stopped: Stopped) -> Fault {
        let mut refusal = Refusal::stopped(stopped, &self.limits);
        if let (Stopped::Deadline, Some(advice)) = (stopped, self.progress.lock().delayed_by) {
            advice.clone_into(&mut refusal.remediation);
        }
        refusal.into()
    }
}

/// A refusal, with what the caller does not get to see.
#[derive(Debug)]
pub(crate) struct Fault {
    pub(crate) refusal: Refusal,
    /// The engine's own words, which may hold stored values.
    pub(crate) raw: Option<String>,
    /// The name that the caller may have mistyped.
    pub(crate) missing: Option<Box<Missing>>,
}

impl Fault {
    pub(crate) fn with_raw(refusal: Refusal, raw: impl Into<String>) -> Self {
        Self { raw: Some(raw.into()), ..refusal.into() }
    }
}

impl From<Refusal> for Fault {
    fn from(refusal: Refusal) -> Self {
        Self { refusal, raw: None, missing: None }
    }
}

impl From<Missing> for Fault {
    fn from(missing: Missing) -> Self {
        Self { refusal: missing.refusal(), raw: None, missing: Some(Box::new(missing)) }
    }
}
