//! What libpq's parameters mean, and those that JDBC, Prisma and node-postgres add.

use std::path::PathBuf;
use std::time::Duration;

use tokio_postgres::Config;
use tokio_postgres::config::{ChannelBinding, SslNegotiation};
use tokio_postgres_rustls::MakeRustlsConnect;

use crate::engine::Server;
use crate::engine::remote::reach::Place;
use crate::engine::remote::tls::{self, Check, Client, Mode, SYSTEM};
use crate::engine::server::{Author, password_from_file};
use crate::os::expand_home;

/// Where the usual builds of libpq look if no host is given.
const SOCKET_FOLDERS: [&str; 2] = ["/var/run/postgresql", "/tmp"];
const DEFAULT_FILES: [(&str, &str); 4] =
    [("sslrootcert", "root.crt"), ("sslcrl", "root.crl"), ("sslcert", "postgresql.crt"), ("sslkey", "postgresql.key")];
const MUST_STAY_ON: [&str; 3] =
    ["default_transaction_read_only", "transaction_read_only", "standard_conforming_strings"];

/// A host and its port.
type Name = (String, u16);

pub(super) struct Options {
    pub(super) places: Vec<Place>,
    /// For each place, the name that TLS and the password file go by.
    pub(super) names: Vec<Name>,
    pub(super) patience: Option<Duration>,
    pub(super) role: Option<Role>,
    pub(super) mode: Mode,
    /// Whether a certificate that fails its check ends the attempt, also where TLS is optional.
    pub(super) verifies: bool,
    pub(super) tls: MakeRustlsConnect,
    /// For SQL, in quotes.
    pub(super) search_path: Option<String>,
    config: Config,
    password_file: Option<PathBuf>,
}

/// Which of several servers is wanted.
#[derive(Clone, Copy)]
pub(super) struct Role {
    /// It gives one value.
    pub(super) question: &'static str,
    pub(super) answer: &'static str,
    /// Otherwise any server will do, if none has the role.
    pub(super) is_needed: bool,
}

impl Options {
    pub(super) fn new(server: &Server) -> Result<Self, String> {
        let mode = mode(server)?;
        let server = &with_default_files(server.clone(), mode).with_lone_certificate_as_authority();
        let check = match mode {
            Mode::Require(check) if check > Check::Nothing => check,
            _ if server.text("sslrootcert") == Some(SYSTEM) => {
                return Err(
                    "sslrootcert=system needs sslmode=verify-full, since a weaker mode would trust anyone".to_owned()
                );
            }
            _ if server.text("sslrootcert").is_some() && server.text("sslmode") != Some("no-verify") => Check::Chain,
            _ => Check::Nothing,
        };
        let mut tls = tls::config(server, check, Client::Libpq)?;
        tls.enable_sni = server.flag("sslsni")? != Some(false);
        tls.alpn_protocols = vec![b"postgresql".to_vec()];

        let seconds = server.text("connect_timeout").map(str::parse::<i64>).transpose();
        let seconds = seconds.map_err(|_| "connect_timeout must be a whole number of seconds")?;
        let in_home = (server.author == Author::Operator).then(|| expand_home("~/.pgpass".as_ref()));
        let (places, names) = places(server)?.into_iter().unzip();
        Ok(Self {
            places,
            names,
            patience: seconds.filter(|seconds| *seconds > 0).map(|seconds| Duration::from_secs(seconds.unsigned_abs())),
            role: role(server)?,
            mode,
            verifies: check > Check::Nothing,
            tls: MakeRustlsConnect::new(tls),
            search_path: server.text("schema").map(|list| search_path(server, list)),
            config: config(server, mode)?,
            password_file: server.path_in("passfile").or(in_home).filter(|_| server.text("password").is_none()),
        })
    }

    /// For a connection whose statements have no transaction around them.
    pub(super) fn set_search_path_at_login(&mut self) {
        if let Some(path) = &self.search_path {
            let path = path.replace('\\', "\\\\").replace(' ', "\\ ");
            self.config.options(format!("{} -c search_path={path}", self.config.get_options().unwrap_or_default()));
        }
    }

    /// The password file is read each time, so that a new password needs no restart.
    pub(super) fn config_for(&self, place: usize) -> Config {
        let (mut config, (name, port)) = (self.config.clone(), &self.names[place]);
        let user = self.config.get_user().unwrap_or_default();
        let wanted = [name, &*port.to_string(), self.config.get_dbname().unwrap_or(user), user];
        if let Some(password) = self.password_file.as_ref().and_then(|file| password_from_file(file, wanted)) {
            config.password(password);
        }
        config
    }
}

fn default_file(name: &str) -> Option<String> {
    Some(expand_home("~/.postgresql".as_ref()).join(name)).filter(|path| path.exists())?.to_str().map(str::to_owned)
}

fn with_default_files(server: Server, mode: Mode) -> Server {
    if server.author != Author::Operator || !matches!(mode, Mode::Require(_)) {
        return server;
    }
    DEFAULT_FILES.into_iter().fold(server, |server, (parameter, file)| {
        let is_wanted = server.text(parameter).is_none() && (parameter != "sslkey" || server.text("sslcert").is_some());
        if is_wanted { server.with(parameter, default_file(file)) } else { server }
    })
}

