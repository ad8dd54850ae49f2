//! Where a database is.

use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::Serialize;

#[cfg(feature = "duckdb")]
use super::duckdb::{has_library, is_for_duckdb};
use super::server::{Author, Server};
use crate::dialect::Dialect;
use crate::limits::Key;
use crate::os;

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Location {
    Sqlite(PathBuf),
    Duckdb(Files),
    Server(Server),
    Offline(Dialect),
}

/// A file or a folder that DuckDB reads.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) struct Files {
    pub(crate) path: PathBuf,
    pub(crate) isolation: Isolation,
    /// The names and values of those that say how files are read.
    pub(crate) options: Vec<(String, String)>,
}

/// Where a DuckDB datasource runs its queries.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Isolation {
    /// In a WebAssembly guest, on one core.
    Wasm,
    /// In a worker process, with DuckDB's native library.
    Process,
}

/// A database that sqlcordon itself writes to.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum OwnDatabase {
    Sqlite(PathBuf),
    Postgres(Server),
}

impl OwnDatabase {
    /// `user` names what needs it, for the error.
    pub(crate) fn parse(url: &str, folder: &Path, user: &str) -> Result<Self, String> {
        match Location::parse(url.as_ref(), folder)? {
            Location::Sqlite(path) => Ok(Self::Sqlite(path)),
            // Here a bare path is SQLite's, whatever its ending.
            Location::Duckdb(files) if !url.starts_with("duckdb:") => Ok(Self::Sqlite(files.path)),
            Location::Server(server) if server.dialect == Dialect::Postgres => Ok(Self::Postgres(server)),
            _ => Err(format!("{user} needs a SQLite file or a postgres: URL")),
        }
    }

    pub(crate) fn is_at(&self, location: &Location) -> bool {
        // The file may not exist yet, and some file systems ignore case.
        let resolved = |path: &Path| {
            let path = path.canonicalize().or_else(|_| std::path::absolute(path)).unwrap_or_else(|_| path.to_owned());
            path.to_string_lossy().to_lowercase()
        };
        match (self, location) {
            (Self::Sqlite(own), Location::Sqlite(other)) => resolved(own) == resolved(other),
            (Self::Postgres(own), Location::Server(other)) => {
                (own.addresses(), &own.path) == (other.addresses(), &other.path)
            }
            _ => false,
        }
    }
}

impl fmt::Display for OwnDatabase {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Sqlite(path) => path.display().fmt(f),
            Self::Postgres(server) => server.fmt(f),
        }
    }
}

impl Location {
    /// A relative path starts at `folder`. The error never quotes `url`, which may hold a password.
    pub(crate) fn parse(url: &OsStr, folder: &Path) -> Result<Self, String> {
        Self::parse_for(Author::Operator, url, folder)
    }

    pub(super) fn parse_for(author: Author, url: &OsStr, folder: &Path) -> Result<Self, String> {
        let file = |path: &OsStr| match path.to_string_lossy() {
            text if text.is_empty() => Err("the database's path is empty".to_owned()),
            // A path is shown in errors, and names its datasource.
            text if text.contains("://") || text.to_lowercase().contains("password=") => {
                Err("a file's path cannot hold a URL or a password".to_owned())
            }
            _ => Ok(folder.join(os::expand_home(path.as_ref()))),
        };
        let text = url.to_str().unwrap_or_default();
        let (scheme, rest) = text.strip_prefix("jdbc:").unwrap_or(text).split_once(':').unwrap_or_default();
        let path = rest.strip_prefix("//").unwrap_or(rest);
        match scheme {
            "sqlite" => file(path.as_ref()).map(Self::Sqlite),
            "duckdb" => {
                let (path, options) = split_options(path);
                Files::new(file(path.as_ref())?, options).map(Self::Duckdb)
            }
            _ if let Some(server) = Server::parse(text, folder, author) => server.map(Self::Server),
            _ => {
                let (path, options) =
                    url.to_str().map(split_options).map_or((url, ""), |(path, options)| (path.as_ref(), options));
                match file(path)? {
                    path if is_for_duckdb(&path) => Files::new(path, options).map(Self::Duckdb),
                    _ => file(url).map(Self::Sqlite),
                }
            }
        }
    }

    pub(crate) fn dialect(&self) -> Dialect {
        match self {
            Self::Sqlite(_) => Dialect::Sqlite,
            Self::Duckdb(_) => Dialect::Duckdb,
            Self::Server(Server { dialect, .. }) | Self::Offline(dialect) => *dialect,
        }
    }

    pub(crate) fn isolation(&self) -> Option<Isolation> {
        if let Self::Duckdb(files) = self { Some(files.isolation) } else { None }
    }

    /// The limits that its engine has no means to enforce.
    pub(crate) fn unenforceable(&self) -> &'static [Key] {
        match self {
            Self::Duckdb(Files { isolation: Isolation::Process, .. }) => &[Key::MaxFuel],
            Self::Sqlite(_) | Self::Duckdb(_) | Self::Offline(_) => &[],
            Self::Server(_) => &[Key::MaxFuel, Key::MaxMemory, Key::MaxScratch],
        }
    }

    /// A name for a datasource that was not given one. It reveals no path.
    pub(crate) fn default_name(&self) -> String {
        match self {
            Self::Sqlite(path) | Self::Duckdb(Files { path, .. }) => {
                path.file_stem().map_or("database".into(), OsStr::to_string_lossy).into_owned()
            }
            Self::Server(Server { dialect, path, .. }) => {
                path.last().map_or(dialect.as_str(), String::as_str).to_owned()
            }
            Self::Offline(dialect) => dialect.as_str().to_owned(),
        }
    }
}

impl Files {
    pub(crate) fn in_guest(path: PathBuf) -> Self {
        Self { path, isolation: Isolation::Wasm, options: Vec::new() }
    }

    fn new(path: PathBuf, query: &str) -> Result<Self, String> {
        let (mut isolation, mut options) = (None, Vec::new());
        for (name, value) in url::form_urlencoded::parse(query.as_bytes()) {
            match (&*name, &*value) {
                ("isolation", "wasm") => isolation = Some(Isolation::Wasm),
                ("isolation", "process") => isolation = Some(Isolation::Process),
                ("isolation", _) => return Err("isolation must be wasm or process".to_owned()),
                _ => options.push((name.into_owned(), value.into_owned())),
            }
        }
        Ok(Self { path, isolation: isolation.unwrap_or_else(default_isolation), options })
    }
}

/// A file's name may hold a `?` too.
fn split_options(text: &str) -> (&str, &str) {
    text.rsplit_once('?').filter(|(_, options)| options.contains('=') && !options.contains('/')).unwrap_or((text, ""))
}

/// A user who has installed DuckDB's library gets that.
fn default_isolation() -> Isolation {
    if has_library() { Isolation::Process } else { Isolation::Wasm }
}

#[cfg(not(feature = "duckdb"))]
fn has_library() -> bool {
    false
}

#[cfg(not(feature = "duckdb"))]
fn is_for_duckdb(_path: &Path) -> bool {
    false
}
