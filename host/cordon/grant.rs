//! What one caller has: its organisation's settings over its plan's, narrowed by its role.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::{Cordon, Deployment, LoadedDatasource};
use crate::call::Fault;
use crate::caller::Caller;
use crate::config::{OPERATOR, Org, Quota, Rate, Settings, Tool, UserRole};
use crate::envelope::{Refusal, RefusalKind};
use crate::gates::{Scope, Tier};
use crate::input::Attributes;
use crate::limits::{Limits, Origin, Overrides, PinnedLimits};
use crate::tenants::{OwnedToken, Unavailable};
use crate::text::{LONGEST_NAME, cut};
use crate::token::TokenDigest;

const DEFAULT_ROLE: &str = "default";
const MOST_NAMES_IN_A_HINT: usize = 20;

/// A call keeps the one that it began with.
pub(crate) struct Grant {
    pub(crate) deployment: Arc<Deployment>,
    pub(crate) name: Arc<str>,
    /// None for the operator, and for a name that nothing defines.
    pub(crate) org: Option<Arc<Org>>,
    role: Option<Arc<UserRole>>,
}

impl Cordon {
    pub(crate) async fn grant(&self, caller: &Caller) -> Result<Grant, Fault> {
        let deployment = self.deployment();
        caller.check()?;
        let org = self.check_standing(&deployment, caller).await?;
        // Either would leave the caller with more than was meant.
        let undefined = |kind: &str, name: &str| {
            let problem = format!("no {kind} is named {}", cut(name, LONGEST_NAME));
            Fault::misconfigured(&format!("the caller's {kind} is not defined on this host"), problem)
        };
        if let Some(plan) = org.as_ref().and_then(|org| org.settings.plan.as_ref()) {
            deployment.plans.get(plan).ok_or_else(|| undefined("plan", plan))?;
        }
        let role = match &caller.role {
            Some(name) => Some(deployment.role(name).ok_or_else(|| undefined("role", name))?),
            None => deployment.role(DEFAULT_ROLE),
        };
        Ok(Grant { role: role.cloned(), name: caller.org.clone(), org, deployment })
    }

    /// The caller's organisation, unless that is suspended or its token is revoked.
    pub(super) async fn check_standing(
        &self,
        deployment: &Deployment,
        caller: &Caller,
    ) -> Result<Option<Arc<Org>>, Refusal> {
        if let Some(digest) = caller.token {
            let token = self.find_token(deployment, digest).await?.filter(|(org, _)| *org == caller.org);
            token.ok_or_else(|| Refusal::revoked("the call's token was revoked"))?;
        }
        let org = self.find_org(deployment, &caller.org).await?;
        if org.as_ref().is_some_and(|org| org.settings.suspended || deployment.withdrawn.read().suspends(&org.name)) {
            return Err(Refusal::suspended());
        }
        Ok(org)
    }

    /// In the config file, or else in the store.
    pub(crate) async fn find_token(
        &self,
        deployment: &Deployment,
        digest: TokenDigest,
    ) -> Result<Option<OwnedToken>, Unavailable> {
        match (deployment.tokens.get(&digest), &self.0.stored_orgs) {
            (Some(owned), _) => Ok(Some(owned.clone()).filter(|_| !deployment.withdrawn.read().revokes(&digest))),
            // An organisation of the file must not inherit the tokens of its namesake in the store.
            (_, Some(stored)) => {
                Ok(stored.token(digest).await?.filter(|(org, _)| !deployment.orgs.contains_key(&**org)))
            }
            _ => Ok(None),
        }
    }

    /// In the config file, or else from the embedder's provider if there is one, or else in the store.
    pub(crate) async fn find_org(
        &self,
        deployment: &Deployment,
        name: &Arc<str>,
    ) -> Result<Option<Arc<Org>>, Unavailable> {
        match (deployment.orgs.get(&**name), &self.0.provided_orgs, &self.0.stored_orgs) {
            _ if **name == *OPERATOR => Ok(None),
            (Some(org), ..) => Ok(Some(org.clone())),
            (_, Some(provided), _) => provided.org(name).await,
            (_, _, Some(stored)) => stored.org(name).await,
            _ => Ok(None),
        }
    }

    /// Asks for an organisation's limits, once. This cannot fail: what is unusable falls back.
    pub async fn pin(&self, org: &str) -> PinnedLimits {
        let (deployment, name) = (self.deployment(), Arc::from(org));
        let found = self.find_org(&deployment, &name).await;
        let is_complete = found.is_ok();
        let grant = Grant { deployment, name, org: found.unwrap_or_default(), role: None };
        PinnedLimits { is_complete, ..self.pin_for(&grant).await }
    }

    pub(crate) async fn pin_for(&self, grant: &Grant) -> PinnedLimits {
        let own = match &self.0.limits_provider {
            Some(provider) => provider.ask(&grant.name).await,
            None => grant.org.as_ref().map(|org| org.settings.limits.clone()).unwrap_or_default(),
        };
        PinnedLimits {
            org: grant.name.clone(),
            deployment: grant.deployment.limits.clone(),
            organisation: grant.plan().into_iter().fold(own, |own, plan| own.over(&plan.limits)),
            is_complete: true,
            ceiling: grant.deployment.ceiling.clone(),
        }
    }
}

