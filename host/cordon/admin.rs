//! What the host does for the admin API.

use std::sync::Arc;

use serde_json::Value as Json;

use super::Cordon;
use super::live::CallInfo;
use super::recorder::Recorder;
use crate::audit;
use crate::call::Fault;
use crate::callback::BoxError;
use crate::caller::Caller;
use crate::envelope::{Refusal, RefusalKind};
use crate::tenants::{StoredOrgs, Unavailable};
use crate::threads::BACKGROUND;

/// One change, as the audit trail shows it.
pub(crate) struct Change {
    /// It has the organisation that is changed, and the name of the admin's token.
    pub(crate) by: Caller,
    pub(crate) action: &'static str,
    /// It holds no secret.
    pub(crate) details: Json,
}

impl Cordon {
    pub(crate) fn stored_orgs(&self) -> Option<&Arc<StoredOrgs>> {
        self.0.stored_orgs.as_ref()
    }

    pub(crate) fn live_calls(&self) -> Vec<CallInfo> {
        self.0.live_calls.list()
    }

    /// False if its work has already ended.
    pub(crate) fn stop_call(&self, audit_id: &str) -> bool {
        let remediation = "Make the query do less, or ask the operator, before you send it again.";
        let refusal = Refusal::new(RefusalKind::Cancelled, "the operator stopped the call", remediation);
        self.0.live_calls.find(audit_id).map(|call| call.cancel_with(refusal)).is_some()
    }

    /// With all that this host has recorded so far.
    pub(crate) async fn audit_trail(&self) -> Result<Arc<dyn audit::Store>, String> {
        self.0.audit_writer.flush().await;
        self.0.audit_writer.settings.store()
    }

    pub(crate) async fn flush_usage(&self) {
        self.0.meter.flush().await;
    }

    /// Runs `make`, which may block, and audits it. That goes on if this future is dropped.
    pub(crate) async fn apply<T: Send + 'static>(
        &self,
        Change { by, action, details }: Change,
        make: impl FnOnce() -> Result<T, BoxError> + Send + 'static,
    ) -> Result<T, Refusal> {
        let cordon = self.clone();
        let applying = self.0.tasks.spawn(async move {
            let mut recorder = Recorder::start(&cordon, &by, action, None, None);
            recorder.note_params(&[details]);
            let outcome = async {
                recorder.record_start().await?;
                let made = BACKGROUND.run(make).await;
                // While the store is down, what is forgotten could not be read again.
                if let Some(stored) = cordon.stored_orgs().filter(|stored| made.is_ok() && stored.health.is_up()) {
                    stored.forget(Some(vec![by.org.to_string()]));
                }
                made.map(Into::into).map_err(|cause| {
                    tracing::warn!(cause = cause.to_string(), "cannot write to the store");
                    Fault::with_raw(Unavailable.into(), cause.to_string())
                })
            };
            let outcome = outcome.await;
            recorder.finish(outcome).await.into_result()
        });
        applying.await.unwrap_or_else(|_| Err(Refusal::internal()))
    }
}
