//! Connects to SQL Server, with the meaning that Microsoft's drivers give to the parameters.

use tiberius::error::Error;
use tiberius::{AuthMethod, Client, Config, EncryptionLevel, SqlBrowser};
use tokio::net::TcpStream;
use tokio_util::compat::TokioAsyncWriteCompatExt;

use super::{Connection, classify};
use crate::call::Fault;
use crate::engine::Server;
use crate::engine::remote::reach::{Address, Place, Socket, Target, first_that_answers};
use crate::engine::remote::{Metered, faults};
use crate::engine::server::Host;

const BROWSER_PORT: u16 = 1434;

pub(super) struct Connector {
    places: Vec<Place>,
    /// For each place, the instance whose port SQL Browser is to be asked for.
    instances: Vec<Option<String>>,
    config: Config,
    /// Whether the login may go without TLS, if the server has none.
    tls_is_optional: bool,
    is_verified: bool,
}

impl Connector {
    pub(super) fn new(server: &Server) -> Result<Self, String> {
        let mut config = Config::new();
        config.application_name("sqlcordon");
        // The driver's own timeout sends no attention, and leaves the connection unable to.
        config.command_timeout(None);
        config.handshake_timeout(None);
        config.lossy_utf16_decoding(true);
        let levels = [
            ("true|yes|mandatory", EncryptionLevel::Required),
            ("strict", EncryptionLevel::Strict),
            ("false|no|optional", EncryptionLevel::Off),
            ("disable", EncryptionLevel::NotSupported),
        ];
        let level = server.meaning("encrypt", &levels)?.unwrap_or(EncryptionLevel::Required);
        config.encryption(level);
        let (trusts_any, authority) = (server.is_on("trustServerCertificate")?, server.file("sslrootcert")?);
        let tls_is_optional = level == EncryptionLevel::Off && authority.is_none();
        match authority {
            Some(_) if trusts_any => return Err("give either trustServerCertificate or sslrootcert".to_owned()),
            Some(pem) => config.trust_cert_ca_bundle(pem),
            None if trusts_any || tls_is_optional => config.trust_cert(),
            None => {}
        }
        server.text("hostNameInCertificate").into_iter().for_each(|name| config.hostname_in_certificate(name));
        server.database().into_iter().for_each(|name| config.database(name));
        config.readonly(server.choice("application_intent", &["ReadOnly", "ReadWrite"])? == Some("ReadOnly"));
        let user = server.text("user").ok_or("the string names no user")?;
        config.authentication(AuthMethod::sql_server(user, server.text("password").unwrap_or_default()));

        let first = (server.only_host()?.clone(), server.text("instance").map(str::to_owned));
        let partner = server.text("failover_partner").map(Host::of_sqlserver).transpose()?;
        let place = |(Host { name, port }, instance): (Host, Option<String>)| {
            let instance = instance.filter(|_| port.is_none());
            (Place::Tcp(name, port.unwrap_or(if instance.is_some() { BROWSER_PORT } else { 1433 })), instance)
        };
        let (places, instances) = [first].into_iter().chain(partner).map(place).unzip();
        let is_verified = !trusts_any && matches!(level, EncryptionLevel::Required | EncryptionLevel::Strict);
        Ok(Self { places, instances, config, tls_is_optional, is_verified })
    }

    pub(super) async fn open(&self) -> Result<Connection, Fault> {
        match self.log_in_at_any(&self.places, &self.instances).await? {
            // Only a server that has proven its name may send the password on, and only once.
            Err(Error::Routing { host, port }) if self.is_verified => {
                let host = host.split('\\').next().unwrap_or_default().to_owned();
                self.log_in_at_any(&[Place::Tcp(host, port)], &[None]).await?
            }
            outcome => outcome,
        }
        .map_err(|redirect| classify(redirect, ""))
    }

    /// The inner error is a redirect.
    async fn log_in_at_any(
        &self,
        places: &[Place],
        instances: &[Option<String>],
    ) -> Result<Result<Connection, Error>, Fault> {
        let log_in_at = |target: Target| async move {
            let (mut config, instance) = (self.config.clone(), instances[target.place].as_deref());
            if let Place::Tcp(name, _) = &places[target.place] {
                config.host(name);
            }
            let mut outcome = log_in(config.clone(), connect(&target, instance).await?).await;
            if self.tls_is_optional && !matches!(outcome, Ok(_) | Err(Error::Server(_) | Error::Routing { .. })) {
                config.encryption(EncryptionLevel::NotSupported);
                outcome = log_in(config, connect(&target, instance).await?).await;
            }
            match outcome {
                Ok(_) | Err(Error::Routing { .. }) => Ok(outcome),
                Err(error) => Err(classify(error, "")),
            }
        };
        first_that_answers(places, None, log_in_at).await
    }
}

async fn connect(target: &Target, instance: Option<&str>) -> Result<Box<dyn Socket>, Fault> {
    let (Address::Tcp(browser), Some(instance)) = (&target.address, instance) else {
        return target.connect().await.map_err(|error| faults::broken(&error));
    };
    let mut question = Config::new();
    question.host(if browser.is_ipv6() { format!("[{}]", browser.ip()) } else { browser.ip().to_string() });
    question.instance_name(instance);
    Ok(Box::new(TcpStream::connect_named(&question).await.map_err(|error| faults::broken(&error))?))
}

async fn log_in(config: Config, socket: Box<dyn Socket>) -> Result<Connection, Error> {
    let stream = Metered::new(socket);
    let meter = stream.meter.clone();
    // The driver's future is too large to be moved about on the stack.
    Ok(Connection { client: Box::pin(Client::connect(config, stream.compat_write())).await?, meter })
}
