//! Keeps web pages from reaching the server through a visitor's browser.

use std::net::IpAddr;

use axum::extract::{Request, State};
use axum::http::uri::Authority;
use axum::http::{HeaderMap, StatusCode, header};
use axum::middleware::Next;
use axum::response::{IntoResponse, Response};

use crate::Cordon;
use crate::config::Http;

pub(crate) async fn check(State(cordon): State<Cordon>, request: Request, next: Next) -> Response {
    match problem(request.headers(), &cordon.deployment().http) {
        Some(problem) => (StatusCode::FORBIDDEN, problem).into_response(),
        None => next.run(request).await,
    }
}

pub(crate) fn host(headers: &HeaderMap) -> Option<Authority> {
    headers.get(header::HOST)?.to_str().ok().filter(|host| !host.contains('@'))?.parse().ok()
}

fn problem(headers: &HeaderMap, settings: &Http) -> Option<&'static str> {
    let is_listed = |list: &[String], text: &str| list.iter().any(|entry| entry.eq_ignore_ascii_case(text));
    // DNS rebinding needs a name that the attacker controls, so a plain address is always safe.
    let is_ours = |host: &Authority| {
        host.host().trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
            || host.host().eq_ignore_ascii_case("localhost")
            || is_listed(&settings.allowed_hosts, host.host())
            || is_listed(&settings.allowed_hosts, host.as_str())
    };
    let Some(host) = host(headers).filter(is_ours) else {
        return Some("this Host is not in [http] allowed_hosts\n");
    };
    let origin = headers.get(header::ORIGIN)?.to_str().unwrap_or_default();
    let is_same_host = origin.split_once("://").is_some_and(|(_, authority)| host == authority);
    (!is_same_host && !is_listed(&settings.allowed_origins, origin))
        .then_some("this Origin is not in [http] allowed_origins\n")
}
