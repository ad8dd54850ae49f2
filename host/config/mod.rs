//! What a host is set up with, from code and from the config file.

mod access;
mod datasource;
mod file;
mod interpolate;
mod org;
mod tool;

use std::path::PathBuf;

pub(crate) use access::{Http, Oidc, TokenDigest};
pub use datasource::Datasource;
pub use org::Org;
pub(crate) use org::{NAME_IS_RESERVED, OPERATOR};
pub(crate) use tool::Tool;

use crate::admission::Capacity;
use crate::audit::Audit;
use crate::engine::Server;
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
    pub(crate) orgs: Vec<Org>,
    pub(crate) audit: Option<Audit>,
    pub(crate) org_limits: Option<Server>,
    pub(crate) oidc: Option<Oidc>,
    pub(crate) http: Http,
}

impl Config {
    pub(crate) fn load(path: Option<&PathBuf>) -> Result<Self, ConfigError> {
        path.map_or_else(|| Ok(Self::default()), |path| file::load(&crate::os::expand_home(path)))
    }
}
