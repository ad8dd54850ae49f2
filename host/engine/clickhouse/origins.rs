//! Where ClickHouse's HTTP interface is, from the parameters of its Go, Python and Java clients.

use crate::engine::Server;
use crate::engine::remote::http::{self, Credentials, Origin};
use crate::engine::remote::tls::Check;
use crate::engine::server::Host;

/// Without and with TLS.
const HTTP_PORTS: [u16; 2] = [8123, 8443];
/// A string for another client can name these, and then means the same server.
const NATIVE_PORTS: [u16; 2] = [9000, 9440];

/// One for each host.
pub(super) fn of(server: &Server) -> Result<Vec<Origin>, String> {
    let is_lax = server.is_on("skip_verify")? || server.flag("verify")? == Some(false);
    let mode = server.meaning("sslmode", &[("strict", Check::ChainAndName), ("none", Check::Nothing)])?;
    let check = if is_lax { Check::Nothing } else { mode.unwrap_or(Check::ChainAndName) };
    let asks_for_tls = server.flag("secure")?.or(server.meaning("protocol", &[("http", false), ("https", true)])?);
    let origin = |host: &Host| {
        let is_secure = asks_for_tls.unwrap_or(host.port == Some(NATIVE_PORTS[1]));
        let host = Host { port: host.port.filter(|port| !NATIVE_PORTS.contains(port)), ..host.clone() };
        let (base, user) =
            (host.http_base(is_secure, HTTP_PORTS)?, server.text("user").unwrap_or("default").to_owned());
        let credentials = Credentials::Basic { user, password: server.text("password").map(str::to_owned) };
        Origin::new(base.clone(), http::tls_for(server, &base, check)?, Default::default(), credentials)
    };
    server.hosts.iter().map(origin).collect()
}
