//! How requests prove who sends them. Nothing here can be printed.

use std::time::{Duration, Instant};

use async_trait::async_trait;
use aws_lc_rs::encoding::{AsDer, PublicKeyX509Der};
use aws_lc_rs::signature::{KeyPair, RsaKeyPair};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use jsonwebtoken::{Algorithm, EncodingKey, Header};
use reqwest::RequestBuilder;
use sha2::{Digest, Sha256};
use tokio::sync::Mutex;

use crate::call::Fault;
use crate::engine::remote::faults::{self, Cause};

/// Google asks for exactly an hour, which is also the longest that Snowflake honours.
const SIGNED_LIFETIME: Duration = Duration::from_secs(3600);

pub(in crate::engine) enum Credentials {
    None,
    Basic {
        user: String,
        password: Option<String>,
    },
    Token(String),
    /// The last token is kept, with the time to renew it.
    Issued(Box<dyn Issuer>, Mutex<Option<(String, Instant)>>),
}

/// A source of bearer tokens that expire.
#[async_trait]
pub(in crate::engine) trait Issuer: Send + Sync {
    /// A token, and how long it lasts.
    async fn issue(&self) -> Result<(String, Duration), Fault>;
}

impl Credentials {
    pub(in crate::engine) fn issued_by(issuer: impl Issuer + 'static) -> Self {
        Self::Issued(Box::new(issuer), Mutex::default())
    }

    pub(super) async fn add_to(&self, request: RequestBuilder) -> Result<RequestBuilder, Fault> {
        Ok(match self {
            Self::None => request,
            Self::Basic { user, password } => request.basic_auth(user, password.as_ref()),
            Self::Token(token) => request.bearer_auth(token),
            Self::Issued(issuer, kept) => match &mut *kept.lock().await {
                Some((token, renewal)) if Instant::now() < *renewal => request.bearer_auth(token),
                stale => {
                    let (token, lifetime) = issuer.issue().await?;
                    request.bearer_auth(&stale.insert((token, Instant::now() + lifetime.mul_f64(0.9))).0)
                }
            },
        })
    }

    /// Drops a token that the server has refused. False if there can be no other.
    pub(super) async fn forget(&self) -> bool {
        let Self::Issued(_, kept) = self else { return false };
        *kept.lock().await = None;
        true
    }
}

pub(in crate::engine) struct RsaKey {
    key: EncodingKey,
    /// The SHA-256 of the public key, in base64.
    pub(in crate::engine) fingerprint: String,
}

impl RsaKey {
    pub(in crate::engine) fn from_pem(pem: &[u8]) -> Result<Self, &'static str> {
        let read = || {
            let key = EncodingKey::from_rsa_pem(pem).ok()?;
            let public: PublicKeyX509Der<'_> = RsaKeyPair::from_der(key.as_bytes()).ok()?.public_key().as_der().ok()?;
            Some(Self { key, fingerprint: BASE64_STANDARD.encode(Sha256::digest(public.as_ref())) })
        };
        read().ok_or("the private key must be RSA of 2,048 bits or more, in PEM, and not encrypted")
    }

    /// A JWT with these claims, that is valid from now, and how long it lasts.
    pub(in crate::engine) fn sign(
        &self,
        key_id: Option<&str>,
        mut claims: serde_json::Value,
    ) -> Result<(String, Duration), Fault> {
        let now = jsonwebtoken::get_current_timestamp();
        (claims["iat"], claims["exp"]) = (now.into(), (now + SIGNED_LIFETIME.as_secs()).into());
        let mut header = Header::new(Algorithm::RS256);
        header.kid = key_id.map(str::to_owned);
        let signed = jsonwebtoken::encode(&header, &claims, &self.key);
        Ok((signed.map_err(|error| faults::classify(Cause::Login, "JWT", &error.to_string(), ""))?, SIGNED_LIFETIME))
    }
}
