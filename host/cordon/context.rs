//! One call on one datasource, with the settings that it began with.

use std::sync::Arc;

use parking_lot::Mutex;

use super::prepare::Prepared;
use super::{Deployment, LoadedDatasource, live};
use crate::call::{Call, Fault};
use crate::gates::{Gate, Scopes, Visibility};
use crate::schema::Catalog;
use crate::threads::WORKERS;

pub(super) struct Context {
    pub(super) deployment: Arc<Deployment>,
    pub(super) datasource: Arc<LoadedDatasource>,
    pub(super) call: Arc<Call>,
    pub(super) live: live::Entry,
    /// The statement that the engine was last given, for explaining why it is slow or has failed.
    pub(super) prepared: Mutex<Option<Arc<Prepared>>>,
}

/// The catalog, and what the caller may see of it.
pub(super) struct ScopedCatalog {
    whole: Arc<Catalog>,
    pub(super) visibility: Option<Arc<Visibility>>,
}

impl ScopedCatalog {
    pub(super) fn visible(&self) -> &Catalog {
        self.visibility.as_ref().map_or(&self.whole, |visibility| &visibility.catalog)
    }
}

impl Context {
    pub(super) async fn catalog(&self) -> Result<ScopedCatalog, Fault> {
        let (whole, scopes) = (self.datasource.engine.catalog(&self.call).await?, self.scopes());
        let apply_scopes =
            move || Ok(ScopedCatalog { visibility: scopes.map(|scopes| scopes.bind(&whole)).transpose()?, whole });
        WORKERS.run(apply_scopes).await
    }

    pub(super) fn scopes(&self) -> Option<Arc<Scopes>> {
        self.datasource.scopes_of(&self.call.caller.org).cloned()
    }

    /// The plugins and the embedder's gates that apply to this call.
    pub(super) fn added_gates(&self) -> impl Iterator<Item = &Arc<dyn Gate>> {
        let (org, datasource) = (&self.call.caller.org, &self.datasource.name);
        self.deployment.gates.iter().filter(|(audience, _)| audience.includes(org, datasource)).map(|(_, gate)| gate)
    }
}
