//! An organisation, and what it may use.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use serde::Deserialize;

use super::{Quota, Rate};
use crate::gates::{Scope, Tier};
use crate::input::{Attribute, Attributes};
use crate::limits::Overrides;
use crate::token::Token;

/// The reserved organisation of whoever runs the host. It has every datasource.
pub(crate) const OPERATOR: &str = "default";
pub(crate) const NAME_IS_RESERVED: &str = "`default` is the operator's own organisation; choose another name";

/// A tenant. It sees only the datasources that it or its plan is given.
///
/// On a host that has never had any, every organisation's name is good for every datasource. That suits an
/// embedder who decides access elsewhere, and wants only limits and fairness for each name.
#[derive(Clone, Debug)]
#[must_use]
pub struct Org {
    pub(crate) name: String,
    pub(crate) settings: Settings,
}

/// The keys of an organisation. A plan and a role each have some of them.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(crate) struct Settings {
    pub(crate) plan: Option<String>,
    pub(crate) datasources: Option<BTreeSet<String>>,
    pub(crate) tokens: Option<Vec<Token>>,
    pub(crate) attributes: Attributes,
    pub(crate) tools: Option<Vec<String>>,
    pub(crate) tier: Option<Tier>,
    pub(crate) scopes: BTreeMap<String, Arc<Scope>>,
    #[serde(deserialize_with = "Overrides::deserialize")]
    pub(crate) limits: Overrides,
    pub(crate) rate: Option<Rate>,
    pub(crate) quota: Option<Quota>,
    pub(crate) suspended: bool,
    /// As compact JSON and without the tokens, which is how the admin API shows them.
    #[serde(skip)]
    pub(crate) written: String,
}

impl Org {
    /// An organisation with no datasource.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), settings: Settings::default() }
    }

    /// Takes whatever it does not set itself from that plan of the config file.
    pub fn plan(mut self, name: impl Into<String>) -> Self {
        self.settings.plan = Some(name.into());
        self
    }

    /// Lets it use that datasource.
    pub fn datasource(mut self, name: impl Into<String>) -> Self {
        self.settings.datasources.get_or_insert_default().insert(name.into());
        self
    }

    /// Gives its callers an attribute, which `{name}` stands for in row filters, sessions and templates.
    pub fn attribute(mut self, name: impl Into<String>, value: impl Into<Attribute>) -> Self {
        self.settings.attributes.set(name.into(), value.into());
        self
    }

    /// Narrows what it may read from one of its datasources. That datasource's own scope holds too.
    pub fn scope(mut self, datasource: impl Into<String>, scope: Scope) -> Self {
        self.settings.scopes.insert(datasource.into(), scope.into());
        self
    }

    /// Replaces the deployment's tier for it.
    pub fn tier(mut self, tier: Tier) -> Self {
        self.settings.tier = Some(tier);
        self
    }

    /// Replaces the deployment's limits for it, unless the host has a
    /// [`LimitsProvider`](crate::LimitsProvider).
    pub fn limits(mut self, limits: Overrides) -> Self {
        self.settings.limits = limits;
        self
    }

    /// Bounds how often it may call this host.
    pub fn rate(mut self, rate: Rate) -> Self {
        self.settings.rate = Some(rate);
        self
    }

    /// Bounds what it may use in a period.
    pub fn quota(mut self, quota: Quota) -> Self {
        self.settings.quota = Some(quota);
        self
    }

    /// Whether all its calls are refused, and those that have begun are stopped.
    pub fn suspended(mut self, suspended: bool) -> Self {
        self.settings.suspended = suspended;
        self
    }
}

/// What the callers with one role are held to. It can only take away from what their organisation has.
///
/// ```
/// use sqlcordon::{Scope, UserRole};
///
/// let support = UserRole::new("support").scope("app", Scope::new().sensitive("customers.email"));
/// ```
#[derive(Clone, Debug)]
#[must_use]
pub struct UserRole {
    pub(crate) name: String,
    pub(crate) settings: Settings,
}

impl UserRole {
    /// One that takes nothing away. The role `default` is that of each caller who names none.
    pub fn new(name: impl Into<String>) -> Self {
        Self { name: name.into(), settings: Settings::default() }
    }

    /// Once one is named, the role has only those datasources.
    pub fn datasource(mut self, name: impl Into<String>) -> Self {
        self.settings.datasources.get_or_insert_default().insert(name.into());
        self
    }

    /// Narrows what may be read from a datasource. The datasource's and the organisation's scopes hold too.
    pub fn scope(mut self, datasource: impl Into<String>, scope: Scope) -> Self {
        self.settings.scopes.insert(datasource.into(), scope.into());
        self
    }

    /// Each holds where it is below the one that the caller would have without the role.
    pub fn limits(mut self, limits: Overrides) -> Self {
        self.settings.limits = limits;
        self
    }
}
