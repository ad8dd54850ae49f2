//! Asks an embedder's code for an organisation's limits.

use std::collections::HashSet;
use std::sync::Arc;

use parking_lot::Mutex;

use super::Overrides;
use crate::callback::{BoxError, Callback};
use crate::health::Health;

/// Bounds the memory spent on not repeating warnings.
const REMEMBERED_WARNINGS: usize = 4096;

/// The source of each organisation's limits. It is asked once for each call, but while eight of an organisation's
/// questions are open, its further calls share the answer to the newest.
///
/// If it fails, panics or takes more than a second, the call goes on with the deployment's
/// limits. It runs on a thread of its own, so it may block. But it must return at last: an organisation with
/// eight questions that never do keeps the deployment's limits.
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

pub(crate) struct Provider {
    callback: Callback<Arc<str>, Overrides>,
    warned: Mutex<HashSet<(Arc<str>, String)>>,
    pub(crate) health: Health,
}

impl Provider {
    pub(crate) fn new(provider: impl LimitsProvider) -> Self {
        let provider = Arc::new(provider);
        let callback = Callback::new(move |org: Arc<str>| {
            let provider = provider.clone();
            Box::pin(async move { provider.limits(&org).await })
        });
        let health = Health::new("the source of organisations' limits", "using the plans' and the deployment's");
        Self { callback, warned: Mutex::default(), health }
    }

    pub(crate) async fn ask(&self, org: &Arc<str>) -> Overrides {
        let answer = self.callback.call(org.clone()).await;
        self.health.note(&answer);
        let overrides = answer.unwrap_or_default();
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
