//! Where credentials may be sent, and keys fetched from.

use serde::Deserialize;
use url::{Host, Url};

/// A URL that nobody on the network can answer for. It keeps its spelling, which tokens must match.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct SecureUrl {
    pub(crate) text: String,
    pub(crate) url: Url,
}

impl TryFrom<String> for SecureUrl {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        let is_loopback = |url: &Url| match url.host() {
            Some(Host::Domain(name)) => name == "localhost",
            Some(Host::Ipv4(address)) => address.is_loopback(),
            Some(Host::Ipv6(address)) => address.is_loopback(),
            None => false,
        };
        let url = Url::parse(&text)
            .ok()
            .filter(|url| url.scheme() == "https" || (url.scheme() == "http" && is_loopback(url)));
        Ok(Self { text, url: url.ok_or("this must be an https:// URL, or an http:// one on loopback")? })
    }
}
