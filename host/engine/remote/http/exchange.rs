//! A request that is safe to repeat, and is repeated while its reply is lost or says "later".

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use jiff::fmt::rfc2822::DateTimeParser;
use reqwest::header::{HeaderMap, RETRY_AFTER};
use reqwest::{Request, RequestBuilder, StatusCode};
use serde::Deserialize;

use super::{Origin, broken, read_body};
use crate::call::Fault;
use crate::engine::remote::faults::{self, Cause};
use crate::engine::remote::{Backoff, Task};
use crate::text::cut;

/// About four seconds of pauses.
const MOST_ATTEMPTS: usize = 10;
const LARGEST_STATUS: u64 = 1024 * 1024;

#[derive(Clone, Copy)]
pub(in crate::engine) struct Exchange {
    /// No pause goes past it.
    pub(in crate::engine) deadline: Instant,
    pub(in crate::engine) most_bytes: u64,
    /// Once a statement runs, a server that cannot be reached is worth waiting for.
    pub(in crate::engine) is_under_way: bool,
    pub(in crate::engine) is_transient: fn(&Reply) -> bool,
}

impl Exchange {
    pub(in crate::engine) fn for_task(task: &Task<'_>) -> Self {
        Self { most_bytes: task.largest_transfer(), ..Self::until(task.deadline.at) }
    }

    /// For a short reply.
    pub(in crate::engine) fn until(deadline: Instant) -> Self {
        Self { deadline, most_bytes: LARGEST_STATUS, is_under_way: false, is_transient: Reply::is_busy }
    }

    /// For a caller that repeats it anyway.
    pub(in crate::engine) fn once() -> Self {
        Self::until(Instant::now())
    }
}

pub(in crate::engine) struct Reply {
    pub(in crate::engine) status: StatusCode,
    pub(in crate::engine) headers: HeaderMap,
    pub(in crate::engine) is_oversized: bool,
    body: Vec<u8>,
}

impl Reply {
    pub(in crate::engine) fn is_busy(&self) -> bool {
        matches!(self.status.as_u16(), 429 | 500 | 502..=504)
    }

    pub(in crate::engine) fn json<'a, T: Deserialize<'a>>(&'a self) -> Result<T, Fault> {
        serde_json::from_slice(&self.body).map_err(faults::garbled)
    }

    /// Given in seconds, or as a date.
    pub(in crate::engine) fn retry_after(&self) -> Duration {
        let text = self.headers.get(RETRY_AFTER).and_then(|value| value.to_str().ok()).unwrap_or_default();
        let until =
            || DateTimeParser::new().parse_timestamp(text).ok()?.duration_since(Timestamp::now()).try_into().ok();
        text.parse::<u32>().ok().map(|seconds| Duration::from_secs(seconds.into())).or_else(until).unwrap_or_default()
    }

    /// For a failure that has no code of the engine's own.
    pub(in crate::engine) fn fault(&self) -> Fault {
        let cause = match self.status.as_u16() {
            300..=399 => Cause::Redirect,
            401 | 403 => Cause::Login,
            429 => Cause::Busy,
            500.. => Cause::Unavailable,
            _ => Cause::Other,
        };
        faults::classify(cause, self.status.as_str(), cut(&String::from_utf8_lossy(&self.body), 4096), "")
    }
}

impl Origin {
    /// When the attempts or the time run out, the last reply stands.
    pub(in crate::engine) async fn exchange(
        &self,
        terms: Exchange,
        request: impl Fn() -> RequestBuilder,
    ) -> Result<Reply, Fault> {
        self.exchange_noting(terms, request, &AtomicBool::new(false)).await
    }

    /// Keeps `may_have_acted` true unless each attempt has failed to leave or was turned away, also if this is dropped.
    pub(in crate::engine) async fn exchange_noting(
        &self,
        terms: Exchange,
        request: impl Fn() -> RequestBuilder,
        may_have_acted: &AtomicBool,
    ) -> Result<Reply, Fault> {
        let (mut backoff, mut attempts, mut has_renewed) = (Backoff::default(), 0, false);
        loop {
            let request = self.authorise(request()).await?;
            let earlier = may_have_acted.swap(true, Relaxed);
            let outcome = self.attempt(request, terms.most_bytes).await;
            let was_turned_away = |reply: &Reply| reply.status.is_redirection() || reply.status.is_client_error();
            may_have_acted
                .store(earlier || !outcome.as_ref().map_or_else(reqwest::Error::is_connect, was_turned_away), Relaxed);
            attempts += 1;
            let pause = match &outcome {
                Ok(reply)
                    if reply.status == StatusCode::UNAUTHORIZED && !has_renewed && self.credentials.forget().await =>
                {
                    has_renewed = true;
                    continue;
                }
                Ok(reply) if (terms.is_transient)(reply) => Some(reply.retry_after().max(backoff.next_pause())),
                Err(error) if terms.is_under_way || !error.is_connect() => Some(backoff.next_pause()),
                _ => None,
            };
            match pause.filter(|pause| attempts < MOST_ATTEMPTS && Instant::now() + *pause < terms.deadline) {
                Some(pause) => tokio::time::sleep(pause).await,
                None => return outcome.map_err(broken),
            }
        }
    }

    async fn attempt(&self, request: Request, most_bytes: u64) -> reqwest::Result<Reply> {
        let response = self.client.execute(request).await?;
        let (status, headers) = (response.status(), response.headers().clone());
        let body = read_body(response, most_bytes).await?;
        Ok(Reply { status, headers, is_oversized: body.len() as u64 > most_bytes, body })
    }
}
