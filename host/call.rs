//! What every stage of one call shares.

use std::pin::pin;
use std::sync::Arc;
use std::time::Instant;

use futures_util::FutureExt;
use parking_lot::Mutex;
use tokio::task::JoinSet;

use crate::envelope::{Applied, Refusal, RefusalKind, Usage, Verdict};
use crate::input::Attributes;
use crate::limits::{Limits, Stop, Stopped};
use crate::schema::Missing;

#[derive(Debug)]
pub(crate) struct Call {
    pub(crate) org: Arc<str>,
    pub(crate) attributes: Attributes,
    /// The settings that the server is given for this call, as names and values.
    pub(crate) session: Vec<(String, String)>,
    pub(crate) limits: Limits,
    pub(crate) stop: Stop,
    pub(crate) progress: Mutex<Progress>,
    /// Cancels that are still to be confirmed. They hold the call's slot, and not its answer.
    pub(crate) cancels: Mutex<JoinSet<()>>,
}

/// What is known so far. It is read when the caller is answered, whether or not the work has ended.
#[derive(Debug, Default)]
pub(crate) struct Progress {
    pub(crate) usage: Usage,
    pub(crate) findings: Findings,
    /// What a timeout should advise, where the query itself is not to blame.
    pub(crate) delayed_by: Option<&'static str>,
    /// What it should advise otherwise, once the query has been looked into.
    pub(crate) diagnosis: Option<String>,
}

/// What the gates said.
#[derive(Debug, Default)]
pub(crate) struct Findings {
    /// All of them, for the audit trail.
    pub(crate) verdicts: Vec<Verdict>,
    pub(crate) warnings: Vec<Verdict>,
    pub(crate) rewrite: Option<Applied>,
}

impl Call {
    pub(crate) fn new(org: Arc<str>, limits: Limits, stop: Stop) -> Self {
        let (attributes, session, progress, cancels) = Default::default();
        Self { org, attributes, session, limits, stop, progress, cancels }
    }

    /// Waits for something other than the query. If that is to blame for a timeout, `advice` is given.
    pub(crate) async fn wait_for<T>(&self, future: impl Future<Output = T>, advice: &'static str) -> Result<T, Fault> {
        let mut future = pin!(future);
        if let Some(output) = future.as_mut().now_or_never() {
            return Ok(output);
        }
        let wait = self.begin_wait(advice);
        let outcome = self.stop.or(future).await;
        drop(wait);
        outcome.map_err(|stopped| self.stopped(stopped))
    }

    /// The same, until the result is dropped.
    pub(crate) fn begin_wait(&self, advice: &'static str) -> Wait<'_> {
        Wait { call: self, advice, began: Instant::now() }
    }

    pub(crate) fn stopped(&self, stopped: Stopped) -> Fault {
        let progress = self.progress.lock();
        match (stopped, progress.delayed_by) {
            (Stopped::Cancelled, _) => Refusal::cancelled(),
            (Stopped::Deadline, Some(advice)) => Refusal::out_of_time(&self.limits, Some(advice)).retryable(),
            (Stopped::Deadline, None) => Refusal::out_of_time(&self.limits, progress.diagnosis.as_deref()),
        }
        .into()
    }
}

pub(crate) struct Wait<'a> {
    call: &'a Call,
    advice: &'static str,
    began: Instant,
}

impl Drop for Wait<'_> {
    fn drop(&mut self) {
        let now = Instant::now();
        if now >= self.call.stop.ladder.deadline || now - self.began > self.call.limits.timeout() / 4 {
            self.call.progress.lock().delayed_by = Some(self.advice);
        }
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
    /// The statement was not run, since the schema is no longer the one that it was checked against.
    pub(crate) is_outdated: bool,
}

impl Fault {
    pub(crate) fn with_raw(refusal: Refusal, raw: impl Into<String>) -> Self {
        Self { raw: Some(raw.into()), ..refusal.into() }
    }

    pub(crate) fn outdated() -> Self {
        Self { is_outdated: true, ..Refusal::misjudged().into() }
    }

    /// A setting that decides what the caller may see cannot be applied. `problem` may hold hidden names.
    pub(crate) fn misconfigured(reason: &str, problem: String) -> Self {
        let remediation = "Ask the operator to correct that; the log and `sqlcordon doctor` say how.";
        Self::with_raw(Refusal::new(RefusalKind::GateError, reason, remediation), problem)
    }
}

impl From<Refusal> for Fault {
    fn from(refusal: Refusal) -> Self {
        Self { refusal, raw: None, missing: None, is_outdated: false }
    }
}

impl From<Missing> for Fault {
    fn from(missing: Missing) -> Self {
        let refusal = missing.refusal();
        Self { missing: Some(Box::new(missing)), ..refusal.into() }
    }
}
