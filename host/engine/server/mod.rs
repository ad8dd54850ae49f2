//! A database on a server, from a connection string in any of the usual forms.
//!
//! No error quotes a value, or a name that is unlike any parameter's, since either could be a misplaced secret.

mod environment;
mod forms;
mod parameters;
#[cfg(test)]
mod tests;

use std::collections::BTreeMap;
use std::fmt;
use std::net::Ipv6Addr;
use std::path::{Path, PathBuf};

use sha2::{Digest, Sha256};
use url::Url;

use crate::dialect::Dialect;
use crate::os::expand_home;
use crate::secure_url::SecureUrl;
pub(in crate::engine) use environment::password_from_file;
use forms::Form;

/// It prints without its user and password.
#[derive(Clone, PartialEq, Eq)]
pub(crate) struct Server {
    pub(crate) dialect: Dialect,
    /// In the order in which they are tried. There is at least one.
    pub(in crate::engine) hosts: Vec<Host>,
    /// The database, and on some engines a schema.
    pub(in crate::engine) path: Vec<String>,
    /// By their first names in `parameters.toml`. The user and the password are among them.
    parameters: BTreeMap<&'static str, String>,
    /// Where the paths in its parameters start.
    folder: PathBuf,
    /// Some parameters mean something else to a JDBC driver.
    pub(in crate::engine) is_jdbc: bool,
    pub(in crate::engine) author: Author,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(in crate::engine) struct Host {
    /// A name, an address, or the path of a socket or of its folder. It is empty for the engine's default.
    pub(in crate::engine) name: String,
    pub(in crate::engine) port: Option<u16>,
}

/// Who chose the server and the account.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Author {
    Operator,
    /// Through its attributes. Nothing is then taken from the environment or the home folder.
    Caller,
}

impl Server {
    /// None if `text` is not a connection string, and so may be a path.
    pub(super) fn parse(text: &str, folder: &Path, author: Author) -> Option<Result<Self, String>> {
        Some(forms::read(text, folder)?.and_then(|form| Self::new(form, folder, author)))
    }

    fn new(Form { dialect, mut path, pairs, is_jdbc }: Form, folder: &Path, author: Author) -> Result<Self, String> {
        let mut given = parameters::read(dialect, pairs)?;
        // The database's name, for one, is shown and audited.
        let others = given.iter().filter(|(name, _)| !name.ends_with("password")).map(|(_, value)| value).chain(&path);
        if others
            .map(|value| value.to_lowercase().replace(' ', ""))
            .any(|value| value.contains("password=") || value.contains("pwd="))
        {
            return Err("the password has become part of another value; check the separator before it".to_owned());
        }
        if let Some(database) = given.remove("database") {
            match path.first_mut() {
                // In Microsoft's own URLs the path is the instance.
                Some(first) if dialect == Dialect::Sqlserver => {
                    _ = given.insert("instance", std::mem::replace(first, database))
                }
                Some(first) => *first = database,
                None => path.push(database),
            }
        }
        if author == Author::Operator {
            environment::fill(dialect, &mut given)?;
        }
        path.extend(given.remove("database").filter(|_| path.is_empty()));
        let hosts = hosts(given.remove("host").unwrap_or_default(), given.remove("port").unwrap_or_default())?;
        Ok(Self { dialect, hosts, path, parameters: given, folder: folder.to_owned(), is_jdbc, author })
    }

    /// Whether both lead to the same servers, as the same account and with the same parameters.
    pub(super) fn differs_only_in_path(&self, other: &Self) -> bool {
        (&self.hosts, &self.parameters) == (&other.hosts, &other.parameters)
    }

    /// Whether no parameter is a longer list than in `other`, as `options` would be with one more setting.
    pub(super) fn has_lists_like(&self, other: &Self) -> bool {
        let separators =
            |text: Option<&str>| text.unwrap_or_default().matches(|c: char| c.is_whitespace() || c == ',').count();
        ["options", "schema", "hostaddr"].iter().all(|name| separators(self.text(name)) == separators(other.text(name)))
    }

    /// The port that its engine listens on by default, unless that speaks HTTP.
    pub(in crate::engine) fn default_port(&self) -> Option<u16> {
        match self.dialect {
            Dialect::Postgres => Some(5432),
            Dialect::Mysql => Some(3306),
            Dialect::Sqlserver => Some(1433),
            _ => None,
        }
    }

    /// Equal for all datasources on the same servers.
    pub(in crate::engine) fn addresses(&self) -> String {
        let address = |host: &Host| format!("{}:{:?}", host.name, host.port.or(self.default_port()));
        self.hosts.iter().map(address).chain(self.text("socket").map(str::to_owned)).collect::<Vec<_>>().join(",")
    }

    /// Equal for strings under which a table's bare name means the same table. It holds no secret.
    pub(crate) fn id(&self) -> String {
        let search_path = ["user", "schema", "options"].map(|name| self.text(name));
        let digest = Sha256::digest(format!("{} {search_path:?}", self.addresses()));
        format!("{self} #{}", hex::encode(&digest[..8]))
    }

    pub(in crate::engine) fn database(&self) -> Option<&str> {
        self.path.first().map(String::as_str)
    }

    /// For an engine that has neither a default host nor a second one.
    pub(in crate::engine) fn only_host(&self) -> Result<&Host, String> {
        match &*self.hosts {
            [only] if !only.name.is_empty() => Ok(only),
            _ => Err(format!("{} needs exactly one host", self.dialect)),
        }
    }

    pub(in crate::engine) fn text(&self, name: &str) -> Option<&str> {
        self.parameters.get(name).map(String::as_str)
    }

