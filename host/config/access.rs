//! Who may call over HTTP, and from where.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::Deserialize;

use crate::input::Attributes;
use crate::secure_url::SecureUrl;
use crate::token::{Token, TokenDigest};

/// The `[admin]` section.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(crate) struct Admin {
    pub(crate) tokens: Vec<Token>,
}

/// The `[telemetry]` section.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(crate) struct Telemetry {
    /// How many organisations get a label of their own in the metrics.
    pub(crate) org_labels: u16,
    pub(crate) sql_in_traces: bool,
}

/// The `[http]` section.
#[derive(Clone, Debug, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table")]
pub(crate) struct Http {
    pub(crate) allowed_hosts: Vec<String>,
    pub(crate) allowed_origins: Vec<String>,
    pub(crate) metrics_tokens: Vec<TokenDigest>,
    pub(crate) idle_timeout: Period,
    pub(crate) drain: Option<Period>,
    pub(crate) max_connections: std::num::NonZero<u32>,
}

impl Default for Http {
    fn default() -> Self {
        let (allowed_hosts, allowed_origins, metrics_tokens, drain) = Default::default();
        let (idle_timeout, max_connections) =
            (Period(Duration::from_secs(30)), const { std::num::NonZero::new(1024).unwrap() });
        Self { allowed_hosts, allowed_origins, metrics_tokens, idle_timeout, drain, max_connections }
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
    pub(crate) user_claim: Option<String>,
    pub(crate) roles_claim: Option<String>,
    #[serde(default)]
    pub(crate) attribute_claims: AttributeClaims,
    /// What a client must ask the issuer for.
    #[serde(default)]
    pub(crate) scopes: Vec<String>,
    pub(crate) jwks_url: Option<SecureUrl>,
    pub(crate) resource: Option<SecureUrl>,
}

#[derive(Clone, Debug, PartialEq, Deserialize)]
#[serde(
    untagged,
    expecting = "attribute_claims is a table such as { region = \"address.region\" }, or a list of claims"
)]
pub(crate) enum AttributeClaims {
    /// By the attributes' names.
    Renamed(BTreeMap<String, String>),
    SameNames(Vec<String>),
}

impl Oidc {
    /// In the issuer of an Entra ID application that serves many directories, it stands for the claim `tid`.
    pub(crate) const ANY_TENANT: &str = "{tenantid}";

    /// Where its metadata is, and where clients log in.
    pub(crate) fn authority(&self) -> String {
        self.issuer.text.replace(Self::ANY_TENANT, "organizations")
    }

    pub(super) fn problem(&self) -> Option<&'static str> {
        let is_scope = |scope: &String| scope.bytes().all(|byte| byte.is_ascii_graphic() && !b"\"\\".contains(&byte));
        if self.issuer.text.contains(Self::ANY_TENANT) && self.org_claim != "tid" {
            Some("with {tenantid} in the issuer, any directory could name any organisation; set org_claim = \"tid\"")
        } else if self.attribute_claims.pairs().iter().any(|(name, _)| Attributes::is_built_in(name)) {
            Some("the attributes org and user come from org_claim and user_claim; remove them from attribute_claims")
        } else {
            (!self.scopes.iter().all(is_scope)).then_some("each of the scopes is one word, without quotes")
        }
    }

    fn default_org_claim() -> String {
        "org".to_owned()
    }
}

impl AttributeClaims {
    /// Each attribute's name, with its claim's.
    pub(crate) fn pairs(&self) -> Vec<(&String, &String)> {
        match self {
            Self::Renamed(claims) => claims.iter().collect(),
            Self::SameNames(claims) => claims.iter().zip(claims).collect(),
        }
    }
}

impl Default for AttributeClaims {
    fn default() -> Self {
        Self::SameNames(Vec::new())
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
