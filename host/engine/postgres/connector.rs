//! Connects to PostgreSQL, with libpq's meaning of `sslmode`.

use std::net::SocketAddr;
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme, client};
use tokio::io::{self, AsyncWriteExt, DuplexStream};
use tokio::net::TcpStream;
use tokio_postgres::config::{ChannelBinding, SslMode};
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::{Client, Config, Error};
use tokio_postgres_rustls::MakeRustlsConnect;
use tokio_util::task::AbortOnDropHandle;

use crate::callback::BoxError;
use crate::engine::Server;
use crate::engine::remote::{Meter, Metered, UrlParts};

pub(super) struct Connector {
    host: String,
    port: u16,
    config: Config,
    tls: MakeRustlsConnect,
}

/// Dropping it closes the socket.
pub(super) struct Connection {
    pub(super) client: Client,
    pub(super) meter: Meter,
    /// A name can stand for several servers, and a cancel must reach this one.
    address: SocketAddr,
    _socket: AbortOnDropHandle<Result<(), Error>>,
}

impl Connector {
    pub(super) fn new(server: &Server) -> Result<Self, String> {
        let parts = UrlParts::of(server, &["sslmode", "sslrootcert", "channel_binding", "application_name"])?;
        let trusts_system = parts.text("sslrootcert") == Some("system");
        let mode = parts
            .choice("sslmode", &["disable", "prefer", "require", "verify-ca", "verify-full"])?
            .unwrap_or(if trusts_system { "verify-full" } else { "prefer" });
        let mut config = Config::new();
        config.application_name(parts.text("application_name").unwrap_or("sqlcordon"));
        config.channel_binding(match parts.choice("channel_binding", &["disable", "prefer", "require"])? {
            Some("disable") => ChannelBinding::Disable,
            Some("require") => ChannelBinding::Require,
            _ => ChannelBinding::Prefer,
        });
        config.ssl_mode(match mode {
            "disable" => SslMode::Disable,
            "prefer" => SslMode::Prefer,
            _ => SslMode::Require,
        });
        parts.user.iter().for_each(|user| _ = config.user(user));
        parts.password.iter().for_each(|password| _ = config.password(password));
        parts.path.iter().take(1).for_each(|name| _ = config.dbname(name));

        let certificates = match if trusts_system { None } else { parts.file("sslrootcert")? } {
            Some(pem) => Some(
                CertificateDer::pem_slice_iter(&pem)
                    .collect::<Result<_, _>>()
                    .map_err(|_| "sslrootcert is not a PEM file")?,
            ),
            // Anyone can get a public certificate for some name.
            None if mode == "verify-ca" => return Err("sslmode=verify-ca needs a file in sslrootcert".to_owned()),
            None => (mode == "verify-full").then(|| rustls_native_certs::load_native_certs().certs),
        };
        let roots = certificates.map(|certificates| {
            let mut roots = RootCertStore::empty();
            roots.add_parsable_certificates(certificates);
            roots
        });
        let provider = Arc::new(crypto::aws_lc_rs::default_provider());
        let verifier = Verifier { roots, checks_name: mode == "verify-full", provider: provider.clone() };
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()
            .map_err(|error| error.to_string())?;
        let tls = builder.dangerous().with_custom_certificate_verifier(Arc::new(verifier)).with_no_client_auth();
        Ok(Self { host: parts.host, port: parts.port.unwrap_or(5432), config, tls: MakeRustlsConnect::new(tls) })
    }

    pub(super) async fn open(&self) -> Result<Connection, BoxError> {
        let stream = Metered::connect((&*self.host, self.port)).await?;
        let (meter, address) = (stream.meter.clone(), stream.socket.peer_addr()?);
        let tls = MakeTlsConnect::<Metered>::make_tls_connect(&mut self.tls.clone(), &self.host)?;
        let (client, socket) = self.config.connect_raw(stream, tls).await?;
        Ok(Connection { client, meter, address, _socket: AbortOnDropHandle::new(tokio::spawn(socket)) })
    }

    /// The request has a connection of its own, and gets no answer. As with libpq, the server hangs up first: PgBouncer
    /// cannot pass on a request whose sender has left. The driver would leave at once, so it is given a pipe.
    pub(super) async fn request_cancel(&self, Connection { client, address, .. }: &Connection) -> Result<(), BoxError> {
        let tls = MakeTlsConnect::<DuplexStream>::make_tls_connect(&mut self.tls.clone(), &self.host)?;
        let mut socket = TcpStream::connect(address).await?;
        let (mut from_server, mut to_server) = socket.split();
        let (drivers_end, our_end) = io::duplex(1 << 16);
        let (mut from_driver, mut to_driver) = io::split(our_end);
        let token = client.cancel_token();
        let (written, sent, ()) =
            tokio::join!(token.cancel_query_raw(drivers_end, tls), io::copy(&mut from_driver, &mut to_server), async {
                // However the server hangs up, it is done with the request.
                let _ = io::copy(&mut from_server, &mut to_driver).await;
                let _ = to_driver.shutdown().await;
            },);
        written?;
        sent?;
        Ok(())
    }
}

/// Checks as much as `sslmode` asks for: nothing, the chain, or the chain and the name.
#[derive(Debug)]
struct Verifier {
    roots: Option<RootCertStore>,
    checks_name: bool,
    provider: Arc<CryptoProvider>,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(roots) = &self.roots {
            let own = ParsedCertificate::try_from(own)?;
            client::verify_server_cert_signed_by_trust_anchor(
                &own,
                roots,
                chain,
                now,
                self.provider.signature_verification_algorithms.all,
            )?;
            if self.checks_name {
                client::verify_server_name(&own, name)?;
            }
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls12_signature(message, own, signed, &self.provider.signature_verification_algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        crypto::verify_tls13_signature(message, own, signed, &self.provider.signature_verification_algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.provider.signature_verification_algorithms.supported_schemes()
    }
}
