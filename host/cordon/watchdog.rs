//! The life of one call: pin, admit, work, answer by the deadline, and see the work end.

use std::panic::AssertUnwindSafe;
use std::pin::pin;
use std::sync::Arc;
use std::time::Instant;

use futures_util::FutureExt;
use tokio::sync::oneshot;
use tokio::time::{timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use super::Cordon;
use super::request::Caller;
use super::work::Work;
use crate::admission::Ticket;
use crate::engine::{Call, Fault};
use crate::envelope::{Applied, Envelope, Refusal, Status, Usage};
use crate::limits::{Ladder, Overrides, Stop, Stopped};

const QUEUED: &str = "The call spent its time waiting behind other calls. Let your earlier ones finish, then retry.";

type Outcome<T> = Result<(T, Vec<Applied>), Fault>;

impl Cordon {
    /// The call runs as a task of its own, so that it is still wound up when this future is dropped.
    pub(super) async fn call<W: Work>(&self, caller: Caller, work: W) -> Envelope<W::Output> {
        let cancel = self.0.closing.child_token();
        let _cancel_when_dropped = cancel.clone().drop_guard();
        let (sender, receiver) = oneshot::channel();
        let audit_id = uuid::Uuid::now_v7().to_string();
        let reply = Reply { sender, audit_id: audit_id.clone(), started: Instant::now() };
        self.0.calls.spawn(self.clone().supervise(caller, work, cancel, reply));
        receiver.await.unwrap_or_else(|_| envelope(audit_id, Err(Refusal::internal().into()), Usage::default()))
    }

    async fn supervise<W: Work>(self, caller: Caller, work: W, cancel: CancellationToken, reply: Reply<W::Output>) {
        let deployment = self.deployment();
        let pinned = match caller.pinned {
            Some(pinned) => pinned,
            None => self.pin_in(&deployment, &caller.org).await,
        };
        let source = deployment.source(&caller.org, caller.datasource.as_deref());
        let limits = pinned.on(source.as_ref().map_or(&Overrides::new(), |source| &source.settings.limits));
        let stop = Stop { ladder: Ladder::starting_now(limits.timeout()), cancel };
        let call = Arc::new(Call { org: caller.org, limits, stop, progress: Default::default() });
        let source = match source.and_then(|source| work.check_size().map(|()| source)) {
            Ok(source) => source,
            Err(refusal) => return reply.send(&call, Err(refusal.into())),
        };

        let ticket = Ticket {
            org: call.org.clone(),
            datasource: source.name.clone(),
            max_concurrent: call.limits.max_concurrent(),
            guest_memory: source.engine.is_embedded().then(|| call.limits.max_memory()),
        };
        let slot = match call.stop.or(self.0.admission.admit(ticket)).await {
            Ok(Ok(slot)) => slot,
            Ok(Err(refusal)) => return reply.send(&call, Err(refusal.into())),
            Err(stopped) => {
                call.progress.lock().delayed_by = Some(QUEUED);
                return reply.send(&call, Err(call.stopped(stopped)));
            }
        };

        let guarded = AssertUnwindSafe(work.run(source, &call)).catch_unwind();
        let mut running = pin!(guarded.map(|outcome| outcome.unwrap_or_else(|_| Err(Refusal::internal().into()))));
        let stopped = match call.stop.or(&mut running).await {
            Ok(outcome) => {
                drop(slot);
                // An engine can answer its own timeout with wrong rows and no error.
                let is_late = call.stop.check() == Err(Stopped::Deadline);
                return reply.send(&call, if is_late { Err(call.stopped(Stopped::Deadline)) } else { outcome });
            }
            Err(stopped) => stopped,
        };
        if timeout(source.engine.stops_within(), &mut running).await.is_ok() {
            drop(slot);
            return reply.send(&call, Err(call.stopped(stopped)));
        }
        reply.send(&call, Err(call.stopped(stopped)));

        if timeout_at(call.stop.ladder.outer().into(), &mut running).await.is_err() {
            tracing::warn!(
                org = &*call.org,
                datasource = &*source.name,
                "a stop is still unconfirmed; abandoning the work"
            );
            let _abandoned = slot.abandon();
            _ = timeout_at(call.stop.ladder.supervisor().into(), running).await;
        }
    }
}

struct Reply<T> {
    sender: oneshot::Sender<Envelope<T>>,
    audit_id: String,
    started: Instant,
}

impl<T> Reply<T> {
    fn send(self, call: &Call, outcome: Outcome<T>) {
        let elapsed_ms = self.started.elapsed().as_micros() as f64 / 1e3;
        let usage = Usage { elapsed_ms, ..call.progress.lock().usage };
        _ = self.sender.send(envelope(self.audit_id, outcome, usage));
    }
}

fn envelope<T>(audit_id: String, outcome: Outcome<T>, usage: Usage) -> Envelope<T> {
    let (status, data, refusal, applied) = match outcome {
        Ok((data, applied)) => (Status::Ok, Some(data), None, applied),
        Err(fault) => (Status::Refused, None, Some(fault.refusal), Vec::new()),
    };
    Envelope { status, audit_id, data, refusal, applied, warnings: Vec::new(), usage }
}
