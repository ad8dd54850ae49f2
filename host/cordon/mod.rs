//! The host, which every surface calls. [`pipeline`] has the life of a call.

mod admin;
mod builder;
mod consistency;
mod context;
mod datasource;
mod deadline;
mod deployment;
mod describe;
mod diagnosis;
mod examine;
mod execute;
mod explain;
mod file_notes;
mod grant;
#[cfg(feature = "postgres")]
mod limits_table;
mod listing;
mod live;
mod metrics;
mod named_tools;
mod pipeline;
mod prepare;
mod recorder;
mod request;
mod samples;
mod start;
mod watch;
mod work;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use parking_lot::RwLock;
use tokio_util::sync::CancellationToken;
use tokio_util::task::TaskTracker;

pub(crate) use admin::Change;
pub use builder::Builder;
pub(crate) use datasource::LoadedDatasource;
pub(crate) use deployment::Deployment;
use deployment::Inputs;
pub(crate) use deployment::Observer;
use describe::Describe;
pub(crate) use grant::Grant;
pub use listing::{DatasourceInfo, Listing};
pub(crate) use metrics::DROPPED_LOG_LINES;
pub(crate) use recorder::Facts;
use recorder::Recorder;
pub use request::Request;
use work::{Check, Query, Sql};

use crate::admission::{Admission, Resources};
use crate::audit::AuditWriter;
use crate::call::Fault;
use crate::caller::Caller;
use crate::config::ConfigError;
use crate::envelope::Envelope;
use crate::limits::{Limits, Provider};
use crate::schema::{Schema, SchemaFilter};
use crate::tenants::{Meter, ProvidedOrgs, StoredOrgs};

/// How long shutting down waits for cancelled work to end.
const TIME_TO_STOP: Duration = Duration::from_secs(1);

/// Runs queries under limits. Clones share one host, and are cheap.
///
/// Its async methods need a Tokio runtime with timers. Dropping a call's future stops the work.
#[derive(Clone)]
pub struct Cordon(Arc<Host>);

struct Host {
    inputs: Inputs,
    deployment: RwLock<Arc<Deployment>>,
    limits_provider: Option<Provider>,
    provided_orgs: Option<ProvidedOrgs>,
    stored_orgs: Option<Arc<StoredOrgs>>,
    meter: Meter,
    admission: Admission,
    resources: Arc<Resources>,
    live_calls: live::LiveCalls,
    audit_writer: AuditWriter,
    metrics: metrics::Metrics,
    draining: AtomicBool,
    closing: CancellationToken,
    /// One for each call.
    tasks: TaskTracker,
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
        self.start_call(request.map(|sql, params| Query::new(Sql::new(sql, params)))).await
    }

    /// Takes a statement through the gates, and does not run it.
    pub async fn check(&self, request: Request) -> Envelope<()> {
        self.start_call(request.map(|sql, params| Check(Sql::new(sql, params)))).await
    }

    /// Describes a datasource's tables, under the same deadline and admission as a query.
    pub async fn describe(&self, request: Request<SchemaFilter>) -> Envelope<Schema> {
        self.start_call(request.map(|filter, _| Describe(filter))).await
    }

    /// The limits of an organisation that has none of its own.
    pub fn deployment_limits(&self) -> Limits {
        self.deployment().limits.clone()
    }

    /// Reads the config file again. Calls in flight keep the settings that they began with, and on an error all calls
    /// do. Either way, a token that the file no longer has is revoked, and a suspension holds. This blocks, like
    /// [`Builder::build`].
    pub fn reload(&self) -> Result<(), ConfigError> {
        let last = self.deployment();
        let deployment = Deployment::new(&self.0.inputs, Some(&last));
        self.0.metrics.count_reload(deployment.is_ok());
        let deployment = deployment.inspect_err(|_| {
            self.0.inputs.file.iter().for_each(|path| last.withdraw_by(path));
        })?;
        let is_same_store = match (&self.0.stored_orgs, &deployment.store) {
            (Some(stored), Some(settings)) => stored.store.renew(settings),
            (stored, settings) => stored.is_none() && settings.is_none(),
        };
        let is_same_trail = deployment.audit.is_same_as(&self.0.audit_writer.settings);
        if !is_same_store || !is_same_trail || deployment.org_limits != last.org_limits {
            tracing::warn!("a change to [store], [audit] or [org_limits] takes effect at the next start");
        }
        self.0.resources.resize(deployment.capacity);
        *self.0.deployment.write() = Arc::new(deployment);
        Ok(())
    }

    /// Cancels all calls, waits up to a second for their work to end, and flushes the audit trail and usage.
    /// Later queries are refused.
    pub async fn shutdown(&self) {
        self.0.closing.cancel();
        self.0.tasks.close();
        _ = tokio::time::timeout(TIME_TO_STOP, self.0.tasks.wait()).await;
        tokio::join!(self.0.audit_writer.flush(), self.0.meter.flush());
    }

    /// Reads the catalog, compiles the row filters, and gives what an operator should know.
    pub(crate) async fn examine(&self, request: Request<()>) -> Envelope<examine::Report> {
        self.start_call(request.map(|(), _| examine::Examine)).await
    }

    /// Waits until no engine is still being compiled.
    pub(crate) async fn wait_until_loaded(&self) {
        for datasource in self.deployment().datasources.values() {
            _ = datasource.wait_until_loaded().await;
        }
    }

    /// Whether a load balancer should send calls here.
    pub(crate) fn readiness(&self) -> Result<(), &'static str> {
        if self.is_draining() {
            return Err("draining");
        }
        let is_loaded = self.deployment().datasources.values().all(|datasource| datasource.engine.is_loaded());
        is_loaded.then_some(()).ok_or("compiling")
    }

    /// Calls are still served, and their clients are asked to go elsewhere.
    pub(crate) fn start_draining(&self) {
        self.0.draining.store(true, Ordering::Relaxed);
    }

    pub(crate) fn is_draining(&self) -> bool {
        self.0.draining.load(Ordering::Relaxed)
    }

    /// Waits until [`Self::shutdown`] is called.
    pub(crate) async fn closing(&self) {
        self.0.closing.cancelled().await;
    }

    /// Answers a call that a surface does not pass on, so that it too is logged and audited.
    pub(crate) async fn refuse(&self, caller: &Caller, tool: &str, sql: Option<&str>, fault: Fault) -> Envelope {
        Recorder::start(self, caller, tool, None, sql).finish(Err(fault)).await
    }

    pub(crate) fn metrics(&self) -> Result<String, std::fmt::Error> {
        self.0.metrics.render(&self.0)
    }

    pub(crate) fn deployment(&self) -> Arc<Deployment> {
        self.0.deployment.read().clone()
    }
}

impl std::fmt::Debug for Cordon {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Cordon").field("datasources", &self.deployment().datasources.keys()).finish_non_exhaustive()
    }
}
