//! Where a database is.

use std::ffi::OsStr;
use std::fmt;
use std::path::{Path, PathBuf};

use serde::Serialize;
use url::Url;

#[cfg(feature = "duckdb")]
use super::duckdb::{has_library, is_for_duckdb};
use crate::dialect::Dialect;
use crate::limits::Key;
use crate::os;

const SCHEMES: &str = "sqlite:, duckdb:, postgres:, mysql:, clickhouse:, trino:, sqlserver:, snowflake: or bigquery:";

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

/// It prints without its user and password.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Server {
    pub(crate) dialect: Dialect,
    pub(crate) url: Url,
    /// Where the paths in its parameters start.
    pub(crate) folder: PathBuf,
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
                own.to_string() == other.to_string()
                    && own.url.port().unwrap_or(5432) == other.url.port().unwrap_or(5432)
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
        let file = |path: &OsStr| match path.to_string_lossy().to_lowercase() {
            text if text.is_empty() => Err("the database's path is empty".to_owned()),
            // A path is shown in errors, and names its datasource.
            text if ["://", "password=", "pwd="].iter().any(|sign| text.contains(sign)) => Err(format!(
                "this kind of connection string is not read; use a path, or a URL that starts with {SCHEMES}"
            )),
            _ => Ok(folder.join(os::expand_home(path.as_ref()))),
        };
        let bare = || {
            let (path, options) =
                url.to_str().map(split_options).map_or((url, ""), |(path, options)| (path.as_ref(), options));
            match file(path)? {
                path if is_for_duckdb(&path) => Files::new(path, options).map(Self::Duckdb),
                _ => file(url).map(Self::Sqlite),
            }
        };
        let Some((text, (scheme, rest))) = url.to_str().and_then(|text| Some((text, text.split_once(':')?))) else {
            return bare();
        };
        let path = rest.strip_prefix("//").unwrap_or(rest);
        let dialect = match scheme {
            "sqlite" => return file(path.as_ref()).map(Self::Sqlite),
            "duckdb" => {
                let (path, options) = split_options(path);
                return Files::new(file(path.as_ref())?, options).map(Self::Duckdb);
            }
            "postgres" | "postgresql" => Dialect::Postgres,
            "mysql" | "mariadb" => Dialect::Mysql,
            "clickhouse" => Dialect::Clickhouse,
            "trino" => Dialect::Trino,
            "sqlserver" => Dialect::Sqlserver,
            "snowflake" => Dialect::Snowflake,
            "bigquery" => Dialect::Bigquery,
            _ if rest.starts_with("//") && !scheme.contains(['/', '@']) => {
                return Err(format!("no engine reads {scheme}: URLs; use a path, or {SCHEMES}"));
            }
            _ => return bare(),
        };
        // A bare `#`, `/` or `?` ends the password early, and the rest would be taken for a host or a name.
        let is_whole = |url: &Url| {
            url.fragment().is_none()
                && !url.path().contains(['@', ';'])
                && !url.host_str().is_some_and(|host| host.contains(';'))
                && !url.query().is_some_and(|query| query.contains('@'))
        };
        let url = Url::parse(text).ok().filter(is_whole);
        let url = url.ok_or(format!(
            "write the URL as {scheme}://USER:PASSWORD@HOST:PORT/DATABASE, with special characters percent-encoded"
        ))?;
        Ok(Self::Server(Server { dialect, url, folder: folder.to_owned() }))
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
            Self::Server(Server { dialect, url, .. }) => {
                url.path().split('/').rfind(|name| !name.is_empty()).unwrap_or(dialect.as_str()).to_owned()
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

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} at {}{}", self.dialect, self.url.host_str().unwrap_or_default(), self.url.path())
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}

/// Making an engine contacts nothing.
#[test]
fn fuzz_urls() {
    let samples = [
        "mysql://reader:hunter2@127.0.0.1:3306/shop?ssl-mode=required",
        "postgres://reader:hunter2@127.0.0.1/shop?sslmode=disable&application_name=a%20b",
        "sqlserver://reader:hunter2@[::1]:1433/shop?encrypt=strict",
        "clickhouse://reader:hunter2@127.0.0.1/shop",
        "snowflake://reader:hunter2@a-b/shop/public?role=%22r%22&endpoint=http://127.0.0.1:1",
        "bigquery://p/d?max_bytes_billed=1GiB&access_token=t&endpoint=http://127.0.0.1:1",
    ];
    crate::fuzzing::feed_text(&samples, |text| {
        let shown = Location::parse(text.as_ref(), ".".as_ref()).and_then(|location| match location {
            Location::Server(_) => super::at(&location).map(|_| format!("{location:?} {}", location.default_name())),
            _ => Ok(String::new()),
        });
        let is_password = text.split_once(':').is_some_and(|(_, rest)| rest.starts_with("//reader:hunter2"));
        let is_alone = text.to_lowercase().matches("hunter").count() == 1;
        assert!(!(is_password && is_alone && format!("{shown:?}").contains("hunter2")), "{text}: {shown:?}");
    });
}