fn mode(server: &Server) -> Result<Mode, String> {
    let (unchecked, full) = (Mode::Require(Check::Nothing), Mode::Require(Check::ChainAndName));
    let modes = [
        ("disable", Mode::Disable),
        ("allow", Mode::Allow),
        ("prefer", Mode::Prefer),
        ("require|no-verify", unchecked),
        ("verify-ca", Mode::Require(Check::Chain)),
        ("verify-full", full),
    ];
    let switch = [("true|1", if server.is_jdbc { full } else { unchecked }), ("false|0", Mode::Disable)];
    let given = server.meaning("sslmode", &modes)?.or(server.meaning("ssl", &[&switch[..], &modes].concat())?);
    let is_strict = server.choice("sslaccept", &["strict", "accept_invalid_certs"])? == Some("strict");
    Ok(match given {
        Some(Mode::Disable) => Mode::Disable,
        _ if is_strict => full,
        None if server.text("sslrootcert") == Some(SYSTEM) => full,
        given => given.unwrap_or(Mode::Prefer),
    })
}

fn config(server: &Server, mode: Mode) -> Result<Config, String> {
    let mut config = Config::new();
    let login = || whoami::username().ok().filter(|_| server.author == Author::Operator);
    config.user(server.text("user").map(str::to_owned).or_else(login).ok_or("the string names no user")?);
    config.application_name(server.text("application_name").unwrap_or("sqlcordon"));
    server.text("password").into_iter().for_each(|password| _ = config.password(password));
    server.database().into_iter().for_each(|name| _ = config.dbname(name));
    if let Some(options) = server.text("options") {
        config.options(check_options(options)?);
    }
    let bindings = [
        ("disable", ChannelBinding::Disable),
        ("prefer", ChannelBinding::Prefer),
        ("require", ChannelBinding::Require),
    ];
    config.channel_binding(server.meaning("channel_binding", &bindings)?.unwrap_or(ChannelBinding::Prefer));
    if server.choice("sslnegotiation", &["postgres", "direct"])? == Some("direct") {
        if !matches!(mode, Mode::Require(_)) {
            return Err("sslnegotiation=direct needs sslmode=require, or a stronger one".to_owned());
        }
        config.ssl_negotiation(SslNegotiation::Direct);
    }
    Ok(config)
}

/// Each call sets these anew, so whoever switches one off would be misled.
fn check_options(options: &str) -> Result<&str, String> {
    for (name, value) in options.to_lowercase().split_whitespace().filter_map(|word| word.split_once('=')) {
        let name = name.trim_start_matches("-c").trim_start_matches('-').replace('-', "_");
        let is_off = MUST_STAY_ON.contains(&&*name) && !["on", "true", "yes", "1"].contains(&value);
        if is_off || (name == "statement_timeout" && value == "0") {
            return Err(format!(
                "remove {name} from options: every call is read-only, has a timeout, and is read as it was checked"
            ));
        }
    }
    Ok(options)
}

fn places(server: &Server) -> Result<Vec<(Place, Name)>, String> {
    let addresses: Vec<&str> = server.text("hostaddr").unwrap_or_default().split(',').map(str::trim).collect();
    if server.text("hostaddr").is_some() && server.hosts.len() > 1 && addresses.len() != server.hosts.len() {
        return Err("give one hostaddr for each host".to_owned());
    }
    let (count, mut places) = (server.hosts.len().max(addresses.len()), Vec::new());
    for (host, &address) in server.hosts.iter().cycle().zip(addresses.iter().cycle()).take(count) {
        let (name, port) = (if host.name.is_empty() { address } else { &host.name }, host.port.unwrap_or(5432));
        let socket = |folder: &str| {
            let name = if SOCKET_FOLDERS.contains(&folder) { "localhost" } else { folder };
            (Place::Unix(format!("{folder}/.s.PGSQL.{port}").into()), (name.to_owned(), port))
        };
        let tcp = |address: &str| (Place::Tcp(address.to_owned(), port), (name.to_owned(), port));
        match name {
            _ if !address.is_empty() => places.push(tcp(address)),
            "" => places.extend(SOCKET_FOLDERS.map(socket)),
            _ if name.starts_with('/') => places.push(socket(name)),
            _ => places.push(tcp(name)),
        }
    }
    Ok(places)
}

fn role(server: &Server) -> Result<Option<Role>, String> {
    let (is_read_only, is_standby) = ("SHOW transaction_read_only", "SELECT pg_catalog.pg_is_in_recovery()");
    let role = |question, answer, is_needed| Some(Role { question, answer, is_needed });
    let roles = [
        ("any", None),
        ("read-write", role(is_read_only, "off", true)),
        ("read-only", role(is_read_only, "on", true)),
        ("primary|master", role(is_standby, "f", true)),
        ("standby|secondary", role(is_standby, "t", true)),
        ("prefer-standby|preferSecondary", role(is_standby, "t", false)),
        ("preferPrimary", role(is_standby, "f", false)),
    ];
    Ok(server.meaning("target_session_attrs", &roles)?.flatten())
}

/// JDBC reads the names as SQL would, and the others take them as they are.
fn search_path(server: &Server, list: &str) -> String {
    let quoted = list.split(',').map(str::trim).map(|name| {
        match name.strip_prefix('"').and_then(|name| name.strip_suffix('"')) {
            None if server.is_jdbc => server.dialect.quote(&name.to_lowercase()),
            inner => server.dialect.quote(inner.unwrap_or(name)),
        }
    });
    quoted.collect::<Vec<_>>().join(", ")
}
