//! A datasource that is ready for calls.

use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use hashlink::LruCache;
use parking_lot::Mutex;

use super::Deployment;
use crate::call::Fault;
use crate::caller::Surface;
use crate::config::{ConfigError, Datasource};
use crate::engine::{self, ConnectionLimit, Engine, Isolation};
use crate::envelope::{Refusal, RefusalKind};
use crate::gates::{Scope, Scopes};
use crate::input::Attributes;
use crate::threads::BACKGROUND;

/// Enough to load machine code from the cache, or to unpack a package's.
const LONGEST_WAIT_FOR_SLOW_LOAD: Duration = Duration::from_secs(4);
/// Of a template's databases, and of the different scopes on one database. Each holds a catalog.
const MOST_KEPT: usize = 1024;

/// A datasource with its engine.
pub(crate) struct LoadedDatasource {
    pub(crate) name: Arc<str>,
    pub(crate) settings: Arc<Datasource>,
    /// A template's own runs no query.
    pub(crate) engine: Arc<dyn Engine>,
    /// It starts when it is first awaited, and takes one thread however many calls wait.
    loading: Shared<BoxFuture<'static, Result<(), String>>>,
    connections: Arc<ConnectionLimit>,
    /// By the scopes that narrow its own. All callers with equal ones share what those make of the catalog.
    scopes: Mutex<LruCache<Vec<Arc<Scope>>, Arc<Scopes>>>,
    /// What its template has given, by the path or URL.
    databases: Mutex<LruCache<String, Arc<Self>>>,
}

impl LoadedDatasource {
    /// The engine of `previous` is kept, with its connections, if the location is the same.
    pub(super) fn new(settings: Datasource, previous: Option<&Deployment>) -> Result<Self, ConfigError> {
        let earlier = previous.and_then(|deployment| deployment.datasources.get(&settings.name));
        let kept = earlier.filter(|source| source.settings.location == settings.location).map(|source| &source.engine);
        let engine = match settings.stand_in.as_ref().or(kept) {
            Some(engine) => engine.clone(),
            None => (settings.location.clone().and_then(|location| engine::at(&location)))
                .map_err(|problem| ConfigError::new(format!("datasource {}: {problem}", settings.name)))?,
        };
        let connections = earlier.map_or_else(ConnectionLimit::unbounded, |source| source.connections.clone());
        Ok(Self::with(settings.into(), engine, connections))
    }

    fn with(settings: Arc<Datasource>, engine: Arc<dyn Engine>, connections: Arc<ConnectionLimit>) -> Self {
        let shared = engine.clone();
        let loading = BACKGROUND.run(move || shared.load()).boxed().shared();
        let (scopes, databases) = (LruCache::new(MOST_KEPT).into(), LruCache::new(MOST_KEPT).into());
        Self { name: settings.name.as_str().into(), settings, engine, loading, connections, scopes, databases }
    }

    pub(super) fn limit_connections(&self) {
        self.connections.resize(self.settings.max_connections);
        self.engine.limit_connections(&self.connections);
    }

    /// Itself, or else the database that its template gives for those attributes.
    pub(super) fn for_caller(
        self: &Arc<Self>,
        attributes: &Attributes,
        deployment: &Deployment,
    ) -> Result<Arc<Self>, Fault> {
        let Some(template) = &self.settings.template else { return Ok(self.clone()) };
        let failure = |cause: String| {
            let problem = format!("the url_template of {} cannot be filled in: {cause}", self.name);
            Fault::misconfigured("this datasource has no database for this caller", problem)
        };
        let (filled, mut databases) = (template.fill(attributes).map_err(failure)?, self.databases.lock());
        if let Some(database) = databases.get(&filled) {
            return Ok(database.clone());
        }
        let location = template.locate(&filled).map_err(failure)?;
        if deployment.writes_to(&location) {
            return Err(failure("that would be the store or the audit trail".to_owned()));
        }
        let engine = engine::at(&location).map_err(failure)?;
        engine.limit_connections(&self.connections);
        let database = Arc::new(Self::with(self.settings.clone(), engine, self.connections.clone()));
        databases.insert(filled, database.clone());
        Ok(database)
    }

    /// Its own scope, with those of an organisation and a role. None if there is none at all.
    pub(crate) fn scopes_with(&self, narrower: Vec<Arc<Scope>>) -> Option<Arc<Scopes>> {
        let mut known = self.scopes.lock();
        if let Some(scopes) = known.get(&narrower) {
            return Some(scopes.clone());
        }
        let scopes = Scopes::new(self.settings.scope.iter().chain(narrower.iter().map(Arc::as_ref)).cloned())?;
        known.insert(narrower, scopes.clone());
        Some(scopes)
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
}
