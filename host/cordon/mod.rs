//! The host: the one way in, for every surface.

mod builder;
mod deployment;
mod diagnosis;
mod examine;
mod execute;
mod gatekeeper;
mod journal;
#[cfg(feature = "postgres")]
mod limits_table;
mod listing;
mod metrics;
mod request;
mod watchdog;
mod work;

use std::sync::Arc;
use std::time::Duration;

use parking_lot::RwLock;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub use builder::Builder;
use deployment::Recipe;
pub(crate) use deployment::{Deployment, Source};
pub use listing::{DatasourceInfo, Listing};
pub(crate) use request::Caller;
pub use request::Request;

use crate::admission::Admission;
use crate::audit::Trail;
use crate::config::ConfigError;
use crate::envelope::{Envelope, Refusal};
use crate::limits::{Limits, PinnedLimits, Provider};
use crate::schema::{Schema, SchemaFilter};

/// How long shutting down waits for the audit trail. A locked store gives up sooner.
const FLUSH_PATIENCE: Duration = Duration::from_secs(10);
/// How long shutting down waits for cancelled work to end.
const SHUTDOWN_PATIENCE: Duration = Duration::from_secs(1);

/// Runs queries under limits. Clones share one host, and are cheap.
///
/// Its async methods need a Tokio runtime with timers. Dropping a call's future stops the work.
#[derive(Clone)]
pub struct Cordon(Arc<Host>);

struct Host {
    recipe: Recipe,
    deployment: RwLock<Arc<Deployment>>,
    provider: Option<Provider>,
    admission: Admission,
    trail: Trail,
    metrics: metrics::Metrics,
    closing: CancellationToken,
    calls: TaskTracker,
}

impl Cordon {
    /// Starts with no datasource, and these defaults:
    ///
    /// - The limits are those of `SQLCORDON_TIMEOUT` and the like, and else the recommended ones.
    /// - Each call's SQL and parameters go to an [`Audit`](crate::Audit) trail in the user's state folder.
    /// - Machine code is cached in the user's cache folder, or in `SQLCORDON_CACHE_DIR`.
    pub fn builder() -> Builder {
        Builder::default()
    }

    /// Runs one reading statement.
    pub async fn query(&self, request: Request) -> Envelope {
        self.call(request.caller, work::Query(work::Sql::new(request.body, request.params))).await
    }

    /// Takes a statement through the gates, and does not run it.
    pub async fn check(&self, request: Request) -> Envelope<()> {
        self.call(request.caller, work::Check(work::Sql::new(request.body, request.params))).await
    }

    /// Describes a datasource's tables, under the same deadline and admission as a query.
    pub async fn describe(&self, request: Request<SchemaFilter>) -> Envelope<Schema> {
        self.call(request.caller, work::Describe(request.body)).await
    }

    /// Asks for an organisation's limits, once. This cannot fail: what is unusable falls back.
    pub async fn pin(&self, org: &str) -> PinnedLimits {
        self.pin_in(&self.deployment(), &org.into()).await
    }

    /// The limits of an organisation that has none of its own.
    pub fn deployment_limits(&self) -> Limits {
        self.deployment().limits.clone()
    }

    /// Reads the config file again. Calls in flight keep the settings that they began with, and
    /// on an error all calls do. This blocks, like [`Builder::build`].
    pub fn reload(&self) -> Result<(), ConfigError> {
        let deployment = Deployment::new(&self.0.recipe, Some(&self.deployment()))?;
        if !deployment.audit.is_same_as(&self.0.trail.settings) || deployment.org_limits != self.deployment().org_limits
        {
            tracing::warn!("a change to [audit] or [org_limits] takes effect at the next start");
        }
        self.0.admission.set_capacity(deployment.capacity);
        *self.0.deployment.write() = Arc::new(deployment);
        Ok(())
    }

    /// Cancels all calls, waits up to a second for their work to end, and flushes the audit trail.
    /// Later queries are refused.
    pub async fn shutdown(&self) {
        self.0.closing.cancel();
        self.0.calls.close();
        _ = tokio::time::timeout(SHUTDOWN_PATIENCE, self.0.calls.wait()).await;
        _ = tokio::time::timeout(FLUSH_PATIENCE, self.0.trail.flush()).await;
    }

    /// Reads the catalog, compiles the row filters, and gives what an operator should know.
    pub(crate) async fn examine(&self, caller: Caller) -> Envelope<examine::Report> {
        self.call(caller, examine::Examine).await
    }

    /// Waits until [`Self::shutdown`] is called.
    pub(crate) async fn closing(&self) {
        self.0.closing.cancelled().await;
    }

    /// Answers a call that a surface could not make sense of, so that it too is logged and audited.
    pub(crate) fn refuse(&self, caller: &Caller, tool: &str, refusal: Refusal) -> Envelope {
        journal::Journal::open(self, caller, tool, None).close(Err(refusal.into()), Default::default())
    }

    pub(crate) fn metrics(&self) -> Result<String, std::fmt::Error> {
        self.0.metrics.render(self.0.admission.census())
    }

    pub(crate) fn deployment(&self) -> Arc<Deployment> {
        self.0.deployment.read().clone()
    }

    async fn pin_in(&self, deployment: &Deployment, org: &Arc<str>) -> PinnedLimits {
        let organisation = match &self.0.provider {
            Some(provider) => provider.ask(org).await,
            None => deployment.orgs.get(&**org).map(|org| org.limits.clone()).unwrap_or_default(),
        };
        let ceiling = deployment.ceiling.clone();
        PinnedLimits { org: org.clone(), deployment: deployment.limits.clone(), organisation, ceiling }
    }
}

impl std::fmt::Debug for Cordon {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Cordon").field("datasources", &self.deployment().sources.keys()).finish_non_exhaustive()
    }
}
