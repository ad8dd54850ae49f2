//! An organisation, and what it may use.

use std::collections::{BTreeMap, BTreeSet};

use super::{TokenDigest, Tool};
use crate::gates::{Scope, Tier};
use crate::input::{Attribute, Attributes};
use crate::limits::Overrides;

/// The reserved organisation of whoever runs the host. It has every datasource.
pub(crate) const OPERATOR: &str = "default";
pub(crate) const NAME_IS_RESERVED: &str = "`default` is the operator's own organisation; choose another name";

/// A tenant. It sees only the datasources that it is given.
///
/// On a host that has never had any, every organisation's name is good for every datasource. That suits an
/// embedder who decides access elsewhere, and wants only limits and fairness for each name.
#[derive(Clone, Debug)]
#[must_use]
pub struct Org {
    pub(crate) name: String,
    pub(crate) datasources: BTreeSet<String>,
    pub(crate) attributes: Attributes,
    pub(crate) limits: Overrides,
    pub(crate) tier: Option<Tier>,
    pub(crate) scopes: BTreeMap<String, Scope>,
    pub(crate) tokens: Vec<TokenDigest>,
    pub(crate) tools: Vec<Tool>,
}

impl Org {
    /// An organisation with no datasource.
    pub fn new(name: impl Into<String>) -> Self {
        let (datasources, attributes, limits, tier, scopes, tokens) = Default::default();
        Self { name: name.into(), datasources, attributes, limits, tier, scopes, tokens, tools: Tool::ALL.to_vec() }
    }

    /// Lets it use that datasource.
    pub fn datasource(mut self, name: impl Into<String>) -> Self {
        self.datasources.insert(name.into());
        self
    }

    /// Gives its callers an attribute, which `{name}` stands for in row filters and sessions.
    pub fn attribute(mut self, name: impl Into<String>, value: impl Into<Attribute>) -> Self {
        self.attributes.set(name.into(), value.into());
        self
    }

    /// Narrows what it may read from one of its datasources. That datasource's own scope holds too.
    pub fn scope(mut self, datasource: impl Into<String>, scope: Scope) -> Self {
        self.scopes.insert(datasource.into(), scope);
        self
    }

    /// Replaces the deployment's tier for it.
    pub fn tier(self, tier: Tier) -> Self {
        Self { tier: Some(tier), ..self }
    }

    /// Replaces the deployment's limits for it, unless the host has a
    /// [`LimitsProvider`](crate::LimitsProvider).
    pub fn limits(self, limits: Overrides) -> Self {
        Self { limits, ..self }
    }
}
