//! Sets a host up.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::RwLock;

use super::deployment::{Deployment, Inputs};
use super::{Cordon, Host};
use crate::admission::{Capacity, Resources};
use crate::audit::{Audit, AuditWriter};
use crate::config::{ConfigError, Datasource, Org};
use crate::gates::{Gate, Plugin, Tier};
use crate::limits::{LimitsProvider, Overrides, Provider};

/// Builds a [`Cordon`].
#[derive(Default)]
#[must_use]
pub struct Builder {
    pub(crate) inputs: Inputs,
    provider: Option<Provider>,
}

impl Builder {
    /// Reads a config file. What the other methods set is added to it, and wins over it.
    pub fn config_file(mut self, path: impl Into<PathBuf>) -> Self {
        self.inputs.file = Some(path.into());
        self
    }

    /// Adds a datasource. It is not opened before its first call.
    pub fn datasource(mut self, datasource: Datasource) -> Self {
        self.inputs.code.datasources.push(datasource);
        self
    }

    /// Adds an organisation.
    pub fn org(mut self, org: Org) -> Self {
        self.inputs.code.orgs.push(org);
        self
    }

    /// Sets the deployment's limits. Like flags, they win over `SQLCORDON_TIMEOUT` and the like.
    pub fn limits(mut self, limits: Overrides) -> Self {
        self.inputs.code.limits = limits;
        self
    }

    /// Takes each organisation's limits from `provider`, not from its [`Org`] or the config file.
    pub fn limits_provider(mut self, provider: impl LimitsProvider) -> Self {
        self.provider = Some(Provider::new(provider));
        self
    }

    /// Sets the deployment's tier.
    pub fn tier(mut self, tier: Tier) -> Self {
        self.inputs.code.tier = Some(tier);
        self
    }

    /// Adds a gate in a wasm file. It runs after the built-in gates and those of the config file.
    pub fn plugin(mut self, plugin: Plugin) -> Self {
        self.inputs.code.plugins.push(plugin);
        self
    }

    /// Adds a gate, which runs after the built-in ones, all plugins, and those added before it.
    pub fn gate(mut self, gate: impl Gate) -> Self {
        self.inputs.gates.push(Arc::new(gate));
        self
    }

    /// Sets the bounds on the whole host.
    pub fn capacity(mut self, capacity: Capacity) -> Self {
        self.inputs.code.capacity = Some(capacity);
        self
    }

    /// Says where the audit trail goes.
    pub fn audit(mut self, audit: Audit) -> Self {
        self.inputs.code.audit = Some(audit);
        self
    }

    /// Checks the settings, and loads the wasm guests.
    ///
    /// This blocks: for a few seconds the first time on a machine, and for milliseconds once the
    /// guests' machine code is cached. DuckDB's guest takes a minute that first time, so it is left to
    /// its first call, which waits before its deadline starts.
    pub fn build(self) -> Result<Cordon, ConfigError> {
        let deployment = Deployment::new(&self.inputs, None)?;
        let provider = match (self.provider, &deployment.org_limits) {
            #[cfg(feature = "postgres")]
            (None, Some(server)) => {
                Some(Provider::new(super::limits_table::LimitsTable::new(server).map_err(ConfigError::new)?))
            }
            #[cfg(not(feature = "postgres"))]
            (None, Some(_)) => return Err(ConfigError::new("[org_limits] needs a build with the feature postgres")),
            (provider, _) => provider,
        };
        let audit_writer = AuditWriter::start(deployment.audit.clone())
            .map_err(|error| ConfigError::new(format!("cannot start the audit trail: {error}")))?;
        Ok(Cordon(Arc::new(Host {
            inputs: self.inputs,
            resources: Arc::new(Resources::new(deployment.capacity)),
            deployment: RwLock::new(Arc::new(deployment)),
            provider,
            admission: Default::default(),
            live_calls: Default::default(),
            audit_writer,
            metrics: Default::default(),
            closing: Default::default(),
            tasks: Default::default(),
        })))
    }
}
