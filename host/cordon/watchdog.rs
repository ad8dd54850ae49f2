//! The life of one call: pin, admit, work, answer by the deadline, and see the work end.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;

use futures_util::FutureExt;
use futures_util::future::FusedFuture;
use tokio::sync::oneshot;
use tokio::time::{timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use super::gatekeeper::Gatekeeper;
use super::journal::{Journal, Outcome};
use super::request::Caller;
use super::work::Work;
use super::{Cordon, Source, diagnosis};
use crate::admission::{Slot, Ticket};
use crate::audit::Surface;
use crate::call::{Call, Fault};
use crate::envelope::{Envelope, Refusal, Usage};
use crate::input::Attributes;
use crate::limits::{Ladder, Overrides, Stop, Stopped};
use crate::sandbox;

const QUEUED: &str = "The call spent much of its time behind other calls. Let your earlier ones finish, then retry.";
const AUDITING: &str =
    "The call spent much of its time waiting for the audit trail. Try again; if it stays, tell the operator.";

impl Cordon {
    /// The call runs as a task of its own, so that it is still wound up when this future is dropped.
    pub(super) async fn call<W: Work>(&self, caller: Caller, work: W) -> Envelope<W::Output> {
        let cancel = self.0.closing.child_token();
        let _cancel_when_dropped = cancel.clone().drop_guard();
        let journal = Journal::open(self, &caller, W::TOOL, work.sql().map(|sql| &*sql.text));
        let audit_id = journal.audit_id().to_owned();
        let (reply, answer) = oneshot::channel();
        self.0.calls.spawn(Box::pin(self.clone().supervise(caller, work, cancel, journal, reply)));
        let lost = || Envelope { refusal: Some(Refusal::internal()), ..Envelope::bare(audit_id, Usage::default()) };
        answer.await.unwrap_or_else(|_| lost())
    }

    async fn supervise<W: Work>(
        self,
        caller: Caller,
        work: W,
        cancel: CancellationToken,
        mut journal: Journal,
        reply: oneshot::Sender<Envelope<W::Output>>,
    ) {
        let deployment = self.deployment();
        let pinned = match caller.pinned {
            Some(pinned) => pinned,
            None => Box::new(self.pin_in(&deployment, &caller.org).await),
        };
        let source = deployment.source(&caller.org, caller.datasource.as_deref());
        let limits = pinned.on(source.as_ref().map_or(&Overrides::new(), |source| &source.settings.limits));
        journal.note_pin(&limits, source.as_ref().ok().map(|source| &*source.name));
        let stop = Stop { ladder: Ladder::starting_now(limits.timeout()), cancel };
        let own = deployment.orgs.get(&*caller.org).map(|org| &org.attributes);
        let attributes = Attributes::of_call(&caller.org, own, &caller.attributes);
        let mut session =
            source.as_ref().map_or(Ok(Vec::new()), |source| source.settings.session.filled_with(&attributes));
        let settings = session.as_mut().map(std::mem::take).unwrap_or_default();
        let call = Arc::new(Call { attributes, session: settings, ..Call::new(caller.org, limits, stop) });

        let size = work.sql().map_or(Ok(()), |sql| sql.check_size().inspect(|()| journal.note_params(&sql.params)));
        let admitted = async {
            let source = source?;
            size?;
            if W::NEEDS_SESSION {
                session?;
            }
            Ok((source, self.admit(source, &call, &journal).await?))
        };
        let admitted = admitted.await;
        let answer = |outcome: Outcome<W::Output>| {
            let progress = std::mem::take(&mut *call.progress.lock());
            deliver(journal.close(outcome, progress), reply, journal, caller.surface)
        };
        match admitted {
            Ok((source, slot)) => {
                let (deployment, cleared) = (deployment.clone(), Default::default());
                let keeper = Arc::new(Gatekeeper { deployment, source: source.clone(), call: call.clone(), cleared });
                let working = async {
                    tokio::select! {
                        biased;
                        outcome = perform(work, keeper.clone()) => outcome,
                        never = diagnosis::prepare(&keeper) => match never {},
                    }
                };
                watch(working, source, &call, slot, answer).await;
            }
            Err(fault) => answer(Err(fault)).await,
        }
    }

    async fn admit(&self, source: &Source, call: &Call, journal: &Journal) -> Result<Slot, Fault> {
        let ticket = Ticket {
            org: call.org.clone(),
            datasource: source.name.clone(),
            max_concurrent: call.limits.max_concurrent(),
            guest_memory: source.engine.is_embedded().then(|| call.limits.max_memory()),
        };
        let slot = call.wait_for(self.0.admission.admit(ticket), QUEUED).await??;
        call.wait_for(journal.secure(), AUDITING).await??;
        Ok(slot)
    }
}

/// On stdio the answer gets a head start on the log and the audit trail. Elsewhere those go first: a library's caller
/// may stop driving the runtime once it has its answer.
async fn deliver<T>(envelope: T, reply: oneshot::Sender<T>, journal: Journal, surface: Surface) {
    if surface == Surface::McpStdio {
        _ = reply.send(envelope);
        tokio::task::yield_now().await;
        drop(journal);
    } else {
        drop(journal);
        _ = reply.send(envelope);
    }
}

/// With an engine that blocks, the gates share its thread: changing threads costs as much as a look-up.
async fn perform<W: Work>(work: W, keeper: Arc<Gatekeeper>) -> Outcome<W::Output> {
    if !keeper.source.engine.blocks() {
        return work.run(&keeper).await;
    }
    let stop = keeper.call.stop.clone();
    let outcome = sandbox::run(&stop, move || work.run(&keeper).now_or_never()).await;
    outcome.expect("on a worker, neither the gates nor such an engine wait")
}

/// Answers when the work ends or the stop fires, and keeps `slot` until the work has really ended.
async fn watch<T, Answered: Future<Output = ()>>(
    work: impl Future<Output = Outcome<T>>,
    source: &Source,
    call: &Call,
    slot: Slot,
    answer: impl FnOnce(Outcome<T>) -> Answered,
) {
    let guarded = AssertUnwindSafe(work).catch_unwind();
    let mut running = pin!(guarded.map(|outcome| outcome.unwrap_or_else(|_| Err(Refusal::internal().into()))));
    let outcome = match call.stop.or(&mut running).await {
        // An engine can answer its own timeout with wrong rows and no error.
        Ok(_) if call.stop.check() == Err(Stopped::Deadline) => Err(call.stopped(Stopped::Deadline)),
        Ok(outcome) => outcome,
        Err(stopped) => {
            _ = timeout(source.engine.stops_within(), &mut running).await;
            Err(call.stopped(stopped))
        }
    };
    if running.is_terminated() && call.cancels.lock().is_empty() {
        drop(slot);
        return answer(outcome).await;
    }
    answer(outcome).await;

    let mut ended = pin!(async {
        if !running.is_terminated() {
            _ = running.await;
        }
        let mut cancels = std::mem::take(&mut *call.cancels.lock());
        while cancels.join_next().await.is_some() {}
    });
    if timeout_at(call.stop.ladder.outer().into(), &mut ended).await.is_err() {
        tracing::warn!(org = &*call.org, datasource = &*source.name, "a stop is unconfirmed; abandoning the work");
        let _abandoned = slot.abandon();
        _ = timeout_at(call.stop.ladder.supervisor().into(), ended).await;
    }
}
