//! The name of a gate in a registry.

use crate::gates::Plugin;
use crate::secure_url::SecureUrl;

const FORM: &str = "write it as oci://HOST/NAME:TAG or oci://HOST/NAME@sha256:DIGEST, with NAME in lower case";

pub(super) struct Reference(pub(super) oci_client::Reference);

impl Reference {
    /// `text` has no scheme. An error never repeats it.
    pub(super) fn parse(text: &str) -> Result<Self, String> {
        if Plugin::after_login(text).is_some() {
            return Err("a reference cannot hold a login: use `docker login`".to_owned());
        }
        // Docker takes a name without a host for one on its own hub, where a slip would publish a gate.
        if !text.split_once('/').is_some_and(|(host, _)| host == "localhost" || host.contains(['.', ':'])) {
            return Err(format!("the reference names no registry: {FORM}"));
        }
        let reference = Self(text.parse().map_err(|error| format!("{error}: {FORM}"))?);
        match reference.0.digest().is_some() && reference.sha256().is_none() {
            true => Err("the digest must be sha256: and 64 hex digits in lower case".to_owned()),
            false => Ok(reference),
        }
    }

    /// That of the manifest, in hex. None for a bare tag.
    pub(super) fn sha256(&self) -> Option<&str> {
        self.0.digest().and_then(hex_of)
    }

    pub(super) fn is_on_loopback(&self) -> bool {
        SecureUrl::try_from(format!("http://{}", self.0.registry())).is_ok()
    }

    /// The path for a config file.
    pub(super) fn with_digest(&self, sha256: &str) -> String {
        format!("{}{}/{}@sha256:{sha256}", Plugin::SCHEME, self.0.registry(), self.0.repository())
    }
}

/// None unless the digest is a well-formed SHA-256.
pub(super) fn hex_of(digest: &str) -> Option<&str> {
    let is_digit = |byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
    digest.strip_prefix("sha256:").filter(|hex| hex.len() == 64 && hex.bytes().all(is_digit))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_loopback_may_be_reached_without_tls() {
        for (host, expected) in [
            ("localhost", true),
            ("localhost:5000", true),
            ("127.0.0.1:5000", true),
            ("localhost.example.com", false),
            ("127.0.0.1.example.com:80", false),
            ("192.0.2.1:5000", false),
        ] {
            assert_eq!(Reference::parse(&format!("{host}/gate:1")).unwrap().is_on_loopback(), expected, "{host}");
        }
    }
}
