//! TLS that accepts the certificates which a vendor's own client does.
//!
//! rustls makes the connection. Its own checks are the web's, and refuse much that database servers have: a version 1
//! certificate, one that is its own authority, one with only a common name.

mod libcrypto;
mod names;

use std::sync::{Arc, LazyLock};

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{
    CertificateDer, CertificateRevocationListDer, PrivateKeyDer, ServerName, SubjectPublicKeyInfoDer, UnixTime,
};
use rustls::sign::{CertifiedKey, SingleCertAndKey};
use rustls::{CertificateError, ClientConfig, DigitallySignedStruct, Error, SignatureScheme, version};
use x509_cert::Certificate;
use x509_cert::der::{Decode, Encode};

use crate::engine::Server;
use crate::os;
use libcrypto::Authorities;

/// What `sslrootcert` can be in place of a file.
pub(in crate::engine) const SYSTEM: &str = "system";

/// MD5 and SHA-1, with RSA and with ECDSA.
const BROKEN_SIGNATURES: [&str; 3] = ["1.2.840.113549.1.1.4", "1.2.840.113549.1.1.5", "1.2.840.10045.4.1"];

static OF_THE_SYSTEM: LazyLock<Arc<Authorities>> =
    LazyLock::new(|| Arc::new(Authorities::new(&rustls_native_certs::load_native_certs().certs)));

/// How much of the server's certificate is checked.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::engine) enum Check {
    Nothing,
    Chain,
    ChainAndName,
}

/// Whether TLS is used, from the weakest to the strongest.
#[cfg(any(feature = "postgres", feature = "mysql"))]
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(in crate::engine) enum Mode {
    Disable,
    /// Only if the server insists.
    Allow,
    Prefer,
    Require(Check),
}

/// Whose rules hold, where they differ.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in crate::engine) enum Client {
    Libpq,
    Mysql,
    /// Go's and Java's. They trust any certificate in the file, also an intermediate one, and read no common name.
    Http,
}

/// From `sslrootcert`, `sslcrl`, `sslcert`, `sslkey`, `sslpassword` and `ssl_min_protocol_version`.
pub(in crate::engine) fn config(server: &Server, check: Check, client: Client) -> Result<ClientConfig, String> {
    let provider = Arc::new(crypto::aws_lc_rs::default_provider());
    let authorities = (check > Check::Nothing).then(|| authorities(server, check)).transpose()?;
    let verifier = Verifier { authorities, check, client, algorithms: provider.signature_verification_algorithms };
    // MySQL's drivers list all versions that they may use.
    let listed: Vec<_> = server
        .text("ssl_min_protocol_version")
        .unwrap_or("TLSv1")
        .split(',')
        .map(|name| name.trim().to_lowercase())
        .collect();
    let versions = match () {
        () if listed.iter().any(|name| !name.starts_with("tlsv1")) => {
            return Err("write a version of TLS as TLSv1.2 or TLSv1.3".to_owned());
        }
        () if listed.iter().all(|name| name == "tlsv1.3") => &[&version::TLS13],
        () => rustls::ALL_VERSIONS,
    };
    let builder = ClientConfig::builder_with_provider(provider.clone()).with_protocol_versions(versions);
    let builder =
        builder.map_err(|error| error.to_string())?.dangerous().with_custom_certificate_verifier(Arc::new(verifier));
    Ok(match identity(server, client, &provider)? {
        Some(identity) => builder.with_client_cert_resolver(Arc::new(SingleCertAndKey::from(identity))),
        None => builder.with_no_client_auth(),
    })
}

