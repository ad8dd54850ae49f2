//! What every stage of one call shares.

use std::pin::pin;
use std::sync::Arc;
use std::time::{Duration, Instant};

use futures_util::poll;
use parking_lot::Mutex;
use tokio::task::JoinSet;

use crate::admission::Resources;
use crate::caller::Caller;
use crate::envelope::{Applied, Refusal, RefusalKind, Usage, Verdict};
use crate::limits::{Limits, Stop, Stopped};
use crate::schema::{Missing, Note};
use crate::semaphore::{FairSemaphore, Load, Permit};

pub(crate) const BEHIND_OWN_CALLS: &str =
    "The call spent much of its time behind your organisation's other calls. Let those finish, then retry.";
const BEHIND_OTHERS: &str =
    "The call spent much of its time waiting, because the host is busy with other organisations. Wait, then retry.";

pub(crate) struct Call {
    pub(crate) caller: Caller,
    /// The settings that the server is given for this call, as names and values.
    pub(crate) session: Vec<(String, String)>,
    pub(crate) limits: Limits,
    pub(crate) stop: Stop,
    pub(crate) resources: Arc<Resources>,
    pub(crate) progress: Mutex<Progress>,
    /// Cancels that a server has yet to confirm. The call keeps its slot until then, but is answered before.
    pub(crate) cancels: Mutex<JoinSet<()>>,
}

/// What is known so far. It is read when the caller is answered, whether or not the work has ended.
#[derive(Debug, Default)]
pub(crate) struct Progress {
    pub(crate) usage: Usage,
    pub(crate) findings: Findings,
    /// On the files that the last statement needed, by their tables' names. The caller may not see all of them.
    pub(crate) file_notes: Vec<(String, Note)>,
    /// The advice for a timeout, if the call waited long for something other than its query.
    pub(crate) delayed_by: Option<&'static str>,
    /// How long its guest was paused for other guests, and whose those were.
    pub(crate) paused: Option<(Duration, Load)>,
    /// The advice for a timeout that the query itself caused.
    pub(crate) diagnosis: Option<String>,
    /// The last statement that the engine was given for the caller.
    pub(crate) executed_sql: Option<String>,
    /// Why the host cancelled the call, if it did.
    pub(crate) cancelled_with: Option<Refusal>,
    /// In the order in which they began.
    pub(crate) stages: Vec<Timed>,
}

/// A part of a call whose time is measured.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum Stage {
    Queue,
    Catalog,
    Gates,
    Pool,
    Connect,
    Engine,
}

#[derive(Debug)]
pub(crate) struct Timed {
    pub(crate) stage: Stage,
    pub(crate) began: Instant,
    /// None if the caller was answered first.
    pub(crate) ended: Option<Instant>,
}

impl Stage {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Queue => "queue",
            Self::Catalog => "catalog",
            Self::Gates => "gates",
            Self::Pool => "pool",
            Self::Connect => "connect",
            Self::Engine => "engine",
        }
    }
}

/// What the gates said.
#[derive(Debug, Default)]
pub(crate) struct Findings {
    /// All of them, for the audit trail.
    pub(crate) verdicts: Vec<Verdict>,
    pub(crate) warnings: Vec<Verdict>,
    /// Their rewrites and redactions, in order.
    pub(crate) applied: Vec<Applied>,
}

impl Call {
    pub(crate) fn new(caller: Caller, limits: Limits, stop: Stop, resources: Arc<Resources>) -> Self {
        let (session, progress, cancels) = Default::default();
        Self { caller, session, limits, stop, resources, progress, cancels }
    }

    /// For a statement of our own within this call, which the caller's caps and fuel do not apply to.
    pub(crate) fn for_own_statement(&self) -> Self {
        Self::new(self.caller.clone(), self.limits.clone().without_caps(), self.stop.clone(), self.resources.clone())
    }

    /// One on a host of its own.
    #[cfg(test)]
    pub(crate) fn for_tests(org: &str, timeout: Duration) -> Self {
        let caller = Caller::new(org.into(), crate::caller::Surface::Library);
        Self::new(caller, Limits::recommended(), Stop::after(timeout), Arc::new(Resources::new(Default::default())))
    }

