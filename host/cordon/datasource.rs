//! A datasource that is ready for calls.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use super::Deployment;
use crate::call::Fault;
use crate::config::{ConfigError, Datasource, Org};
use crate::engine::{self, Engine};
use crate::envelope::Refusal;
use crate::gates::Scopes;
use crate::threads::BACKGROUND;

/// A datasource with its engine.
pub(crate) struct LoadedDatasource {
    pub(crate) name: Arc<str>,
    pub(crate) settings: Datasource,
    pub(crate) engine: Arc<dyn Engine>,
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

    pub(super) async fn wait_until_loaded(&self) -> Result<(), Fault> {
        if self.engine.is_loaded() {
            return Ok(());
        }
        let engine = self.engine.clone();
        BACKGROUND.run(move || engine.load()).await.map_err(|problem| Fault::with_raw(Refusal::internal(), problem))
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
        Ok(Self { name: settings.name.as_str().into(), settings, engine, scopes, org_scopes, is_ad_hoc })
    }
}