fn authorities(server: &Server, check: Check) -> Result<Arc<Authorities>, String> {
    if server.text("sslrootcert").is_none_or(|path| path == SYSTEM) {
        if server.text("sslcrl").is_some() {
            return Err("sslcrl needs a file in sslrootcert".to_owned());
        }
        // Anyone can get a public certificate for some name.
        let problem = "checking only the chain needs a file in sslrootcert; give one, or check the name too";
        return if check == Check::ChainAndName { Ok(OF_THE_SYSTEM.clone()) } else { Err(problem.to_owned()) };
    }
    let mut authorities = Authorities::new(&read_all::<CertificateDer<'_>>(server, "sslrootcert")?);
    let mut lists = read_all::<CertificateRevocationListDer<'_>>(server, "sslcrl")?;
    // To libpq, those beside the authorities then count too.
    if !lists.is_empty() {
        lists.extend(read_all(server, "sslrootcert").unwrap_or_default());
    }
    for list in lists {
        authorities.add_revocations(&list).ok_or("the file that sslcrl names is damaged")?;
    }
    Ok(Arc::new(authorities))
}

/// None at all if the parameter is not given.
fn read_all<T: PemObject>(server: &Server, name: &str) -> Result<Vec<T>, String> {
    let Some(pem) = read_pem(server, name)? else { return Ok(Vec::new()) };
    let items = T::pem_slice_iter(&pem).collect::<Result<Vec<T>, _>>().ok().filter(|items| !items.is_empty());
    items.ok_or_else(|| format!("the file that {name} names is not in PEM, or holds something else"))
}

fn read_pem(server: &Server, name: &str) -> Result<Option<Vec<u8>>, String> {
    Ok(server.file(name)?.map(|pem| String::from_utf8_lossy(&pem).replace('\u{feff}', "").into_bytes()))
}

fn identity(server: &Server, client: Client, provider: &CryptoProvider) -> Result<Option<CertifiedKey>, String> {
    let (chain, pem) = match (read_all(server, "sslcert")?, read_pem(server, "sslkey")?) {
        (chain, None) if chain.is_empty() => return Ok(None),
        (chain, Some(pem)) if !chain.is_empty() => (chain, pem),
        _ => return Err("a client certificate needs both sslcert and sslkey".to_owned()),
    };
    let is_private = |(owner, mode): (u32, u32)| mode & if owner == 0 { 0o037 } else { 0o077 } == 0;
    if client == Client::Libpq
        && !server.path_in("sslkey").is_some_and(|path| os::owner_and_mode(&path).is_ok_and(is_private))
    {
        return Err("others can read the file that sslkey names; run chmod 600 on it".to_owned());
    }
    let key = libcrypto::private_key(&pem, server.text("sslpassword").unwrap_or_default());
    let key = key.and_then(|key| provider.key_provider.load_private_key(PrivateKeyDer::Pkcs8(key.into())).ok());
    Ok(Some(CertifiedKey::new(
        chain,
        key.ok_or("the file that sslkey names holds no usable key, or sslpassword does not open it")?,
    )))
}

#[derive(Debug)]
struct Verifier {
    authorities: Option<Arc<Authorities>>,
    check: Check,
    client: Client,
    algorithms: WebPkiSupportedAlgorithms,
}

fn parse(certificate: &CertificateDer<'_>) -> Result<Certificate, Error> {
    Certificate::from_der(certificate).map_err(|_| CertificateError::BadEncoding.into())
}

fn public_key(certificate: &CertificateDer<'_>) -> Result<SubjectPublicKeyInfoDer<'static>, Error> {
    let key = parse(certificate)?.tbs_certificate.subject_public_key_info.to_der();
    key.map(Into::into).map_err(|_| CertificateError::BadEncoding.into())
}

/// Nothing rests on the signature that a root has made for itself.
fn has_broken_signature(Certificate { tbs_certificate: own, signature_algorithm, .. }: Certificate) -> bool {
    own.subject != own.issuer && BROKEN_SIGNATURES.contains(&&*signature_algorithm.oid.to_string())
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        own: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        _ocsp: &[u8],
        _now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        if let Some(authorities) = &self.authorities {
            authorities.verify(own, chain, self.client == Client::Http)?;
            if [own].into_iter().chain(chain).flat_map(parse).any(has_broken_signature) {
                return Err(CertificateError::BadSignature.into());
            }
        }
        if self.check == Check::ChainAndName && !names::is_for(&parse(own)?, name, self.client) {
            return Err(CertificateError::NotValidForName.into());
        }
        Ok(ServerCertVerified::assertion())
    }

    /// Here a scheme does not fix the curve, and so can stand for several algorithms.
    fn verify_tls12_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        let key = public_key(own)?;
        let key = webpki::RawPublicKeyEntity::try_from(&key).map_err(|_| CertificateError::BadEncoding)?;
        let of_scheme = self.algorithms.mapping.iter().filter(|(scheme, _)| *scheme == signed.scheme);
        let mut algorithms = of_scheme.flat_map(|(_, algorithms)| *algorithms);
        match algorithms.any(|algorithm| key.verify_signature(*algorithm, message, signed.signature()).is_ok()) {
            true => Ok(HandshakeSignatureValid::assertion()),
            false => Err(CertificateError::BadSignature.into()),
        }
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        own: &CertificateDer<'_>,
        signed: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature_with_raw_key(message, &public_key(own)?, signed, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
