//! Lets a client of the 2025 revisions cancel a call with a notification, which comes as a request of its own.
//!
//! Every client counts its requests from 0. So each is given a random session id to send back, which tells them
//! apart. Nothing is kept for a session.

use std::collections::HashMap;
use std::sync::Arc;

use axum::http::{HeaderName, HeaderValue};
use parking_lot::Mutex;
use rmcp::model::RequestId;
use tokio_util::sync::CancellationToken;

use crate::caller::Caller;
use crate::token::TokenDigest;

pub(super) const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");

/// Someone who learns another's session id still cannot cancel its calls.
#[derive(Clone, PartialEq, Eq, Hash)]
pub(super) struct Key {
    org: Arc<str>,
    user: Option<String>,
    token: Option<TokenDigest>,
    session: HeaderValue,
    request: RequestId,
}

impl Key {
    pub(super) fn new(Caller { org, user, token, .. }: &Caller, session: HeaderValue, request: RequestId) -> Self {
        Self { org: org.clone(), user: user.clone(), token: *token, session, request }
    }
}

/// The requests in progress that have a session id.
#[derive(Clone, Default)]
pub(super) struct Cancels(Arc<Mutex<HashMap<Key, CancellationToken>>>);

/// One of those, until it is dropped.
pub(in crate::mcp) struct Cancellable {
    pub(in crate::mcp) cancel: CancellationToken,
    key: Key,
    all: Cancels,
}

impl Cancels {
    pub(super) fn new_session() -> HeaderValue {
        HeaderValue::try_from(uuid::Uuid::new_v4().to_string()).expect("a UUID is fit for a header")
    }

    pub(super) fn add(&self, key: Key) -> Cancellable {
        Cancellable { cancel: self.0.lock().entry(key.clone()).or_default().clone(), key, all: self.clone() }
    }

    pub(super) fn cancel(&self, key: &Key) {
        self.0.lock().get(key).into_iter().for_each(CancellationToken::cancel);
    }
}

impl Drop for Cancellable {
    fn drop(&mut self) {
        self.all.0.lock().remove(&self.key);
    }
}
