//! What an organisation has.

use serde::Serialize;

use super::recorder::Recorder;
use super::{Cordon, Deployment, LoadedDatasource};
use crate::caller::{Caller, Surface};
use crate::config::Tool;
use crate::dialect::Dialect;
use crate::engine::Isolation;
use crate::envelope::Envelope;
use crate::limits::{Limits, PinnedLimits};

/// An organisation's datasources.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Listing {
    /// In the order of their names.
    pub datasources: Vec<DatasourceInfo>,
}

/// A datasource, as one organisation sees it.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct DatasourceInfo {
    /// The name to call it by.
    pub name: String,
    /// The SQL that it speaks.
    pub engine: Dialect,
    /// Where its queries run, if it is a DuckDB datasource.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub isolation: Option<Isolation>,
    /// What the operator wrote about it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// The organisation's limits there.
    pub limits: Limits,
}

impl Cordon {
    /// Lists the datasources that `org` may use, with its limits on each.
    pub async fn datasources(&self, org: &str) -> Envelope<Listing> {
        self.list(&Caller::new(org.into(), Surface::Library)).await
    }

    pub(crate) async fn list(&self, caller: &Caller) -> Envelope<Listing> {
        let mut recorder = Recorder::start(self, caller, Tool::ListDatasources.name(), None, None);
        let deployment = self.deployment();
        let pinned = self.pin_in(&deployment, &caller.org).await;
        recorder.note_limits(&pinned.limits(), None);
        let outcome = recorder.record_start().await.map(|()| Listing::of(&deployment, &pinned).into());
        recorder.finish(outcome.map_err(Into::into)).await
    }
}

impl Listing {
    pub(crate) fn of(deployment: &Deployment, pinned: &PinnedLimits) -> Self {
        let describe = |source: &std::sync::Arc<LoadedDatasource>| DatasourceInfo {
            name: source.name.to_string(),
            engine: source.engine.dialect(),
            isolation: source.isolation(),
            description: source.settings.description.clone(),
            limits: pinned.on(&source.settings.limits),
        };
        Self { datasources: deployment.datasources_of(pinned.org()).into_iter().map(describe).collect() }
    }
}
