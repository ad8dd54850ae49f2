//! A datasource that is ready for calls.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};

use super::Deployment;
use crate::call::Fault;
use crate::caller::Surface;
use crate::config::{ConfigError, Datasource, Org};
use crate::engine::{self, Engine, Isolation};
use crate::envelope::{Refusal, RefusalKind};
use crate::gates::Scopes;
use crate::threads::BACKGROUND;

/// Enough to load machine code from the cache.
const LONGEST_WAIT_FOR_SLOW_LOAD: Duration = Duration::from_secs(2);

/// A datasource with its engine.
pub(crate) struct LoadedDatasource {
    pub(crate) name: Arc<str>,
    pub(crate) settings: Datasource,
    pub(crate) engine: Arc<dyn Engine>,
    /// It starts when it is first awaited, and takes one thread however many calls wait.
    loading: Shared<BoxFuture<'static, Result<(), String>>>,
    scopes: Option<Arc<Scopes>>,
    /// For organisations with a narrower scope of their own.
    org_scopes: HashMap<String, Arc<Scopes>>,
    /// Whether it was named by its location, and not configured.
    pub(crate) is_ad_hoc: bool,
}

impl LoadedDatasource {
    pub(crate) fn scopes_of(&self, org: &str) -> Option<&Arc<Scopes>> {
        self.org_scopes.get(org).or(self.scopes.as_ref())
    }

    pub(crate) fn isolation(&self) -> Option<Isolation> {
        self.settings.location.as_ref().ok()?.isolation()
    }

    pub(super) async fn wait_until_loaded(&self) -> Result<(), Fault> {
        if self.engine.is_loaded() {
            return Ok(());
        }
        self.loading.clone().await.map_err(|problem| Fault::with_raw(Refusal::internal(), problem))
    }

    /// A client of a server would give up before a slow load ends, so it is told to retry.
    pub(super) async fn wait_until_loaded_for(&self, surface: Surface) -> Result<(), Fault> {
        if !(self.engine.loads_slowly() && matches!(surface, Surface::McpStdio | Surface::McpHttp)) {
            return self.wait_until_loaded().await;
        }
        tokio::time::timeout(LONGEST_WAIT_FOR_SLOW_LOAD, self.wait_until_loaded()).await.unwrap_or_else(|_| {
            let reason = format!("{} is being compiled, which happens once on a machine", self.engine.dialect());
            Err(Refusal::new(RefusalKind::Saturated, reason, "Retry in a minute.").retryable().into())
        })
    }

    pub(super) fn new(
        settings: Datasource,
        is_ad_hoc: bool,
        orgs: &BTreeMap<String, Org>,
        previous: Option<&Deployment>,
    ) -> Result<Self, ConfigError> {
        let earlier = previous.and_then(|deployment| deployment.datasources.get(&settings.name));
        let engine = match earlier.filter(|source| source.settings.location == settings.location) {
            Some(source) => source.engine.clone(),
            None => (settings.location.clone().and_then(|location| engine::at(&location)))
                .map_err(|problem| ConfigError::new(format!("datasource {}: {problem}", settings.name)))?,
        };
        let narrowed = |org: &Org| {
            let own = org.scopes.get(&settings.name)?;
            Some((org.name.clone(), Scopes::new(settings.scope.iter().chain([own]).cloned())?))
        };
        let (scopes, org_scopes) = (Scopes::new(settings.scope.clone()), orgs.values().filter_map(narrowed).collect());
        let shared = engine.clone();
        let loading = BACKGROUND.run(move || shared.load()).boxed().shared();
        Ok(Self { name: settings.name.as_str().into(), settings, engine, loading, scopes, org_scopes, is_ad_hoc })
    }
}
