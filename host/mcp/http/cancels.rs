//! Lets a client of the 2025 revisions cancel a call with a notification, which comes as a request of its own.
//!
//! Every client counts its requests from 0. So each is given a random session id to send back, which tells them
//! apart. Nothing is kept for a session.

use std::collections::{HashMap, VecDeque};
use std::hash::BuildHasher;
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::http::{HeaderName, HeaderValue};
use parking_lot::Mutex;
use rmcp::model::RequestId;
use tokio_util::sync::CancellationToken;

use crate::caller::Caller;
use crate::token::TokenDigest;

pub(super) const SESSION_ID: HeaderName = HeaderName::from_static("mcp-session-id");
/// A cancel comes on another connection than its call, and so can overtake it.
const UNMATCHED_ARE_KEPT_FOR: Duration = Duration::from_secs(5);
const MOST_UNMATCHED: usize = 4096;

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
pub(super) struct Cancels(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    running: HashMap<Key, CancellationToken>,
    /// Cancels that found no call, the oldest first. A key can be long, so only its hash is kept, whose seed is secret.
    unmatched: VecDeque<(u64, Instant)>,
}

/// A request in progress, until it is dropped.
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
        let mut state = self.0.lock();
        let cancel = state.running.entry(key.clone()).or_default().clone();
        if state.take_unmatched(&key) {
            cancel.cancel();
        }
        Cancellable { cancel, key, all: self.clone() }
    }

    pub(super) fn cancel(&self, key: &Key) {
        let mut state = self.0.lock();
        match state.running.get(key) {
            Some(cancel) => cancel.cancel(),
            None => state.keep_unmatched(key),
        }
    }
}

impl State {
    fn keep_unmatched(&mut self, key: &Key) {
        if self.unmatched.len() == MOST_UNMATCHED {
            self.unmatched.pop_front();
        }
        self.unmatched.push_back((self.running.hasher().hash_one(key), Instant::now()));
    }

    fn take_unmatched(&mut self, key: &Key) -> bool {
        let expired = self.unmatched.partition_point(|(_, came)| came.elapsed() > UNMATCHED_ARE_KEPT_FOR);
        self.unmatched.drain(..expired);
        let hash = self.running.hasher().hash_one(key);
        let place = self.unmatched.iter().position(|(kept, _)| *kept == hash);
        place.and_then(|place| self.unmatched.remove(place)).is_some()
    }
}

impl Drop for Cancellable {
    fn drop(&mut self) {
        self.all.0.lock().running.remove(&self.key);
    }
}
