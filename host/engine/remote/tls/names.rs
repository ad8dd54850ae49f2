//! Whether a certificate is for a host.

use std::net::IpAddr;

use rustls::pki_types::ServerName;
use x509_cert::Certificate;
use x509_cert::der::oid::db::rfc4519::COMMON_NAME;
use x509_cert::ext::pkix::SubjectAltName;
use x509_cert::ext::pkix::name::GeneralName;

use super::Client;

/// The common name counts only if there is no alternative name of the host's kind.
pub(super) fn is_for(
    Certificate { tbs_certificate: own, .. }: &Certificate,
    host: &ServerName<'_>,
    client: Client,
) -> bool {
    let Ok(alternatives) = own.get::<SubjectAltName>() else { return false };
    let (mut names, mut addresses) = (Vec::new(), Vec::new());
    for alternative in alternatives.into_iter().flat_map(|(_, list)| list.0) {
        match alternative {
            GeneralName::DnsName(name) => names.push(name.as_bytes().to_vec()),
            GeneralName::IpAddress(address) => addresses.push(address.into_bytes()),
            _ => {}
        }
    }
    let common = own.subject.0.iter().flat_map(|set| set.0.iter()).find(|attribute| attribute.oid == COMMON_NAME);
    let text = host.to_str();
    let has_name = names.iter().any(|name| matches(name, text.as_bytes()));
    let has_common_name = common.is_some_and(|common| matches(common.value.value(), text.as_bytes()));
    let ServerName::IpAddress(address) = host else {
        return has_name || (client != Client::Http && names.is_empty() && has_common_name);
    };
    let octets = match IpAddr::from(*address) {
        IpAddr::V4(address) => address.octets().to_vec(),
        IpAddr::V6(address) => address.octets().to_vec(),
    };
    addresses.contains(&octets) || (client == Client::Libpq && (has_name || (addresses.is_empty() && has_common_name)))
}

/// A leading `*.` stands for one label.
fn matches(pattern: &[u8], host: &[u8]) -> bool {
    let domain = host.iter().position(|byte| *byte == b'.').filter(|dot| *dot > 0).map(|dot| &host[dot + 1..]);
    match pattern.strip_prefix(b"*.") {
        Some(rest) => !rest.is_empty() && domain.is_some_and(|domain| domain.eq_ignore_ascii_case(rest)),
        None => pattern.eq_ignore_ascii_case(host),
    }
}
