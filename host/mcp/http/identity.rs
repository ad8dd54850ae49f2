//! Which organisation a request comes from.

use std::sync::Arc;

use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use url::Url;

use super::oidc::KeyCache;
use super::{METADATA_PATH, origin};
use crate::config::{OPERATOR, Oidc, TokenDigest};
use crate::cordon::Deployment;
use crate::secure_url::SecureUrl;

pub(super) async fn identify(headers: &HeaderMap, deployment: &Deployment, keys: &KeyCache) -> Option<Arc<str>> {
    if !deployment.needs_credentials {
        return Some(OPERATOR.into());
    }
    let token = bearer(headers)?;
    // The time that this takes can tell only about the digest, which gives nothing away.
    if let Some(org) = deployment.tokens.get(&TokenDigest::of(token)) {
        return Some(org.clone());
    }
    let claimed = keys.verify(token, deployment.oidc.as_ref()?).await;
    let org = claimed.inspect_err(|cause| tracing::debug!(cause, "a token was not accepted")).ok()?;
    // The operator is never among these, so no issuer can name it.
    deployment.orgs.contains_key(&org).then(|| org.into())
}

pub(super) fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    scheme.eq_ignore_ascii_case("bearer").then(|| token.trim())
}

pub(super) fn challenge(headers: &HeaderMap, deployment: &Deployment) -> Response {
    let mut challenge = r#"Bearer realm="sqlcordon""#.to_owned();
    if bearer(headers).is_some() {
        challenge += r#", error="invalid_token""#;
    }
    if let Some(resource) = deployment.oidc.as_ref().and_then(|oidc| resource(oidc, headers)) {
        challenge +=
            &format!(r#", resource_metadata="{}{METADATA_PATH}/mcp""#, resource.origin().ascii_serialization());
    }
    (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, challenge)], "a valid bearer token is needed\n")
        .into_response()
}

/// This server's URL as its clients know it. Away from loopback, a proxy is taken to add TLS.
pub(super) fn resource(oidc: &Oidc, headers: &HeaderMap) -> Option<Url> {
    let by_host = |scheme: &str| SecureUrl::try_from(format!("{scheme}://{}/mcp", origin::host(headers)?)).ok();
    oidc.resource.clone().or_else(|| by_host("http")).or_else(|| by_host("https")).map(|resource| resource.url)
}