impl Grant {
    pub(crate) fn role(&self) -> Option<&str> {
        self.role.as_ref().map(|role| &*role.name)
    }

    pub(crate) fn tier(&self) -> Tier {
        self.setting(|settings| settings.tier).unwrap_or(self.deployment.tier)
    }

    pub(crate) fn rate(&self) -> Option<Rate> {
        self.setting(|settings| settings.rate)
    }

    pub(crate) fn quota(&self) -> Option<Quota> {
        self.setting(|settings| settings.quota)
    }

    /// A named tool also needs its datasource.
    pub(crate) fn has_tool(&self, name: &str) -> bool {
        let has_datasource = |Tool { datasource, .. }: &Tool| {
            !self.deployment.is_ad_hoc
                && self.deployment.datasources.contains_key(datasource)
                && self.has_datasource(datasource)
        };
        self.both(|settings| settings.tools.as_ref()).all(|tools| tools.iter().any(|tool| tool == name))
            && self.deployment.tools.get(name).map_or(Tool::BUILT_IN.contains(&name), has_datasource)
    }

    /// Those that narrow the datasource's own.
    pub(crate) fn scopes_on(&self, datasource: &str) -> Vec<Arc<Scope>> {
        self.both(|settings| settings.scopes.get(datasource)).cloned().collect()
    }

    pub(crate) fn limits_on(&self, pinned: &PinnedLimits, datasource: Option<&LoadedDatasource>) -> Limits {
        let limits = pinned.on(datasource.map_or(&Overrides::new(), |found| &found.settings.limits));
        self.role.iter().fold(limits, |limits, role| limits.lowered_by(&role.settings.limits, Origin::Role))
    }

    /// With the caller's own over the organisation's.
    pub(super) fn attributes_of(&self, caller: &Caller) -> Attributes {
        let settings = self.plan().into_iter().chain(self.org.as_ref().map(|org| &org.settings));
        let layers = settings.map(|settings| &settings.attributes).chain([&caller.attributes]);
        Attributes::of_call(&self.name, caller.user.as_deref(), layers)
    }

    pub(crate) fn datasources(&self) -> Vec<&Arc<LoadedDatasource>> {
        let all = &self.deployment.datasources;
        let candidates: Vec<_> = match self.own_datasources() {
            Some(names) => names.iter().filter_map(|name| all.get(name)).collect(),
            None => all.values().collect(),
        };
        candidates.into_iter().filter(|datasource| self.has_datasource(&datasource.name)).collect()
    }

    /// The refusal depends only on what the caller may see, so it cannot tell what else exists.
    pub(crate) fn datasource(&self, name: Option<&str>) -> Result<&Arc<LoadedDatasource>, Refusal> {
        if let Some(source) =
            name.filter(|name| self.has_datasource(name)).and_then(|name| self.deployment.datasources.get(name))
        {
            return Ok(source);
        }
        let visible = self.datasources();
        let reason = match (name, &*visible) {
            (None, [only]) => return Ok(only),
            (None, _) => format!("no datasource was named, and you have {}", visible.len()),
            (Some(name), _) => format!("no such datasource: {}", cut(name, LONGEST_NAME)),
        };
        let names: Vec<&str> = visible.iter().take(MOST_NAMES_IN_A_HINT).map(|source| &*source.name).collect();
        let remediation = match visible.len() - names.len() {
            _ if names.is_empty() => "Ask the operator to give your organisation a datasource.".to_owned(),
            0 => format!("Name one of your datasources: {}.", names.join(", ")),
            more => format!("Name one of your datasources: {}, and {more} more.", names.join(", ")),
        };
        Err(Refusal::new(RefusalKind::UnknownDatasource, reason, remediation))
    }

    fn has_datasource(&self, name: &str) -> bool {
        let is_granted = match self.org {
            // One that was named by its path may share its name with a configured one, but not that one's tenants.
            Some(_) => self.own_datasources().is_some() && !self.deployment.is_ad_hoc,
            None => *self.name == *OPERATOR || !self.deployment.has_tenants,
        };
        is_granted && self.both(|settings| settings.datasources.as_ref()).all(|names| names.contains(name))
    }

    fn own_datasources(&self) -> Option<&BTreeSet<String>> {
        self.setting(|settings| settings.datasources.as_ref())
    }

    fn plan(&self) -> Option<&Settings> {
        self.deployment.plans.get(self.org.as_ref()?.settings.plan.as_ref()?)
    }

    /// The organisation's, or else its plan's.
    fn setting<'a, T>(&'a self, get: impl Fn(&'a Settings) -> Option<T>) -> Option<T> {
        get(&self.org.as_ref()?.settings).or_else(|| get(self.plan()?))
    }

    /// That, and the role's.
    fn both<'a, T>(&'a self, get: impl Fn(&'a Settings) -> Option<T>) -> impl Iterator<Item = T> {
        self.setting(&get).into_iter().chain(self.role.as_ref().and_then(|role| get(&role.settings)))
    }
}
