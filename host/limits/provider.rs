//! Asks an embedder's code for an organisation's limits, and survives whatever it does.

use std::collections::HashSet;
use std::sync::Arc;

use futures_util::future::BoxFuture;
use parking_lot::Mutex;

use super::Overrides;
use crate::consult::{BoxError, consult};

/// Bounds the memory spent on not repeating warnings.
const REMEMBERED_WARNINGS: usize = 4096;

/// The source of each organisation's limits. It is asked once for each call.
///
/// If it fails, panics or takes more than a second, the call goes on with the deployment's
/// limits. It runs on a thread of its own, so it may block.
///
/// ```
/// use sqlcordon::{BoxError, LimitsProvider, Overrides};
///
/// struct Plans;
///
/// impl LimitsProvider for Plans {
///     async fn limits(&self, org: &str) -> Result<Overrides, BoxError> {
///         Ok(Overrides::new().max_rows(if org == "acme" { 50_000 } else { 100 }))
///     }
/// }
/// ```
pub trait LimitsProvider: Send + Sync + 'static {
    /// The limits in which `org` differs from the deployment.
    fn limits(&self, org: &str) -> impl Future<Output = Result<Overrides, BoxError>> + Send;
}

type Ask = dyn Fn(Arc<str>) -> BoxFuture<'static, Result<Overrides, BoxError>> + Send + Sync;

pub(crate) struct Provider {
    ask: Box<Ask>,
    warned: Mutex<HashSet<(Arc<str>, String)>>,
}

impl Provider {
    pub(crate) fn new(provider: impl LimitsProvider) -> Self {
        let provider = Arc::new(provider);
        let ask: Box<Ask> = Box::new(move |org| {
            let provider = provider.clone();
            Box::pin(async move { provider.limits(&org).await })
        });
        Self { ask, warned: Mutex::default() }
    }

    pub(crate) async fn ask(&self, org: &Arc<str>) -> Overrides {
        let overrides = consult((self.ask)(org.clone())).await.unwrap_or_else(|failure| {
            tracing::warn!(org = &**org, failure, "the limits provider gave no answer; using the deployment's limits");
            Overrides::new()
        });
        overrides.problems().for_each(|problem| self.warn_once(org, problem));
        overrides
    }

    fn warn_once(&self, org: &Arc<str>, problem: &str) {
        let mut warned = self.warned.lock();
        if warned.len() >= REMEMBERED_WARNINGS {
            warned.clear();
        }
        if warned.insert((org.clone(), problem.to_owned())) {
            tracing::warn!(org = &**org, "{problem}; using the deployment's value");
        }
    }
}
