//! The stages before a call's work: its limits are pinned, its rate and quota are checked, and it is admitted.

use std::sync::Arc;

use tokio::sync::oneshot;
use tokio_util::sync::CancellationToken;

use super::context::Context;
use super::live::State;
use super::recorder::Recorder;
use super::watch::Charge;
use super::work::Work;
use super::{Cordon, Request, pipeline};
use crate::admission::{Slot, SlotRequest};
use crate::call::{BEHIND_OWN_CALLS, Call, Fault, Stage};
use crate::caller::{Caller, Surface};
use crate::envelope::{Envelope, Refusal, RefusalKind, Usage};
use crate::limits::{Deadline, Origin, Stop};

const AUDITING: &str =
    "The call spent much of its time waiting for the audit trail. Try again; if it stays, tell the operator.";
const METERING: &str =
    "The call spent much of its time waiting for the store. Try again; if it stays, tell the operator.";

impl Cordon {
    /// The call runs as a task of its own. So if this future is dropped, the call is cancelled and still audited.
    pub(super) async fn start_call<W: Work>(&self, request: Request<W>) -> Envelope<W::Output> {
        let cancel = self.0.closing.child_token();
        let _cancel_when_dropped = cancel.clone().drop_guard();
        let sql = request.body.sql().map(|sql| &*sql.text);
        let recorder = Recorder::start(self, &request.caller, request.body.tool(), request.datasource.as_deref(), sql);
        let audit_id = recorder.record().audit_id.clone();
        let (reply, answer) = oneshot::channel();
        self.0.tasks.spawn(pipeline::call(self.clone(), request, recorder, cancel, reply));
        let lost = || Envelope { refusal: Some(Refusal::internal()), ..Envelope::bare(audit_id, Usage::default()) };
        answer.await.unwrap_or_else(|_| lost())
    }

    /// Finds the datasource, fixes the limits for the whole call, and starts the deadline.
    pub(super) async fn pin_limits_and_make_context<W: Work>(
        &self,
        Request { body: work, caller, datasource, pinned, limits: lower, .. }: &Request<W>,
        recorder: &mut Recorder,
        cancel: CancellationToken,
    ) -> Result<Context, Fault> {
        let grant = self.grant(caller).await?;
        recorder.note_grant(&grant);
        let pinned = match pinned.as_deref().filter(|pinned| pinned.is_complete) {
            Some(pinned) => pinned,
            None => &self.pin_for(&grant).await,
        };
        let datasource = grant.datasource(datasource.as_deref());
        let found = datasource.as_deref().ok().map(Arc::as_ref);
        let limits = grant.limits_on(pinned, found).lowered_by(lower, Origin::Flag);
        recorder.note_limits(&limits, found);
        let size = work.sql().map_or(Ok(()), |sql| sql.check_size().inspect(|()| recorder.note_params(&sql.params)));
        let datasource = datasource?;
        size?;
        if let Some(problem) = lower.problems().next() {
            return Err(Refusal::new(RefusalKind::InvalidRequest, problem, "Correct the call's limits.").into());
        }

        let caller = Caller { attributes: grant.attributes_of(caller), ..caller.clone() };
        let datasource = datasource.for_caller(&caller.attributes, &grant.deployment)?;
        let session = match datasource.settings.session.filled_with(&caller.attributes) {
            Err(_) if W::IS_DIAGNOSTIC => Vec::new(),
            session => session?,
        };
        // The first start on a machine compiles the engine's guest, which must not use up the caller's time.
        let loading = datasource.wait_until_loaded_for(caller.surface);
        cancel.run_until_cancelled(loading).await.ok_or_else(Refusal::cancelled)??;

        let stop = Stop { deadline: Deadline::after(limits.timeout()), cancel };
        let call = Arc::new(Call { session, ..Call::new(caller, limits, stop, self.0.resources.clone()) });
        recorder.note_call(&call);
        let sql = work.sql().map(|sql| sql.text.clone());
        let live = self.0.live_calls.add(recorder.record(), &call, datasource.name.clone(), sql);
        let scopes = datasource.scopes_with(grant.scopes_on(&datasource.name));
        Ok(Context { grant, datasource, scopes, call, live, charge: Default::default(), prepared: Default::default() })
    }

    /// Waits for one of the organisation's slots, and for the audit trail if that is required. A call that gets
    /// this far is charged, unless it is an admin's or `doctor`'s.
    pub(super) async fn admit<W: Work>(&self, context: &Context, recorder: &mut Recorder) -> Result<Slot, Fault> {
        let (Context { grant, call, .. }, meter) = (context, &self.0.meter);
        let org = &call.caller.org;
        let is_charged = !W::IS_DIAGNOSTIC && call.caller.surface != Surface::Admin;
        if is_charged {
            call.wait_for(meter.check(org, grant.rate(), grant.quota()), METERING).await??;
        }
        let request = SlotRequest {
            org,
            datasource: &context.datasource.name,
            max_concurrent: call.limits.max_concurrent(),
            max_queued: grant.deployment.capacity.max_queued,
        };
        let slot = call.timed(Stage::Queue, call.wait_for(self.0.admission.admit(request), BEHIND_OWN_CALLS)).await??;
        context.live.set(State::Running);
        call.wait_for(recorder.record_start(), AUDITING).await??;
        // The calls before it may have been stopped by a suspension that this one has yet to notice.
        call.wait_for(self.check_again(context), METERING).await??;
        if is_charged {
            call.wait_for(meter.charge_call(org, grant.quota()), METERING).await??;
            recorder.note_charge(context.charge.get_or_init(|| Charge::begin(call).into()));
        }
        Ok(slot)
    }
}
