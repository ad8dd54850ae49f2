//! An organisation, and what it may use.

use std::collections::BTreeSet;

use super::{TokenDigest, Tool};
use crate::limits::Overrides;

/// The reserved organisation of whoever runs the host. It has every datasource.
pub(crate) const OPERATOR: &str = "default";

/// A tenant. It sees only the datasources that it is given.
///
/// On a host without any, every organisation's name is good for every datasource. That suits an
/// embedder who decides access elsewhere, and wants only limits and fairness for each name.
#[derive(Clone, Debug)]
#[must_use]
pub struct Org {
    pub(crate) name: String,
    pub(crate) datasources: BTreeSet<String>,
    pub(crate) limits: Overrides,
    pub(crate) tokens: Vec<TokenDigest>,
    pub(crate) tools: Vec<Tool>,
}

impl Org {
    /// An organisation with no datasource.
    pub fn new(name: impl Into<String>) -> Self {
        let (datasources, limits, tokens) = Default::default();
        Self { name: name.into(), datasources, limits, tokens, tools: Tool::ALL.to_vec() }
    }

    /// Lets it use that datasource.
    pub fn datasource(mut self, name: impl Into<String>) -> Self {
        self.datasources.insert(name.into());
        self
    }

    /// Replaces the deployment's limits for it, unless the host has a
    /// [`LimitsProvider`](crate::LimitsProvider).
    pub fn limits(self, limits: Overrides) -> Self {
        Self { limits, ..self }
    }
}
