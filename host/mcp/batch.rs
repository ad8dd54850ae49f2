//! JSON-RPC batches, which rmcp does not read. It is given each message alone, and the answers are joined.

use std::borrow::Cow;

use bytes::Bytes;
use rmcp::ErrorData;
use rmcp::model::{ClientJsonRpcMessage, RequestId, ServerJsonRpcMessage};
use serde_json::Value as Json;

use super::head::Head;
use super::incoming;

/// The only revision that has batches.
pub(super) const REVISION: &str = "2025-03-26";
/// All of a batch's answers are held until the last is ready.
const MOST_MESSAGES: usize = 32;

#[derive(Default)]
pub(super) struct Batch {
    /// Requests with their ids, and notifications.
    pub(super) messages: Vec<(Option<RequestId>, Bytes)>,
    /// An error for each item that is neither.
    pub(super) errors: Vec<Bytes>,
}

pub(super) fn is_batch(message: &[u8]) -> bool {
    message.trim_ascii_start().starts_with(b"[")
}

impl Batch {
    /// The error is the answer to the whole batch, of which nothing may then run.
    pub(super) fn read(text: &[u8], has_revision: bool) -> Result<Self, Bytes> {
        let items: Vec<Json> = serde_json::from_slice(&incoming::shrink_or_reject(text)?).unwrap_or_default();
        if !has_revision {
            return Err(error(None, format!("only the revision {REVISION} has batches; send each message alone")));
        }
        if !(1..=MOST_MESSAGES).contains(&items.len()) {
            return Err(error(None, format!("a batch must hold from 1 to {MOST_MESSAGES} messages")));
        }
        let mut batch = Self::default();
        items.into_iter().try_for_each(|item| batch.add(item))?;
        Ok(batch)
    }

    pub(super) fn ids(&self) -> impl Iterator<Item = &RequestId> {
        self.messages.iter().filter_map(|(id, _)| id.as_ref())
    }

    fn add(&mut self, mut item: Json) -> Result<(), Bytes> {
        // An array of answers has no place for progress.
        if let Some(Json::Object(meta)) = item.pointer_mut("/params/_meta") {
            meta.remove("progressToken");
        }
        let message = Bytes::from(item.to_string());
        let head = Head::of(&message);
        if head.is_initialize() {
            return Err(error(None, "initialize may not be in a batch; send it alone"));
        }
        match serde_json::from_value(item) {
            Ok(ClientJsonRpcMessage::Request(request)) if self.ids().any(|id| *id == request.id) => {
                return Err(error(None, "two requests in the batch have the same id"));
            }
            Ok(ClientJsonRpcMessage::Request(request)) => self.messages.push((Some(request.id), message)),
            Ok(ClientJsonRpcMessage::Notification(_)) => self.messages.push((None, message)),
            _ => self.errors.push(error(head.id, "an item of the batch is not a request or a notification")),
        }
        Ok(())
    }
}

/// None if there are no answers, since an empty array is never sent.
pub(super) fn join(answers: &[Bytes]) -> Option<Vec<u8>> {
    let mut array = Vec::new();
    for answer in answers {
        array.push(if array.is_empty() { b'[' } else { b',' });
        array.extend_from_slice(answer.trim_ascii_end());
    }
    array.push(b']');
    (!answers.is_empty()).then_some(array)
}

pub(super) fn error(id: Option<RequestId>, problem: impl Into<Cow<'static, str>>) -> Bytes {
    let error = ServerJsonRpcMessage::error(ErrorData::invalid_request(problem, None), id);
    serde_json::to_vec(&error).unwrap_or_default().into()
}
