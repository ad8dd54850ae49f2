//! Connects to MySQL, with the meaning that each of its clients gives to its parameters.

use std::io;
use std::sync::Arc;

use mysql_async::{Conn, OptsBuilder};
use rustls::pki_types::ServerName;
use tokio_rustls::TlsConnector;

use super::{classify, tunnel};
use crate::call::Fault;
use crate::engine::Server;
use crate::engine::remote::faults;
use crate::engine::remote::reach::{Address, Place, Target, first_that_answers};
use crate::engine::remote::tls::{self, Check, Client, Mode};

/// A larger row is refused before it is buffered.
const LARGEST_ROW: usize = 64 * 1024 * 1024;

pub(super) struct Connector {
    places: Vec<Place>,
    options: OptsBuilder,
    mode: Mode,
    tls: TlsConnector,
    /// Whether the server may ask for the password as it is, which tokens of a cloud's IAM need.
    allows_cleartext: bool,
}

impl Connector {
    pub(super) fn new(server: &Server) -> Result<Self, String> {
        let server = &server.clone().with_lone_certificate_as_authority();
        let (mode, has_authority) = (mode(server)?, server.text("sslrootcert").is_some_and(|file| file != tls::SYSTEM));
        let check = match mode {
            // Anyone can get a public certificate for some name.
            Mode::Require(Check::Chain) if !has_authority => Check::ChainAndName,
            Mode::Require(check) => check,
            _ => Check::Nothing,
        };
        let place = |name: &str, port: Option<u16>| match name {
            _ if name.starts_with('/') => Place::Unix(name.into()),
            _ => Place::Tcp(if name.is_empty() { "localhost" } else { name }.to_owned(), port.unwrap_or(3306)),
        };
        let options = OptsBuilder::default()
            .user(server.text("user"))
            .pass(server.text("password"))
            .db_name(server.database())
            .prefer_socket(false)
            .stmt_cache_size(0)
            .max_allowed_packet(Some(LARGEST_ROW));
        Ok(Self {
            places: match server.path_in("socket") {
                Some(path) => vec![Place::Unix(path)],
                None => server.hosts.iter().map(|host| place(&host.name, host.port)).collect(),
            },
            options,
            mode,
            tls: Arc::new(tls::config(server, check, Client::Mysql)?).into(),
            allows_cleartext: server.is_on("allow_cleartext_passwords")?,
        })
    }

    pub(super) async fn open(&self) -> Result<(Conn, Target), Fault> {
        first_that_answers(&self.places, None, |target| async { Ok((self.open_at(&target).await?, target)) }).await
    }

    pub(super) async fn open_at(&self, target: &Target) -> Result<Conn, Fault> {
        let protected = self.options.clone().enable_cleartext_plugin(self.allows_cleartext);
        let options = match (&target.address, &self.places[target.place]) {
            (Address::Unix(path), _) => protected.socket(path.to_str()),
            (Address::Tcp(address), place) => {
                if let Place::Tcp(name, _) = place
                    && self.mode > Mode::Disable
                {
                    let name = ServerName::try_from(name.clone()).unwrap_or_else(|_| address.ip().into());
                    if let Some(conn) = tunnel::open(target, protected, &self.tls, name).await? {
                        return Ok(conn);
                    }
                }
                if let Mode::Require(_) = self.mode {
                    return Err(faults::broken(&io::Error::other("the server does not support TLS")));
                }
                self.options.clone().ip_or_hostname(address.ip().to_string()).tcp_port(address.port())
            }
        };
        let outcome = target.in_time(Conn::new(options)).await.map_err(|error| faults::broken(&error))?;
        outcome.map_err(|error| classify(error, ""))
    }
}

/// `ssl-mode` decides. Without it, the strongest holds of what the other parameters ask for. A check that is asked
/// for by name is always made.
fn mode(server: &Server) -> Result<Mode, String> {
    let [unchecked, chain, full] = [Check::Nothing, Check::Chain, Check::ChainAndName].map(Mode::Require);
    let modes = [
        ("DISABLED|disable|none", Mode::Disable),
        ("PREFERRED|prefer", Mode::Prefer),
        ("REQUIRED|require|trust", unchecked),
        ("VERIFY_CA", chain),
        ("VERIFY_IDENTITY|verify-full", full),
    ];
    let of_go = [("false", Mode::Disable), ("preferred", Mode::Prefer), ("skip-verify", unchecked), ("true", full)];
    let switch = [
        ("false|0", Mode::Disable),
        ("true|1", if server.is_jdbc { unchecked } else { full }),
        (r#"{"rejectUnauthorized":false}"#, unchecked),
        (r#"{"rejectUnauthorized":true}|{}"#, full),
    ];
    let asked = [
        server.meaning("tls", &of_go)?,
        server.meaning("ssl", &switch)?,
        server.is_on("ssl_disabled")?.then_some(Mode::Disable),
        server.is_on("require_ssl")?.then_some(unchecked),
        server.text("sslcert").and(Some(unchecked)),
        server.text("sslrootcert").and(Some(chain)),
    ];
    let checks = [
        server.meaning("sslaccept", &[("accept_invalid_certs", unchecked), ("strict", full)])?,
        server.is_on("ssl_verify_cert")?.then_some(chain),
        server.is_on("ssl_verify_identity")?.then_some(full),
    ];
    let mode = server.meaning("ssl-mode", &modes)?.or(asked.into_iter().max().flatten());
    Ok(mode.max(checks.into_iter().max().flatten()).unwrap_or(Mode::Prefer))
}
