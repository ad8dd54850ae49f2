//! One request to `/mcp`: who sends it, its body, and its response.

use std::sync::Arc;

use axum::Extension;
use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::TryStreamExt;
use rmcp::model::RequestId;
use serde::Deserialize;

use super::cancels::{Cancels, Key, SESSION_ID};
use super::{Site, identity};
use crate::http::registry::{Busy, Connection};
use crate::mcp::{incoming, reply};
use crate::semaphore::Load;

/// Room for the longest SQL with every character escaped.
const MAX_BODY_BYTES: usize = 2 * 1024 * 1024;
/// A shorter body can do no harm, so it goes to rmcp as it is, and gets rmcp's own errors.
const CHECKED_BODY_BYTES: usize = 4096;

/// What is read of a message before rmcp gets it.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Head {
    method: String,
    id: Option<RequestId>,
    params: HeadParams,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct HeadParams {
    request_id: Option<RequestId>,
}

pub(super) async fn handle(
    State(site): State<Arc<Site>>,
    Extension(connection): Extension<Connection>,
    request: Request,
) -> Response {
    let (mut parts, body) = request.into_parts();
    let deployment = site.cordon.deployment();
    let caller = match identity::identify(&site, &parts.headers, &deployment).await {
        Ok(caller) => caller,
        Err(rejection) => return rejection.respond(&parts.headers, &deployment),
    };
    // Nothing further on needs the token, so nothing further on can log it.
    parts.headers.remove(header::AUTHORIZATION);
    connection.set_owner(&caller.org);

    let reading = tokio::time::timeout(deployment.http.idle_timeout.0, axum::body::to_bytes(body, MAX_BODY_BYTES));
    let body = match reading.await {
        Ok(Ok(body)) if body.len() < CHECKED_BODY_BYTES => body,
        Ok(Ok(body)) => match incoming::shrink_or_reject(&body) {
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
    let Head { method, id, params } = serde_json::from_slice(&body).unwrap_or_default();
    let session = parts.headers.remove(SESSION_ID);
    let key = |request: Option<RequestId>| Some(Key::new(&caller, session.clone()?, request?));
    // This comes first, since the calls to be cancelled may hold all of their organisation's connections.
    if method == "notifications/cancelled" && id.is_none() {
        key(params.request_id).inspect(|key| site.cancels.cancel(key));
        return StatusCode::ACCEPTED.into_response();
    }
    if let Some(key) = key(id) {
        parts.extensions.insert(Arc::new(site.cancels.add(key)));
    }
    let busy = match connection.begin_request(&caller.org) {
        Ok(busy) => Arc::new(busy),
        Err(load) => return too_busy(load),
    };
    // rmcp keeps the request's extensions until its call has ended.
    parts.extensions.insert(busy.clone());
    parts.extensions.insert(caller);
    let mut response = site.mcp.handle(Request::from_parts(parts, Body::from(body))).await.into_response();
    if method == "initialize" && response.status().is_success() {
        response.headers_mut().insert(SESSION_ID, Cancels::new_session());
    }
    finish(response, busy).await
}

fn too_busy(load: Load) -> Response {
    let (status, reason) = match load {
        Load::Own => {
            (StatusCode::TOO_MANY_REQUESTS, "your organisation's requests hold its share of the connections\n")
        }
        Load::Others => {
            (StatusCode::SERVICE_UNAVAILABLE, "other organisations' requests hold the host's connections\n")
        }
    };
    (status, [(header::RETRY_AFTER, "1")], reason).into_response()
}

/// A response is one JSON message, or a stream with one message in each piece.
async fn finish(response: Response, busy: Arc<Busy>) -> Response {
    let finish_message =
        move |message| Bytes::from_owner(Unsent { message: reply::fill_in(message), _busy: busy.clone() });
    let (parts, body) = response.into_parts();
    let body = match parts.headers.get(header::CONTENT_TYPE).map(|kind| kind.as_bytes()) {
        Some(b"text/event-stream") => Body::from_stream(body.into_data_stream().map_ok(finish_message)),
        _ => finish_message(axum::body::to_bytes(body, usize::MAX).await.unwrap_or_default()).into(),
    };
    Response::from_parts(parts, body)
}

/// hyper drops this when it has written the message. Until then, the request counts as in progress.
struct Unsent {
    message: Bytes,
    _busy: Arc<Busy>,
}

impl AsRef<[u8]> for Unsent {
    fn as_ref(&self) -> &[u8] {
        &self.message
    }
}
