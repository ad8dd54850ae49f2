//! One request to `/mcp`: who sends it, its body, and its response.

use std::sync::Arc;

use axum::Extension;
use axum::body::{Body, Bytes};
use axum::extract::{Request, State};
use axum::http::request::Parts;
use axum::http::{Method, StatusCode, header};
use axum::response::{IntoResponse, Response};
use futures_util::future::join_all;
use futures_util::{FutureExt, TryStreamExt};
use rmcp::model::RequestId;

use super::cancels::{Cancels, Key, SESSION_ID};
use super::{Site, identity};
use crate::caller::Caller;
use crate::http::registry::{Busy, Connection};
use crate::mcp::batch::{self, Batch};
use crate::mcp::head::Head;
use crate::mcp::{incoming, reply};
use crate::semaphore::Load;

/// Room for the longest SQL with every character escaped.
const MAX_BODY_BYTES: usize = 2 * 1024 * 1024;
/// A shorter body can do no harm, so it goes to rmcp as it is, and gets rmcp's own errors.
const CHECKED_BODY_BYTES: usize = 4096;
const PROTOCOL_VERSION: &str = "mcp-protocol-version";
const JSON: &str = "application/json";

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
        Ok(Ok(body)) if parts.method == Method::POST && batch::is_batch(&body) => {
            return serve_batch(&site, &connection, caller, parts, body).await;
        }
        Ok(Ok(body)) if body.len() < CHECKED_BODY_BYTES => body,
        Ok(Ok(body)) => match incoming::shrink_or_reject(&body) {
            Ok(checked) => checked.into(),
            Err(error) => return bad_request(error.into()),
        },
        Ok(Err(_)) => {
            return (StatusCode::PAYLOAD_TOO_LARGE, "the body is incomplete, or larger than 2 MiB\n").into_response();
        }
        Err(_) => return (StatusCode::REQUEST_TIMEOUT, "the body came too slowly\n").into_response(),
    };
    serve_message(&site, &connection, caller, parts, body).await
}

/// Each message is a request of its own to all that follows, so it meets the same limits.
async fn serve_batch(site: &Site, connection: &Connection, caller: Caller, parts: Parts, body: Bytes) -> Response {
    let has_revision = parts.headers.get_all(PROTOCOL_VERSION).iter().all(|named| named == batch::REVISION);
    let Batch { messages, errors: mut answers } = match Batch::read(&body, has_revision) {
        Ok(batch) => batch,
        Err(error) => return bad_request(error),
    };
    let serve = |(id, message)| {
        serve_message(site, connection, caller.clone(), parts.clone(), message).map(|response| (id, response))
    };
    let mut responses: Vec<(Option<RequestId>, Response)> = join_all(messages.into_iter().map(serve)).await;
    // A wrong header or a busy host has turned them all away.
    if !responses.is_empty()
        && responses.iter().all(|(_, response)| !response.status().is_success() && !is_json(response))
    {
        return responses.swap_remove(0).1;
    }
    let mut busy = Vec::new();
    for (id, mut response) in responses.into_iter().filter(|(id, _)| id.is_some()) {
        busy.extend(response.extensions_mut().remove::<Arc<Busy>>());
        answers.push(match is_json(&response) {
            true => axum::body::to_bytes(response.into_body(), usize::MAX).await.unwrap_or_default(),
            false => batch::error(id, format!("the request was turned away: {}", response.status())),
        });
    }
    let Some(array) = batch::join(&answers) else { return StatusCode::ACCEPTED.into_response() };
    ([(header::CONTENT_TYPE, JSON)], Bytes::from_owner(Unsent { message: array.into(), _busy: busy })).into_response()
}

async fn serve_message(
    site: &Site,
    connection: &Connection,
    caller: Caller,
    mut parts: Parts,
    body: Bytes,
) -> Response {
    let head = Head::of(&body);
    let session = parts.headers.remove(SESSION_ID);
    let key = |request: Option<RequestId>| Some(Key::new(&caller, session.clone()?, request?));
    // This comes first, since the calls to be cancelled may hold all of their organisation's connections.
    if head.is_cancel() {
        key(head.params.request_id).inspect(|key| site.cancels.cancel(key));
        return StatusCode::ACCEPTED.into_response();
    }
    if let Some(key) = key(head.id.clone()) {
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
    if head.is_initialize() && response.status().is_success() {
        response.headers_mut().insert(SESSION_ID, Cancels::new_session());
    }
    // A batch takes this over, until its whole answer is written.
    response.extensions_mut().insert(busy.clone());
    finish(response, busy).await
}

fn is_json(response: &Response) -> bool {
    response.headers().get(header::CONTENT_TYPE).is_some_and(|kind| kind == JSON)
}

fn bad_request(error: Bytes) -> Response {
    (StatusCode::BAD_REQUEST, [(header::CONTENT_TYPE, JSON)], error).into_response()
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
        move |message| Bytes::from_owner(Unsent { message: reply::fill_in(message), _busy: vec![busy.clone()] });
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
    _busy: Vec<Arc<Busy>>,
}

impl AsRef<[u8]> for Unsent {
    fn as_ref(&self) -> &[u8] {
        &self.message
    }
}
