//! A database that callers can name.

use std::collections::BTreeMap;
use std::ffi::OsStr;
use std::num::NonZero;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use crate::dialect::Dialect;
use crate::engine::{Engine, Location, Session, Template};
use crate::gates::Scope;
use crate::limits::{Key, Overrides};

/// A database, under the name that callers use for it.
#[derive(Clone, Debug)]
#[must_use]
pub struct Datasource {
    pub(crate) name: String,
    /// For a template, a sample of what that gives.
    pub(crate) location: Result<Location, String>,
    pub(crate) template: Option<Template>,
    pub(crate) description: Option<String>,
    /// By the name of a table, or by `table.column`.
    pub(crate) descriptions: BTreeMap<String, String>,
    pub(crate) limits: Overrides,
    pub(crate) scope: Option<Scope>,
    pub(crate) session: Session,
    pub(crate) max_connections: Option<NonZero<u32>>,
    /// It takes the place of the engine at `location`.
    pub(crate) stand_in: Option<Arc<dyn Engine>>,
}

impl Datasource {
    /// From a path or a URL, as in the config file. A bad one is reported by
    /// [`Builder::build`](crate::Builder::build).
    pub fn new(name: impl Into<String>, url: impl AsRef<OsStr>) -> Self {
        Self::at(name.into(), Location::parse(url.as_ref(), Path::new("")))
    }

    /// A database for each caller, from a path or a URL in which `{org}`, `{user}` or `{name}` stands for an attribute.
    ///
    /// ```
    /// let own = sqlcordon::Datasource::template("own", "tenants/{org}.sqlite");
    /// ```
    pub fn template(name: impl Into<String>, url_template: &str) -> Self {
        Self::from_template(name.into(), url_template, Path::new(""))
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

    /// Gives the server a setting for each call, for its own row security: `role`, or one that its policies read.
    /// In `value`, `{name}` stands for the caller's attribute. Only PostgreSQL and ClickHouse take these.
    pub fn session(mut self, setting: impl Into<String>, value: impl Into<String>) -> Self {
        self.session.set(setting.into(), value.into());
        self
    }

    /// Bounds its connections to its server, which all organisations share.
    pub fn max_connections(self, connections: NonZero<u32>) -> Self {
        Self { max_connections: Some(connections), ..self }
    }

    /// Tells callers what it holds.
    pub fn description(self, text: impl Into<String>) -> Self {
        Self { description: Some(text.into()), ..self }
    }

    /// Tells callers what a table holds, or a column if `name` is `table.column`.
    pub fn describe(mut self, name: impl Into<String>, text: impl Into<String>) -> Self {
        self.descriptions.insert(name.into(), text.into());
        self
    }

    /// Replaces the deployment's limits here. Where an organisation sets one too, the smaller wins.
    pub fn limits(self, limits: Overrides) -> Self {
        Self { limits, ..self }
    }

    /// What it sets that its engine cannot enforce.
    pub(crate) fn problems(&self) -> impl Iterator<Item = String> {
        let explain = |location: &Location, key: Key| {
            let or_else = location.isolation().map_or("", |_| ", or end its URL with ?isolation=wasm");
            format!("{} cannot enforce {}; remove it from this datasource{or_else}", location.dialect(), key.name())
        };
        self.location.iter().flat_map(move |location| {
            location
                .unenforceable()
                .iter()
                .filter(|key| self.limits.get(**key).is_some())
                .map(move |key| explain(location, *key))
                .chain(self.session.problems(location.dialect()))
                .chain(
                    self.max_connections
                        .filter(|_| !matches!(location, Location::Server(_)))
                        .map(|_| format!("{} has no server to connect to; remove max_connections", location.dialect())),
                )
        })
    }

    pub(crate) fn from_template(name: String, text: &str, folder: &Path) -> Self {
        let template = Template::parse(text, folder);
        Self { template: template.clone().ok(), ..Self::at(name, template.map(|template| template.sample)) }
    }

    pub(crate) fn at(name: String, location: Result<Location, String>) -> Self {
        Self {
            name,
            location,
            template: None,
            description: None,
            descriptions: BTreeMap::new(),
            limits: Overrides::new(),
            scope: None,
            session: Session::default(),
            max_connections: None,
            stand_in: None,
        }
    }
}
