//! Checks JWTs against the keys of the configured issuer.

use std::sync::Arc;
use std::time::{Duration, Instant};

use jsonwebtoken::jwk::{Jwk, PublicKeyUse};
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use parking_lot::Mutex;
use serde_json::Value as Json;

use super::claims::Claims;
use crate::config::Oidc;
use crate::secure_url::SecureUrl;

/// A key that the issuer withdraws is accepted for at most this long, while the issuer answers.
const KEYS_ARE_FRESH_FOR: Duration = Duration::from_secs(300);
/// Anyone can send a token with an unknown key, and must not thereby flood the issuer.
const LEAST_TIME_BETWEEN_FETCHES: Duration = Duration::from_secs(2);
const FETCH_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_DOCUMENT_BYTES: usize = 1024 * 1024;
const CLOCK_SKEW_SECONDS: u64 = 5;

#[derive(Default)]
pub(super) struct KeyCache {
    known: Mutex<Option<Known>>,
    /// Holds when the last fetch began.
    fetching: tokio::sync::Mutex<Option<Instant>>,
}

#[derive(Clone)]
struct Known {
    settings: Oidc,
    keys: Arc<[Key]>,
    asked: Instant,
}

pub(crate) struct Key {
    jwk: Jwk,
    /// Entra ID publishes keys that only some directories may use.
    issuer: Option<String>,
}

impl KeyCache {
    pub(super) async fn verify(&self, token: &str, oidc: &Oidc) -> Result<Claims, String> {
        let header = jsonwebtoken::decode_header(token).map_err(|_| "it is not a JWT")?;
        // With these, a public key would serve as the secret.
        if matches!(header.alg, Algorithm::HS256 | Algorithm::HS384 | Algorithm::HS512) {
            return Err("it is not signed with a public key".to_owned());
        }
        let mut rules = Validation::new(header.alg);
        rules.set_required_spec_claims(&["exp", "iss", "aud"]);
        rules.set_audience(&[&oidc.audience]);
        (rules.validate_nbf, rules.leeway) = (true, CLOCK_SKEW_SECONDS);

        let fits = |key: &Key| header.kid.is_none() || key.jwk.common.key_id == header.kid;
        let mut outcome = Err("the issuer has no such key".to_owned());
        for key in self.keys(oidc, fits).await.iter().filter(|key| fits(key)) {
            let decoded =
                DecodingKey::from_jwk(&key.jwk).and_then(|key| jsonwebtoken::decode::<Json>(token, &key, &rules));
            let claims = decoded.map(|decoded| decoded.claims).map_err(|error| error.to_string());
            outcome = outcome.or(claims.and_then(|claims| check_issuer(&claims, oidc, key).map(|()| claims)));
        }
        outcome.map(Claims)
    }

    async fn keys(&self, oidc: &Oidc, fits: impl Fn(&Key) -> bool) -> Arc<[Key]> {
        let known = || self.known.lock().clone().filter(|known| known.settings == *oidc);
        let current = || {
            known().filter(|known| {
                let good_for =
                    if known.keys.iter().any(&fits) { KEYS_ARE_FRESH_FOR } else { LEAST_TIME_BETWEEN_FETCHES };
                known.asked.elapsed() < good_for
            })
        };
        if let Some(known) = current() {
            return known.keys;
        }
        let mut last_began = self.fetching.lock().await;
        if let Some(known) = current() {
            return known.keys;
        }
        // A fetch whose client went away has left nothing in `known`.
        if let Some(began) = *last_began {
            tokio::time::sleep(LEAST_TIME_BETWEEN_FETCHES.saturating_sub(began.elapsed())).await;
        }
        *last_began = Some(Instant::now());
        let keys = fetch_keys(oidc).await.map(Arc::from).unwrap_or_else(|cause| {
            tracing::warn!(cause, "cannot fetch the OIDC issuer's keys; keeping those that are known");
            known().map(|known| known.keys).unwrap_or_default()
        });
        *self.known.lock() = Some(Known { settings: oidc.clone(), keys: keys.clone(), asked: Instant::now() });
        keys
    }
}

fn check_issuer(claims: &Json, oidc: &Oidc, key: &Key) -> Result<(), String> {
    let tenant = claims["tid"].as_str().filter(|id| id.len() == 36 && uuid::Uuid::try_parse(id).is_ok());
    let is_from = |issuer: &str| match issuer.contains(Oidc::ANY_TENANT) {
        true => tenant.is_some_and(|tenant| claims["iss"] == issuer.replace(Oidc::ANY_TENANT, tenant)),
        false => claims["iss"] == issuer,
    };
    let own_issuer = key.issuer.as_deref().filter(|_| oidc.issuer.text.contains(Oidc::ANY_TENANT));
    (is_from(&oidc.issuer.text) && own_issuer.is_none_or(is_from))
        .then_some(())
        .ok_or(format!("its issuer is {}", claims["iss"]))
}

/// The issuer's signing keys, without those of kinds that we cannot use.
pub(crate) async fn fetch_keys(oidc: &Oidc) -> Result<Vec<Key>, String> {
    let url = match &oidc.jwks_url {
        Some(url) => url.clone(),
        None => {
            let path = "/.well-known/openid-configuration";
            let discovery = fetch(&format!("{}{path}", oidc.authority().trim_end_matches('/'))).await?;
            if discovery["issuer"] != oidc.issuer.text {
                return Err(format!("the issuer calls itself {}; set `issuer` to that", discovery["issuer"]));
            }
            let url = discovery["jwks_uri"].as_str().unwrap_or_default().to_owned();
            SecureUrl::try_from(url).map_err(|problem| format!("the issuer's jwks_uri is unusable: {problem}"))?
        }
    };
    let document = fetch(&url.text).await?;
    let keys = document["keys"].as_array().ok_or("the key set has no `keys`")?;
    let usable = keys.iter().filter_map(|key| {
        Some(Key { jwk: serde_json::from_value(key.clone()).ok()?, issuer: key["issuer"].as_str().map(str::to_owned) })
    });
    Ok(usable.filter(|key| key.jwk.common.public_key_use != Some(PublicKeyUse::Encryption)).collect())
}

async fn fetch(url: &str) -> Result<Json, String> {
    let describe = |error: reqwest::Error| error.to_string();
    let client = reqwest::Client::builder().timeout(FETCH_TIMEOUT).redirect(reqwest::redirect::Policy::none());
    let response = client.build().map_err(describe)?.get(url).send().await;
    let mut response = response.and_then(reqwest::Response::error_for_status).map_err(describe)?;
    let mut body = Vec::new();
    while let Some(chunk) = response.chunk().await.map_err(describe)? {
        body.extend_from_slice(&chunk);
        if body.len() > MAX_DOCUMENT_BYTES {
            return Err(format!("{url} sends more than 1 MiB"));
        }
    }
    serde_json::from_slice(&body).map_err(|error| format!("{url} does not send JSON: {error}"))
}
