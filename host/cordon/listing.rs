//! What an organisation has.

use serde::Serialize;

use super::recorder::Recorder;
use super::{Cordon, Grant, LoadedDatasource};
use crate::call::Fault;
use crate::caller::{Caller, Surface};
use crate::config::Tool;
use crate::dialect::Dialect;
use crate::engine::Isolation;
use crate::envelope::{Envelope, Refusal};
use crate::limits::{Limits, PinnedLimits};
use crate::tenants::QuotaLeft;

/// An organisation's datasources, and how much more it may call them.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Listing {
    /// In the order of their names.
    pub datasources: Vec<DatasourceInfo>,
    /// Its rate, such as `5/s`, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub rate: Option<String>,
    /// What is left of its quota, if it has one.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quota: Option<QuotaLeft>,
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
    /// Lists the datasources that `org` may use, with its limits on each. This is not charged.
    pub async fn datasources(&self, org: &str) -> Envelope<Listing> {
        self.list(&Caller::new(org.into(), Surface::Library)).await
    }

    pub(crate) async fn list(&self, caller: &Caller) -> Envelope<Listing> {
        let mut recorder = Recorder::start(self, caller, Tool::LIST_DATASOURCES, None, None);
        let outcome = self.list_for(caller, &mut recorder).await;
        recorder.finish(outcome.map(Into::into)).await
    }

    async fn list_for(&self, caller: &Caller, recorder: &mut Recorder) -> Result<Listing, Fault> {
        let grant = self.grant(caller).await?;
        let pinned = self.pin_for(&grant).await;
        recorder.note_grant(&grant);
        recorder.note_limits(&grant.limits_on(&pinned, None), None);
        recorder.record_start().await?;
        let mut listing = Listing::of(&grant, &pinned);
        if let Some(quota) = grant.quota() {
            listing.quota = Some(self.0.meter.left_of(&grant.name, quota).await.map_err(Refusal::from)?);
        }
        Ok(listing)
    }
}

impl Listing {
    /// Without the quota.
    pub(crate) fn of(grant: &Grant, pinned: &PinnedLimits) -> Self {
        let describe = |source: &std::sync::Arc<LoadedDatasource>| DatasourceInfo {
            name: source.name.to_string(),
            engine: source.engine.dialect(),
            isolation: source.isolation(),
            description: source.settings.description.clone(),
            limits: grant.limits_on(pinned, Some(source)),
        };
        let datasources = grant.datasources().into_iter().map(describe).collect();
        Self { datasources, rate: grant.rate().map(|rate| rate.to_string()), quota: None }
    }
}
