//! Who a request comes from.

use std::sync::Arc;

use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use url::Url;

use super::claims::Claims;
use super::{METADATA_PATH, Site};
use crate::caller::{Caller, Surface};
use crate::config::{OPERATOR, Oidc};
use crate::cordon::Deployment;
use crate::http::{bearer, origin};
use crate::secure_url::SecureUrl;
use crate::tenants::Unavailable;
use crate::text::{LONGEST_NAME, cut};
use crate::token::TokenDigest;

/// Each is looked up.
const MOST_ORGS_IN_A_TOKEN: usize = 64;

/// Why a request is not let in. Its text is for the log, and holds no token.
pub(super) enum Rejection {
    /// The client should get another token.
    Invalid(String),
    /// The token is valid, so logging in again would not help.
    Forbidden(String),
    Unavailable,
}

impl From<Unavailable> for Rejection {
    fn from(_: Unavailable) -> Self {
        Self::Unavailable
    }
}

pub(super) async fn identify(site: &Site, headers: &HeaderMap, deployment: &Deployment) -> Result<Caller, Rejection> {
    if !deployment.needs_credentials {
        return Ok(Caller::new(OPERATOR.into(), Surface::McpHttp));
    }
    let token = bearer(headers).ok_or_else(|| Rejection::Invalid("it has no bearer token".to_owned()))?;
    // The time that this takes can tell only about the digest, which gives nothing away.
    let digest = TokenDigest::of(token);
    let is_jwt = !deployment.tokens.contains_key(&digest) && jsonwebtoken::decode_header(token).is_ok();
    if let Some(oidc) = deployment.oidc.as_ref().filter(|_| is_jwt) {
        let claims = site.keys.verify(token, oidc).await;
        let claims = claims.map_err(|cause| Rejection::Invalid(format!("its JWT is not valid: {cause}")))?;
        return by_claims(site, &claims, oidc, deployment).await.map_err(|rejection| match rejection {
            Rejection::Forbidden(cause) => Rejection::Forbidden(format!("{cause} ({claims})")),
            other => other,
        });
    }
    match site.cordon.find_token(deployment, digest).await? {
        Some((org, token)) if token.has_expired() => {
            Err(Rejection::Invalid(format!("the token {} of {org} has expired", token.name_or_id())))
        }
        Some((org, token)) => Ok(Caller::with_token(org, &token, Surface::McpHttp)),
        None => Err(Rejection::Invalid("its token is unknown, or was revoked".to_owned())),
    }
}

async fn by_claims(site: &Site, claims: &Claims, oidc: &Oidc, deployment: &Deployment) -> Result<Caller, Rejection> {
    let (claim, named) = (&oidc.org_claim, claims.names(&oidc.org_claim));
    if named.len() > MOST_ORGS_IN_A_TOKEN {
        return Err(Rejection::Forbidden(format!("the claim {claim} names over {MOST_ORGS_IN_A_TOKEN} organisations")));
    }
    let mut known: Vec<Arc<str>> = Vec::new();
    for name in named.iter().map(|name| Arc::from(&**name)) {
        // The operator is never found, so no issuer can name it.
        known.extend(site.cordon.find_org(deployment, &name).await?.map(|_| name));
    }
    let org = match (&*known, named.first()) {
        ([only], _) => Ok(only.clone()),
        (_, None) => Err(format!("the claim {claim} is missing, or names no organisation")),
        ([], Some(first)) => {
            Err(format!("the claim {claim} names an unknown organisation, {:?}", cut(first, LONGEST_NAME)))
        }
        _ => Err(format!("the claim {claim} names {} organisations; the client must ask for one", known.len())),
    };
    let mut caller = Caller::new(org.map_err(Rejection::Forbidden)?, Surface::McpHttp);
    let roles = deployment.roles.iter().map(|role| &*role.name);
    claims.describe(&mut caller, oidc, roles).map_err(Rejection::Forbidden)?;
    Ok(caller)
}

impl Rejection {
    /// Also tells the log why.
    pub(super) fn respond(self, headers: &HeaderMap, deployment: &Deployment) -> Response {
        let (cause, response) = match &self {
            Self::Invalid(cause) => {
                let challenge = [(header::WWW_AUTHENTICATE, challenge(headers, deployment))];
                (&**cause, (StatusCode::UNAUTHORIZED, challenge, "a valid bearer token is needed\n").into_response())
            }
            Self::Forbidden(cause) => {
                let text = "this token gives no access here; the server's log tells its operator why\n";
                (&**cause, (StatusCode::FORBIDDEN, text).into_response())
            }
            Self::Unavailable => {
                let (pause, text) = ([(header::RETRY_AFTER, "5")], "this token cannot be checked just now\n");
                ("the store is unavailable", (StatusCode::SERVICE_UNAVAILABLE, pause, text).into_response())
            }
        };
        tracing::warn!(status = response.status().as_u16(), cause, "rejected a request");
        response
    }
}

fn challenge(headers: &HeaderMap, deployment: &Deployment) -> String {
    let mut challenge = r#"Bearer realm="sqlcordon""#.to_owned();
    if bearer(headers).is_some() {
        challenge += r#", error="invalid_token""#;
    }
    let Some(oidc) = &deployment.oidc else { return challenge };
    if let Some(resource) = resource(oidc, headers) {
        challenge +=
            &format!(r#", resource_metadata="{}{METADATA_PATH}/mcp""#, resource.origin().ascii_serialization());
    }
    if !oidc.scopes.is_empty() {
        challenge += &format!(r#", scope="{}""#, oidc.scopes.join(" "));
    }
    challenge
}

/// This server's URL as its clients know it. Away from loopback, a proxy is taken to add TLS.
pub(super) fn resource(oidc: &Oidc, headers: &HeaderMap) -> Option<Url> {
    let by_host = |scheme: &str| SecureUrl::try_from(format!("{scheme}://{}/mcp", origin::host(headers)?)).ok();
    oidc.resource.clone().or_else(|| by_host("http")).or_else(|| by_host("https")).map(|resource| resource.url)
}
