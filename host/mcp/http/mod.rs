//! MCP over stateless streamable HTTP, and the routes beside it.

mod connections;
mod identity;
mod oidc;
mod origin;
mod registry;

use std::io;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::{HeaderMap, StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{any, get};
use axum::{Extension, Json, Router, middleware};
use futures_util::TryStreamExt;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};
use tokio::net::TcpListener;

pub(crate) use oidc::fetch_keys;
use registry::Connection;

use super::handler::Handler;
use super::{Server, incoming, reply};
use crate::Cordon;
use crate::caller::{Caller, Surface};
use crate::config::TokenDigest;
use crate::semaphore::Load;

/// Room for the longest SQL with every character escaped.
const MAX_BODY_BYTES: usize = 2 * 1024 * 1024;
/// A shorter body can do no harm, so it goes to rmcp as it is, and gets rmcp's own errors.
const CHECKED_BODY_BYTES: usize = 4096;
const METADATA_PATH: &str = "/.well-known/oauth-protected-resource";

struct Site {
    cordon: Cordon,
    mcp: StreamableHttpService<Handler, NeverSessionManager>,
    keys: oidc::KeyCache,
}

pub(super) async fn serve(server: Server, listener: TcpListener) -> io::Result<()> {
    let (cordon, address) = (server.cordon.clone(), listener.local_addr()?);
    if !cordon.deployment().needs_credentials && !address.ip().is_loopback() {
        let problem = format!(
            "without credentials, anyone who reaches {address} would be the operator; listen on loopback, or \
             configure an organisation's `tokens` or [oidc]"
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
    let site = Arc::new(Site { cordon: cordon.clone(), mcp, keys: oidc::KeyCache::default() });
    let routes = Router::new()
        .route("/mcp", any(mcp_endpoint))
        .route("/metrics", get(metrics))
        .route(METADATA_PATH, get(resource_metadata))
        .route(&format!("{METADATA_PATH}/mcp"), get(resource_metadata))
        .layer(middleware::from_fn_with_state(cordon.clone(), origin::check))
        .route("/healthz", get("ok\n"))
        .with_state(site);

    tracing::info!("serving MCP at http://{address}/mcp");
    connections::serve(listener, routes, &cordon).await;
    Ok(())
}

async fn mcp_endpoint(
    State(site): State<Arc<Site>>,
    Extension(connection): Extension<Connection>,
    request: Request,
) -> Response {
    let (mut parts, body) = request.into_parts();
    let deployment = site.cordon.deployment();
    let Some(org) = identity::identify(&parts.headers, &deployment, &site.keys).await else {
        return identity::challenge(&parts.headers, &deployment);
    };
    // Nothing further on needs the token, so nothing further on can log it.
    parts.headers.remove(header::AUTHORIZATION);
    connection.set_owner(&org);

    let reading = tokio::time::timeout(deployment.http.idle_timeout.0, axum::body::to_bytes(body, MAX_BODY_BYTES));
    let body = match reading.await {
        Ok(Ok(body)) if body.len() < CHECKED_BODY_BYTES => body,
        Ok(Ok(body)) => match incoming::check(&body) {
            Ok(checked) => checked.into(),
            Err(error) => {
                return (StatusCode::BAD_REQUEST, [(header::CONTENT_TYPE, "application/json")], error).into_response();
            }
        },
        Ok(Err(_)) => {
            return (StatusCode::PAYLOAD_TOO_LARGE, "the body is incomplete, or larger than 2 MiB\n").into_response();
        }
        Err(_) => return (StatusCode::REQUEST_TIMEOUT, "the body came too slowly\n").into_response(),
    };
    let busy = match connection.begin_request(&org) {
        Ok(busy) => busy,
        Err(load) => return too_busy(load),
    };
    // rmcp keeps the request's extensions until its call has ended.
    parts.extensions.insert(Arc::new(busy));
    parts.extensions.insert(Caller::new(org, Surface::McpHttp));
    fill_in(site.mcp.handle(Request::from_parts(parts, Body::from(body))).await.into_response()).await
}

fn too_busy(load: Load) -> Response {
    let (status, reason) = match load {
        Load::Own => {
            (StatusCode::TOO_MANY_REQUESTS, "your organisation's requests hold its share of the connections\n")
        }
        Load::Host => (StatusCode::SERVICE_UNAVAILABLE, "other organisations' requests hold the host's connections\n"),
    };
    (status, [(header::RETRY_AFTER, "1")], reason).into_response()
}

/// A response is one JSON message, or a stream with one message in each piece.
async fn fill_in(response: Response) -> Response {
    let (parts, body) = response.into_parts();
    let body = match parts.headers.get(header::CONTENT_TYPE).map(|kind| kind.as_bytes()) {
        Some(b"text/event-stream") => Body::from_stream(body.into_data_stream().map_ok(reply::fill_in)),
        _ => reply::fill_in(axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default()).into(),
    };
    Response::from_parts(parts, body)
}

/// For the operator alone: the figures show how busy other tenants are.
async fn metrics(State(site): State<Arc<Site>>, headers: HeaderMap) -> Response {
    let deployment = site.cordon.deployment();
    let tokens = &deployment.http.metrics_tokens;
    let is_open = tokens.is_empty() && !deployment.needs_credentials;
    if !is_open && !identity::bearer(&headers).is_some_and(|token| tokens.contains(&TokenDigest::of(token))) {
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
    let metadata = serde_json::json!({
        "resource": identity::resource(oidc, &headers).ok_or(StatusCode::BAD_REQUEST)?.as_str(),
        "authorization_servers": [oidc.issuer.text],
        "bearer_methods_supported": ["header"],
    });
    Ok(Json(metadata).into_response())
}