    /// The same, with another value for one parameter.
    pub(in crate::engine) fn with(mut self, name: &'static str, value: Option<String>) -> Self {
        self.parameters.remove(name);
        self.parameters.extend(value.map(|value| (name, value)));
        self
    }

    /// To Prisma, `sslcert` is the authority. To all others it is the client's, and comes with a key.
    pub(in crate::engine) fn with_lone_certificate_as_authority(self) -> Self {
        let is_alone = self.text("sslkey").is_none() && self.text("sslrootcert").is_none();
        match self.text("sslcert").filter(|_| is_alone).map(str::to_owned) {
            Some(file) => self.with("sslrootcert", Some(file)).with("sslcert", None),
            None => self,
        }
    }

    /// Which of `values` the parameter has. Case, `_` and `-` do not matter.
    pub(in crate::engine) fn choice(
        &self,
        name: &str,
        values: &[&'static str],
    ) -> Result<Option<&'static str>, String> {
        let among = |given: &str| values.iter().copied().find(|value| parameters::is_same(value, given));
        self.text(name)
            .map(|given| among(given).ok_or_else(|| format!("{name} must be one of {}", values.join(", "))))
            .transpose()
    }

    /// Like [`Self::choice`]. Each meaning has its spellings, split by `|`.
    pub(in crate::engine) fn meaning<T: Copy>(
        &self,
        name: &str,
        meanings: &[(&'static str, T)],
    ) -> Result<Option<T>, String> {
        let words: Vec<&str> = meanings.iter().flat_map(|(words, _)| words.split('|')).collect();
        let meaning_of = |word| meanings.iter().find(|(words, _)| words.split('|').any(|listed| listed == word));
        Ok(self.choice(name, &words)?.and_then(meaning_of).map(|(_, meaning)| *meaning))
    }

    /// None if it is not given.
    pub(in crate::engine) fn flag(&self, name: &str) -> Result<Option<bool>, String> {
        self.meaning(name, &[("true|yes|on|1", true), ("false|no|off|0", false)])
            .map_err(|_| format!("{name} must be true or false"))
    }

    pub(in crate::engine) fn is_on(&self, name: &str) -> Result<bool, String> {
        Ok(self.flag(name)? == Some(true))
    }

    /// A relative one starts at the config file's folder.
    pub(in crate::engine) fn path_in(&self, name: &str) -> Option<PathBuf> {
        self.text(name).map(|path| self.folder.join(expand_home(path.as_ref())))
    }

    pub(in crate::engine) fn file(&self, name: &str) -> Result<Option<Vec<u8>>, String> {
        let read =
            |path| std::fs::read(path).map_err(|error| format!("cannot read the file that {name} names: {error}"));
        self.path_in(name).map(read).transpose()
    }

    /// What stands in for a service's public address.
    pub(in crate::engine) fn endpoint(&self) -> Result<Option<Url>, String> {
        let parse = |text: &str| SecureUrl::try_from(text.to_owned()).map_err(|problem| format!("endpoint: {problem}"));
        Ok(self.text("endpoint").map(parse).transpose()?.map(|endpoint| endpoint.url))
    }
}

impl Host {
    /// From `host\instance,port`. It comes with its instance.
    pub(in crate::engine) fn of_sqlserver(text: &str) -> Result<(Self, Option<String>), String> {
        let [name, port, instance] = forms::sqlserver_address(text).map(|(_, value)| value);
        Ok((hosts(name, port)?.swap_remove(0), Some(instance).filter(|instance| !instance.is_empty())))
    }

    /// `ports` are the defaults without and with TLS.
    pub(in crate::engine) fn http_base(&self, is_secure: bool, ports: [u16; 2]) -> Result<Url, String> {
        let name = if self.name.contains(':') { format!("[{}]", self.name) } else { self.name.clone() };
        let (scheme, port) =
            (if is_secure { "https" } else { "http" }, self.port.unwrap_or(ports[usize::from(is_secure)]));
        let url =
            Url::parse(&format!("{scheme}://{name}:{port}/")).ok().filter(|_| !name.is_empty() && !name.contains('/'));
        url.ok_or_else(|| "the host is missing, or is no name or address".to_owned())
    }
}

/// Both are lists with commas. One port serves all hosts, and a host can have its own after a colon.
fn hosts(names: String, ports: String) -> Result<Vec<Host>, String> {
    let (names, ports): (Vec<&str>, Vec<&str>) = (names.split(',').collect(), ports.split(',').collect());
    if ports.len() > 1 && ports.len() != names.len() {
        return Err("give one port, or one for each host".to_owned());
    }
    let host = |(written, port): (&&str, &&str)| {
        let (name, own_port) = forms::split_port(written.trim());
        let is_address = name.split('%').next().is_some_and(|address| address.parse::<Ipv6Addr>().is_ok());
        let is_name =
            is_address || name.starts_with('/') || name.chars().all(|c| c.is_alphanumeric() || "-_.".contains(c));
        let port = Some(own_port.unwrap_or(port.trim())).filter(|port| !port.is_empty()).map(str::parse).transpose();
        match port {
            Ok(port) if is_name => Ok(Host { name: name.to_owned(), port }),
            _ => Err("a host or a port is unusable; in a URL, percent-encode the special characters of the password"
                .to_owned()),
        }
    };
    names.iter().zip(ports.iter().cycle()).map(host).collect()
}

impl fmt::Display for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let names: Vec<&str> = self.hosts.iter().map(|host| &*host.name).collect();
        write!(f, "{} at {}/{}", self.dialect, names.join(","), self.path.join("/"))
    }
}

impl fmt::Debug for Server {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
