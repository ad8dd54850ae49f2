//! Sets a host up.

use std::path::PathBuf;
use std::sync::Arc;

use parking_lot::RwLock;

use super::deployment::{Deployment, Inputs};
use super::{Cordon, Host};
use crate::admission::{Capacity, Resources};
use crate::audit::{Audit, AuditWriter};
use crate::config::{ConfigError, Datasource, Org, StoreSettings, UserRole};
use crate::engine::OwnDatabase;
use crate::gates::{Gate, Plugin, Tier};
use crate::limits::{LimitsProvider, Overrides, Provider};
use crate::tenants::{Meter, OrgProvider, ProvidedOrgs, Store, StoredOrgs};

/// Builds a [`Cordon`].
#[derive(Default)]
#[must_use]
pub struct Builder {
    pub(crate) inputs: Inputs,
    limits_provider: Option<Provider>,
    provided_orgs: Option<ProvidedOrgs>,
    store: Option<String>,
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

    /// Takes from `provider` each organisation that neither this builder nor the config file has. A store then holds
    /// only their usage.
    pub fn org_provider(mut self, provider: impl OrgProvider) -> Self {
        (self.provided_orgs, self.inputs.has_org_provider) = (Some(ProvidedOrgs::new(provider)), true);
        self
    }

    /// Adds a role, which [`Request::role`](crate::Request::role) can name.
    pub fn role(mut self, role: UserRole) -> Self {
        self.inputs.code.roles.push(role);
        self
    }

    /// Keeps usage in that SQLite file or at that `postgres:` URL, so that quotas outlast this process.
    /// Organisations that the admin API has put there can call too.
    pub fn store(mut self, url: impl Into<String>) -> Self {
        self.store = Some(url.into());
        self
    }

    /// Sets the deployment's limits. Like flags, they win over `SQLCORDON_TIMEOUT` and the like.
    pub fn limits(mut self, limits: Overrides) -> Self {
        self.inputs.code.limits = limits;
        self
    }

    /// Takes each organisation's limits from `provider`, not from its [`Org`] or the config file.
    pub fn limits_provider(mut self, provider: impl LimitsProvider) -> Self {
        self.limits_provider = Some(Provider::new(provider));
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
    pub fn build(mut self) -> Result<Cordon, ConfigError> {
        if let Some(url) = &self.store {
            let database = OwnDatabase::parse(url, "".as_ref(), "the store").map_err(ConfigError::new)?;
            self.inputs.code.store = Some(StoreSettings { database, grace: StoreSettings::DEFAULT_GRACE });
        }
        let deployment = Deployment::new(&self.inputs, None)?;
        let limits_provider = match (self.limits_provider, &deployment.org_limits) {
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
        let store = deployment.store.as_ref().map(Store::open).transpose().map_err(ConfigError::new)?.map(Arc::new);
        let no_thread = |error| ConfigError::new(format!("cannot start a thread for the store: {error}"));
        Ok(Cordon(Arc::new(Host {
            inputs: self.inputs,
            resources: Arc::new(Resources::new(deployment.capacity)),
            deployment: RwLock::new(Arc::new(deployment)),
            limits_provider,
            provided_orgs: self.provided_orgs,
            stored_orgs: store.clone().map(StoredOrgs::start).transpose().map_err(no_thread)?,
            meter: Meter::start(store).map_err(no_thread)?,
            admission: Default::default(),
            live_calls: Default::default(),
            audit_writer,
            metrics: Default::default(),
            draining: Default::default(),
            closing: Default::default(),
            tasks: Default::default(),
        })))
    }
}
