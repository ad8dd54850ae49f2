//! The admin API and the console, on an address of their own. `openapi.json` describes the API.

mod calls;
mod console;
mod error;
mod input;
mod orgs;
mod tokens;
mod trail;
mod trials;

use std::io;
use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::{HeaderValue, Method, StatusCode, header};
use axum::middleware::{self, Next};
use axum::response::Response;
use axum::routing::{delete, get, post};
use axum::{Extension, Router};
use serde_json::{Value as Json, json};
use tokio::net::TcpListener;

use crate::Cordon;
use crate::caller::{Caller, Surface};
use crate::cordon::Change;
use crate::http::registry::Connection;
use crate::http::{bearer, connections, origin};
use crate::token::{Label, Token, TokenDigest};
use error::Error;

const OPENAPI: &str = include_str!("openapi.json");

/// The one who sends a request.
#[derive(Clone)]
struct Admin {
    token_name: String,
}

struct Access {
    cordon: Cordon,
    /// It holds while the config has no admin's token.
    run_token: Option<Token>,
}

/// Checks that `listener` is safe to serve on. The future serves until the host shuts down.
pub(crate) fn start(cordon: Cordon, listener: TcpListener) -> io::Result<impl Future<Output = ()>> {
    let (address, mut run_token) = (listener.local_addr()?, None);
    if !cordon.deployment().admin.tokens.is_empty() {
        tracing::info!("serving the admin API at http://{address}/");
    } else if address.ip().is_loopback() {
        let (secret, digest) = TokenDigest::generate().map_err(io::Error::other)?;
        run_token = Some(Token { name: Some(Label("this run's".to_owned())), ..Token::bare(digest) });
        // It is a warning so that no level of the log hides the only way in.
        tracing::warn!("serving the admin API at http://{address}/#token={secret}");
    } else {
        let problem = format!("without [admin] tokens, the admin API listens on loopback only, and not on {address}");
        return Err(io::Error::new(io::ErrorKind::PermissionDenied, problem));
    }
    let access = Arc::new(Access { cordon: cordon.clone(), run_token });
    let routes = Router::new()
        .route("/api/host", get(describe_host))
        .route("/api/calls", get(calls::list))
        .route("/api/calls/{audit_id}", delete(calls::stop))
        .route("/api/orgs", get(orgs::list))
        .route("/api/orgs/{name}", get(orgs::get).put(orgs::put).delete(orgs::delete))
        .route("/api/orgs/{name}/tokens", post(tokens::issue))
        .route("/api/orgs/{name}/tokens/{id}", delete(tokens::revoke))
        .route("/api/usage", get(trail::usage))
        .route("/api/usage/series", get(trail::series))
        .route("/api/usage/costliest", get(trail::costliest))
        .route("/api/try/{what}", post(trials::call))
        .route("/api/audit", get(trail::records))
        .route("/api/openapi.json", get(([(header::CONTENT_TYPE, "application/json")], OPENAPI)))
        .method_not_allowed_fallback(async || {
            Error::new(StatusCode::METHOD_NOT_ALLOWED, "this route lacks that method")
        })
        .fallback(async || Error::not_found("there is no such route; /api/openapi.json lists them"))
        .layer(middleware::from_fn_with_state(access, authenticate))
        .merge(console::routes())
        .layer(middleware::from_fn_with_state(cordon.clone(), origin::check))
        .with_state(cordon.clone());
    Ok(async move { connections::serve(listener, routes, &cordon).await })
}

async fn describe_host(State(cordon): State<Cordon>) -> axum::Json<Json> {
    let deployment = cordon.deployment();
    axum::Json(json!({
        "version": env!("CARGO_PKG_VERSION"),
        "has_store": cordon.stored_orgs().is_some(),
        "datasources": Vec::from_iter(deployment.datasources.keys()),
        "plans": Vec::from_iter(deployment.plans.keys()),
        "roles": Vec::from_iter(deployment.roles.iter().map(|role| &role.name)),
    }))
}

async fn authenticate(
    State(access): State<Arc<Access>>,
    Extension(connection): Extension<Connection>,
    mut request: Request,
    next: Next,
) -> Result<Response, Error> {
    let admin = access.identify(bearer(request.headers())).map_err(|cause| {
        tracing::warn!(status = 401, cause, "rejected a request to the admin API");
        Error::new(StatusCode::UNAUTHORIZED, "this needs one of the tokens in [admin] tokens")
    })?;
    // Without this, clients that have no token could take the connection's place in the middle of a request.
    let busy = connection.begin_request(&admin.token_name.as_str().into());
    let _busy = busy.map_err(|_| Error::new(StatusCode::TOO_MANY_REQUESTS, "too many requests are in progress"))?;
    if request.method() != Method::GET && request.uri().query().is_some() {
        return Err(Error::invalid("query", "a change takes no parameters"));
    }
    request.extensions_mut().insert(admin);
    let mut response = next.run(request).await;
    response.headers_mut().insert(header::CACHE_CONTROL, HeaderValue::from_static("no-store"));
    Ok(response)
}

impl Access {
    fn identify(&self, secret: Option<&str>) -> Result<Admin, &'static str> {
        let (digest, deployment) = (TokenDigest::of(secret.ok_or("it has no bearer token")?), self.cordon.deployment());
        let configured = &deployment.admin.tokens;
        let mut tokens = configured.iter().chain(self.run_token.iter().filter(|_| configured.is_empty()));
        match tokens.find(|token| token.digest == digest && !deployment.withdrawn.read().revokes(&digest)) {
            Some(token) if token.has_expired() => Err("its token has expired"),
            Some(token) => Ok(Admin { token_name: token.name_or_id() }),
            None => Err("its token is no admin's"),
        }
    }
}

impl Admin {
    fn change(self, org: &str, action: &'static str, details: Json) -> Change {
        Change {
            by: Caller { token_name: Some(self.token_name), ..Caller::new(org.into(), Surface::Admin) },
            action,
            details,
        }
    }
}
