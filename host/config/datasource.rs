//! A database that callers can name.

use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};

use super::Scope;
use crate::dialect::Dialect;
use crate::limits::Overrides;

/// A database, under the name that callers use for it.
#[derive(Clone, Debug)]
#[must_use]
pub struct Datasource {
    pub(crate) name: String,
    pub(crate) location: Result<Location, String>,
    pub(crate) description: Option<String>,
    pub(crate) limits: Overrides,
    pub(crate) scope: Option<Scope>,
}

impl Datasource {
    /// From a path or a URL, as in the config file. A bad one is reported by
    /// [`Builder::build`](crate::Builder::build).
    pub fn new(name: impl Into<String>, url: impl AsRef<OsStr>) -> Self {
        Self::at(name.into(), Location::parse(url.as_ref(), Path::new("")))
    }

    /// A SQLite file. The path is never read as a URL.
    pub fn sqlite(name: impl Into<String>, path: impl Into<PathBuf>) -> Self {
        Self::at(name.into(), Ok(Location::Sqlite(path.into())))
    }

    /// A dialect without a database. [`Cordon::check`](crate::Cordon::check) works on it, and takes
    /// every table to exist.
    pub fn offline(name: impl Into<String>, dialect: Dialect) -> Self {
        Self::at(name.into(), Ok(Location::Offline(dialect)))
    }

    /// Limits what may be read from it. Without a scope, everything may.
    pub fn scope(self, scope: Scope) -> Self {
        Self { scope: Some(scope), ..self }
    }

    /// Tells callers what it holds.
    pub fn description(self, text: impl Into<String>) -> Self {
        Self { description: Some(text.into()), ..self }
    }

    /// Replaces the deployment's limits here. Where an organisation sets one too, the smaller wins.
    pub fn limits(self, limits: Overrides) -> Self {
        Self { limits, ..self }
    }

    pub(crate) fn at(name: String, location: Result<Location, String>) -> Self {
        Self { name, location, description: None, limits: Overrides::new(), scope: None }
    }
}

#[derive(Clone, PartialEq, Eq)]
pub(crate) enum Location {
    Sqlite(PathBuf),
    Offline(Dialect),
}

impl Location {
    /// A relative path starts at `folder`. The error never quotes `url`, which may hold a password.
    pub(crate) fn parse(url: &OsStr, folder: &Path) -> Result<Self, String> {
        let path = match url.to_str().and_then(|url| url.split_once(':')) {
            Some(("sqlite", path)) => Path::new(path.strip_prefix("//").unwrap_or(path)),
            Some((scheme, rest)) if rest.starts_with("//") && !scheme.contains(['/', '@']) => {
                return Err(format!("no engine reads {scheme}: URLs; give the path of a SQLite file"));
            }
            _ => Path::new(url),
        };
        match path.as_os_str().is_empty() {
            true => Err("the database's path is empty".to_owned()),
            false => Ok(Self::Sqlite(folder.join(path))),
        }
    }

    /// A name for a datasource that was not given one. It reveals no path.
    pub(crate) fn default_name(&self) -> String {
        match self {
            Self::Sqlite(path) => path.file_stem().map_or("database".into(), OsStr::to_string_lossy).into_owned(),
            Self::Offline(dialect) => dialect.as_str().to_owned(),
        }
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.default_name())
    }
}
