//! What a host is set up with, from code and from the config file.

mod access;
mod check;
mod datasource;
mod file;
mod interpolate;
mod org;
mod quota;
mod tool;
mod withdrawn;

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::time::Duration;

pub(crate) use access::{Admin, Http, Oidc, Telemetry};
pub(crate) use check::{Known, Problem, decode};
pub use datasource::Datasource;
pub(crate) use org::{NAME_IS_RESERVED, OPERATOR, Settings};
pub use org::{Org, UserRole};
pub use quota::{Per, Quota, Rate};
pub(crate) use tool::{Tool, ToolParam};
pub(crate) use withdrawn::Withdrawn;

use crate::admission::Capacity;
use crate::audit::Audit;
use crate::engine::{OwnDatabase, Server};
use crate::gates::{FunctionLists, Plugin, Tier};
use crate::limits::Overrides;

/// Why a host could not start. Each problem names its cause and the fix, and none holds a secret.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{}", .0.join("\n"))]
pub struct ConfigError(Vec<String>);

impl ConfigError {
    pub(crate) fn new(problem: impl Into<String>) -> Self {
        Self(vec![problem.into()])
    }

    pub(crate) fn unless_empty(problems: Vec<String>) -> Result<(), Self> {
        if problems.is_empty() { Ok(()) } else { Err(Self(problems)) }
    }
}

/// The settings of one source: a config file, or a builder's calls.
#[derive(Clone, Debug, Default)]
pub(crate) struct Config {
    pub(crate) limits: Overrides,
    pub(crate) plugins: Vec<Plugin>,
    pub(crate) tier: Option<Tier>,
    pub(crate) functions: FunctionLists,
    pub(crate) capacity: Option<Capacity>,
    pub(crate) datasources: Vec<Datasource>,
    pub(crate) tools: BTreeMap<String, Tool>,
    pub(crate) orgs: Vec<Org>,
    pub(crate) plans: BTreeMap<String, Settings>,
    /// Of those that a caller's credentials name, the first holds.
    pub(crate) roles: Vec<UserRole>,
    pub(crate) store: Option<StoreSettings>,
    pub(crate) admin: Admin,
    /// What `${file:…}` named.
    pub(crate) secret_files: Vec<PathBuf>,
    pub(crate) audit: Option<Audit>,
    pub(crate) org_limits: Option<Server>,
    pub(crate) oidc: Option<Oidc>,
    pub(crate) http: Http,
    pub(crate) telemetry: Telemetry,
}

/// The `[store]` section.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct StoreSettings {
    pub(crate) database: OwnDatabase,
    /// How long known organisations keep their settings while it is down.
    pub(crate) grace: Duration,
}

impl StoreSettings {
    pub(crate) const DEFAULT_GRACE: Duration = Duration::from_secs(300);
}

impl Config {
    pub(crate) fn load(path: Option<&PathBuf>) -> Result<Self, ConfigError> {
        path.map_or_else(|| Ok(Self::default()), |path| file::load(&crate::os::expand_home(path)))
    }
}