    /// Waits for something other than the query. If that wait causes a timeout, the refusal gives `advice`.
    pub(crate) async fn wait_for<T>(&self, future: impl Future<Output = T>, advice: &'static str) -> Result<T, Fault> {
        let mut future = pin!(future);
        if let std::task::Poll::Ready(output) = poll!(&mut future) {
            return Ok(output);
        }
        let wait = self.begin_wait(advice);
        let outcome = self.stop.or(future).await;
        drop(wait);
        outcome.map_err(|stopped| self.stopped(stopped))
    }

    /// Measures `work` for the metrics and the trace.
    pub(crate) async fn timed<T>(&self, stage: Stage, work: impl Future<Output = T>) -> T {
        let began = Instant::now();
        self.progress.lock().stages.push(Timed { stage, began, ended: None });
        let output = work.await;
        let mut progress = self.progress.lock();
        if let Some(timed) = progress.stages.iter_mut().rfind(|timed| timed.began == began && timed.stage == stage) {
            timed.ended = Some(Instant::now());
        }
        output
    }

    /// Waits for a share of something that all organisations use.
    pub(crate) async fn acquire(&self, semaphore: &FairSemaphore, amount: u64) -> Result<Permit, Fault> {
        let org = &self.caller.org;
        self.wait_for(semaphore.acquire(org, amount), advice_on(semaphore.load_on(org))).await
    }

    /// Like [`Self::wait_for`], for a wait that lasts until the result is dropped.
    pub(crate) fn begin_wait(&self, advice: &'static str) -> Wait<'_> {
        Wait { call: self, advice, began: Instant::now() }
    }

    /// Stops the work, and has the caller told this in place of a plain `cancelled`.
    pub(crate) fn cancel_with(&self, refusal: Refusal) {
        self.progress.lock().cancelled_with.get_or_insert(refusal);
        self.stop.cancel.cancel();
    }

    /// The refusal for a call whose stop has fired.
    pub(crate) fn stopped(&self, stopped: Stopped) -> Fault {
        let progress = self.progress.lock();
        let long_pause = progress.paused.filter(|(time, _)| *time > self.limits.timeout() / 2);
        let out_of_time = |advice: Option<&str>| Refusal::out_of_time(&self.limits, advice);
        let refusal = match (stopped, progress.delayed_by, long_pause) {
            (Stopped::Cancelled, ..) => Refusal::cancelled(),
            (Stopped::Deadline, Some(advice), _) => out_of_time(Some(advice)).retryable(),
            // The query ran all the while, so it may also be too slow by itself.
            (Stopped::Deadline, None, Some((_, load))) => {
                let advice: Vec<&str> = progress.diagnosis.as_deref().into_iter().chain([advice_on(load)]).collect();
                out_of_time(Some(&advice.join(" "))).retryable()
            }
            (Stopped::Deadline, None, None) => out_of_time(progress.diagnosis.as_deref()),
        };
        refusal.into()
    }
}

fn advice_on(load: Load) -> &'static str {
    match load {
        Load::Own => BEHIND_OWN_CALLS,
        Load::Others => BEHIND_OTHERS,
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
        if now >= self.call.stop.deadline.at || now - self.began > self.call.limits.timeout() / 4 {
            self.call.progress.lock().delayed_by = Some(self.advice);
        }
    }
}

/// A refusal, with what the caller does not get to see.
#[derive(Debug)]
pub(crate) struct Fault {
    pub(crate) refusal: Refusal,
    /// The engine's own words, which may hold stored values.
    pub(crate) raw: Option<Box<str>>,
    /// The byte that the engine points at, in the SQL that ran.
    pub(crate) offset: Option<u32>,
    /// The name that the caller may have mistyped.
    pub(crate) missing: Option<Box<Missing>>,
    /// The statement was not run, since the schema is no longer the one that it was checked against.
    pub(crate) is_outdated: bool,
}

impl Fault {
    pub(crate) fn with_raw(refusal: Refusal, raw: impl Into<String>) -> Self {
        Self { raw: Some(raw.into().into()), ..refusal.into() }
    }

    /// Whether the engine's own words start with this code.
    pub(crate) fn has_code(&self, code: &str) -> bool {
        self.raw.as_ref().is_some_and(|raw| raw.starts_with(code))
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
        Self { refusal, raw: None, offset: None, missing: None, is_outdated: false }
    }
}

impl From<Missing> for Fault {
    fn from(missing: Missing) -> Self {
        let refusal = missing.refusal();
        Self { missing: Some(Box::new(missing)), ..refusal.into() }
    }
}
