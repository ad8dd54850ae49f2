//! MCP over stateless streamable HTTP, and the routes beside it.

mod cancels;
mod claims;
mod endpoint;
mod identity;
mod oidc;

use std::io;
use std::sync::Arc;

use axum::extract::State;
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get};
use axum::{Json, Router, middleware};
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::net::TcpListener;

pub(super) use cancels::Cancellable;
pub(crate) use oidc::fetch_keys;

use super::Server;
use super::handler::Handler;
use crate::Cordon;
use crate::http::{bearer, connections, origin};
use crate::token::TokenDigest;

const METADATA_PATH: &str = "/.well-known/oauth-protected-resource";

struct Site {
    cordon: Cordon,
    mcp: StreamableHttpService<Handler, NeverSessionManager>,
    keys: oidc::KeyCache,
    cancels: cancels::Cancels,
}

pub(super) async fn serve(server: Server, listener: TcpListener) -> io::Result<()> {
    let (cordon, address) = (server.cordon.clone(), listener.local_addr()?);
    if !cordon.deployment().needs_credentials && !address.ip().is_loopback() {
        let problem = format!(
            "without credentials, anyone who reaches {address} would be the operator; listen on loopback, or \
             configure an organisation's `tokens`, [store] or [oidc]"
        );
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, problem));
    }

    // Host and Origin are checked by our own layer, which covers the other routes and follows reloads.
    let settings = StreamableHttpServerConfig::default()
        .with_legacy_session_mode(false)
        .with_json_response(true)
        .disable_allowed_hosts();
    let handler = Handler { server, stdio_caller: None };
    let mcp = StreamableHttpService::new(move || Ok(handler.clone()), Arc::default(), settings);
    let site = Arc::new(Site { cordon: cordon.clone(), mcp, keys: Default::default(), cancels: Default::default() });
    let routes = Router::new()
        .route("/mcp", any(endpoint::handle))
        .route("/metrics", get(metrics))
        .route(METADATA_PATH, get(resource_metadata))
        .route(&format!("{METADATA_PATH}/mcp"), get(resource_metadata))
        .layer(middleware::from_fn_with_state(cordon.clone(), origin::check))
        .route("/healthz", get("ok\n"))
        .route("/readyz", get(readiness))
        .with_state(site);

    tracing::info!("serving MCP at http://{address}/mcp");
    connections::serve(listener, routes, &cordon).await;
    Ok(())
}

async fn readiness(State(site): State<Arc<Site>>) -> (StatusCode, String) {
    match site.cordon.readiness() {
        Ok(()) => (StatusCode::OK, "ready\n".to_owned()),
        Err(state) => (StatusCode::SERVICE_UNAVAILABLE, format!("{state}\n")),
    }
}

/// For the operator alone: the figures show how busy other tenants are.
async fn metrics(State(site): State<Arc<Site>>, headers: HeaderMap) -> Response {
    let deployment = site.cordon.deployment();
    let tokens = &deployment.http.metrics_tokens;
    let is_open = tokens.is_empty() && !deployment.needs_credentials;
    if !is_open && !bearer(&headers).is_some_and(|token| tokens.contains(&TokenDigest::of(token))) {
        let explanation = "this needs one of the tokens in [http] metrics_tokens\n";
        return (StatusCode::UNAUTHORIZED, [(header::WWW_AUTHENTICATE, "Bearer")], explanation).into_response();
    }
    let format = [(header::CONTENT_TYPE, "application/openmetrics-text; version=1.0.0; charset=utf-8")];
    site.cordon.metrics().map(|text| (format, text)).map_err(|_| StatusCode::INTERNAL_SERVER_ERROR).into_response()
}

/// RFC 9728: tells a client where to get a token.
async fn resource_metadata(State(site): State<Arc<Site>>, headers: HeaderMap) -> Result<Response, StatusCode> {
    let deployment = site.cordon.deployment();
    let oidc = deployment.oidc.as_ref().ok_or(StatusCode::NOT_FOUND)?;
    let mut metadata = serde_json::json!({
        "resource": identity::resource(oidc, &headers).ok_or(StatusCode::BAD_REQUEST)?.as_str(),
        "authorization_servers": [oidc.authority()],
        "bearer_methods_supported": ["header"],
    });
    if !oidc.scopes.is_empty() {
        metadata["scopes_supported"] = oidc.scopes.clone().into();
    }
    Ok(Json(metadata).into_response())
}
