//! One call on one datasource, with the settings that it began with.

use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;

use super::prepare::Prepared;
use super::watch::Charge;
use super::{Grant, LoadedDatasource, live};
use crate::call::{Call, Fault, Stage};
use crate::gates::{AddedGate, Scopes, Visibility};
use crate::schema::Catalog;
use crate::threads::WORKERS;

pub(super) struct Context {
    pub(super) grant: Grant,
    /// For a template, the caller's own database.
    pub(super) datasource: Arc<LoadedDatasource>,
    pub(super) scopes: Option<Arc<Scopes>>,
    pub(super) call: Arc<Call>,
    pub(super) live: live::Entry,
    /// It is set when the call gets its slot.
    pub(super) charge: OnceLock<Arc<Charge>>,
    /// The statement that the engine was last given, for explaining why it is slow or has failed.
    pub(super) prepared: Mutex<Option<Arc<Prepared>>>,
}

/// The catalog, and what the caller may see of it.
#[derive(Clone, Default)]
pub(super) struct ScopedCatalog {
    pub(super) whole: Arc<Catalog>,
    pub(super) visibility: Option<Arc<Visibility>>,
}

impl ScopedCatalog {
    pub(super) fn visible(&self) -> &Catalog {
        self.visibility.as_ref().map_or(&self.whole, |visibility| &visibility.catalog)
    }
}

impl Context {
    pub(super) async fn catalog(&self) -> Result<ScopedCatalog, Fault> {
        let (whole, scopes) = (self.read_catalog().await?, self.scopes.clone());
        let apply_scopes =
            move || Ok(ScopedCatalog { visibility: scopes.map(|scopes| scopes.bind(&whole)).transpose()?, whole });
        WORKERS.run(apply_scopes).await
    }

    /// The tables as they are now, hidden ones too. A query is not charged fuel for reading them.
    pub(super) async fn whole_catalog(&self) -> Result<Arc<Catalog>, Fault> {
        self.without_fuel(self.read_catalog()).await
    }

    async fn read_catalog(&self) -> Result<Arc<Catalog>, Fault> {
        self.call.timed(Stage::Catalog, self.datasource.engine.catalog(&self.call)).await
    }

    /// For work that only the first of several calls does. A call's fuel must not depend on what others have done.
    pub(super) async fn without_fuel<T>(&self, work: impl Future<Output = T>) -> T {
        let before = self.call.progress.lock().usage.fuel;
        let output = work.await;
        self.call.progress.lock().usage.fuel = before;
        output
    }

    /// The plugins and the embedder's gates that apply to this call.
    pub(super) fn added_gates(&self) -> impl Iterator<Item = &AddedGate> {
        let (org, datasource) = (&self.call.caller.org, &self.datasource.name);
        self.grant
            .deployment
            .gates
            .iter()
            .filter(|(audience, _)| audience.includes(org, datasource))
            .map(|(_, gate)| gate)
    }
}
