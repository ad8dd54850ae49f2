//! Gets a call's outcome by its deadline, and then waits for work that has not stopped yet.

use std::panic::AssertUnwindSafe;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Fuse, FusedFuture};
use tokio::time::{timeout, timeout_at};

use super::context::Context;
use super::diagnosis;
use super::live::State;
use super::recorder::Outcome;
use crate::admission::Slot;
use crate::envelope::Refusal;
use crate::limits::Stopped;

/// A call's work, which holds its slot until it has really ended.
pub(super) struct RunningWork<'a, T> {
    work: Fuse<BoxFuture<'a, Outcome<T>>>,
    context: &'a Context,
    slot: Option<Slot>,
}

impl<'a, T: Send + 'a> RunningWork<'a, T> {
    pub(super) fn new(work: impl Future<Output = Outcome<T>> + Send + 'a, context: &'a Context, slot: Slot) -> Self {
        let work = async move {
            tokio::select! {
                biased;
                outcome = work => outcome,
                never = diagnosis::run_at_half_time(context) => match never {},
            }
        };
        let without_panics = AssertUnwindSafe(work)
            .catch_unwind()
            .map(|outcome| outcome.unwrap_or_else(|_| Err(Refusal::internal().into())));
        Self { work: without_panics.boxed().fuse(), context, slot: Some(slot) }
    }

    pub(super) async fn outcome_by_deadline(&mut self) -> Outcome<T> {
        let Context { call, datasource, .. } = self.context;
        let outcome = match call.stop.or(&mut self.work).await {
            // An engine that times out may return some rows as a success, so a late result is discarded.
            Ok(_) if call.stop.check() == Err(Stopped::Deadline) => Err(call.stopped(Stopped::Deadline)),
            Ok(outcome) => outcome,
            Err(stopped) => {
                // A short wait lets the answer hold the final usage.
                _ = timeout(datasource.engine.stops_within(), &mut self.work).await;
                Err(call.stopped(stopped))
            }
        };
        // The slot is freed before the answer, so that the caller's next call finds it free.
        if self.work.is_terminated() && call.cancels.lock().is_empty() {
            self.slot = None;
            self.context.live.remove();
        }
        outcome
    }

    /// Waits for the work, and for a server to confirm its cancels. If that takes too long, the work is abandoned.
    pub(super) async fn wait_until_ended(self) {
        let Self { work, context: Context { call, datasource, live, .. }, slot: Some(slot) } = self else { return };
        let mut ended = Box::pin(async {
            if !work.is_terminated() {
                _ = work.await;
            }
            let mut cancels = std::mem::take(&mut *call.cancels.lock());
            while cancels.join_next().await.is_some() {}
        });
        if timeout_at(call.stop.deadline.abandon_at().into(), &mut ended).await.is_err() {
            let (org, name) = (&*call.caller.org, &*datasource.name);
            tracing::warn!(org, datasource = name, "a stop is unconfirmed; abandoning the work");
            let _abandoned = slot.abandon(datasource.name.clone());
            live.set(State::Abandoned);
            _ = timeout_at(call.stop.deadline.forget_at().into(), ended).await;
        }
    }
}
