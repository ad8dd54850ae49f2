//! Who may call over HTTP, and from where.

use std::fmt;
use std::time::Duration;

use serde::Deserialize;
use sha2::{Digest, Sha256};

use crate::secure_url::SecureUrl;

/// The SHA-256 of a bearer token. Tokens are long and random, so a slow hash would add nothing.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct TokenDigest([u8; 32]);

impl TokenDigest {
    pub(crate) fn of(token: &str) -> Self {
        Self(Sha256::digest(token).into())
    }
}

impl TryFrom<String> for TokenDigest {
    type Error = &'static str;

    /// The error does not quote the text, which may well be the token itself.
    fn try_from(text: String) -> Result<Self, Self::Error> {
        let digest = text.strip_prefix("sha256:").and_then(|digits| hex::decode(digits).ok()?.try_into().ok());
        digest.map(Self).ok_or("a token is given as sha256: and 64 hex digits; `sqlcordon token` makes one")
    }
}

impl fmt::Display for TokenDigest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "sha256:{}", hex::encode(self.0))
    }
}

/// The `[http]` section.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(crate) struct Http {
    pub(crate) allowed_hosts: Vec<String>,
    pub(crate) allowed_origins: Vec<String>,
    pub(crate) metrics_tokens: Vec<TokenDigest>,
    pub(crate) idle_timeout: Period,
    pub(crate) max_connections: std::num::NonZero<u32>,
}

impl Default for Http {
    fn default() -> Self {
        let (allowed_hosts, allowed_origins, metrics_tokens) = Default::default();
        let (idle_timeout, max_connections) =
            (Period(Duration::from_secs(30)), const { std::num::NonZero::new(1024).unwrap() });
        Self { allowed_hosts, allowed_origins, metrics_tokens, idle_timeout, max_connections }
    }
}

/// The `[oidc]` section.
#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table")]
pub(crate) struct Oidc {
    pub(crate) issuer: SecureUrl,
    pub(crate) audience: String,
    #[serde(default = "Oidc::default_org_claim")]
    pub(crate) org_claim: String,
    pub(crate) jwks_url: Option<SecureUrl>,
    pub(crate) resource: Option<SecureUrl>,
}

impl Oidc {
    fn default_org_claim() -> String {
        "org".to_owned()
    }
}

/// A time above zero, written like `"90d"` or `"30s"`.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub(crate) struct Period(pub(crate) Duration);

impl TryFrom<String> for Period {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        const CENTURY: Duration = Duration::from_secs(100 * 366 * 86_400);
        let time = humantime::parse_duration(&text).ok().filter(|time| !time.is_zero() && *time <= CENTURY);
        time.map(Self).ok_or("this must be a time above zero, such as \"30s\" or \"90d\"")
    }
}
