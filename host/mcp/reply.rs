//! A tool's result, which holds the Envelope twice: as text, and as `structuredContent`.
//!
//! rmcp takes the second only as a tree of JSON values, which needs twenty times the memory of the text. So rmcp
//! is given a placeholder, and each transport puts the text in its place on the way out.

use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use bytes::Bytes;
use rmcp::model::{CallToolResult, ContentBlock};
use serde::{Deserialize, Serialize};

use crate::threads::BACKGROUND;
use crate::{Envelope, os};

const PLACEHOLDER: &str = r#"{"same_as":"content"}"#;
/// Like the placeholder, this cannot occur inside a JSON string, where each quote is escaped.
const TEXT_KEY: &str = r#""text":"#;

/// After a message of this size, freed memory is given back to the system.
const LARGE_MESSAGE_BYTES: usize = 256 * 1024;
const RELEASE_AFTER: Duration = Duration::from_secs(1);

pub(super) struct Reply(pub(super) CallToolResult);

impl<T: Serialize> From<Envelope<T>> for Reply {
    fn from(envelope: Envelope<T>) -> Self {
        let text = serde_json::to_string(&envelope).expect("an Envelope has only text for keys");
        let mut result = CallToolResult::success(vec![ContentBlock::text(text)]);
        result.structured_content = serde_json::from_str(PLACEHOLDER).ok();
        result.is_error = Some(envelope.refusal.is_some());
        Self(result)
    }
}

/// Replaces the placeholder in one whole message with the Envelope. Other messages pass unchanged.
pub(super) fn fill_in(message: Bytes) -> Bytes {
    release_memory_after(&message);
    let filled = str::from_utf8(&message).ok().and_then(|text| {
        let (before, after) = text.rsplit_once(PLACEHOLDER)?;
        let (_, content) = before.split_once(TEXT_KEY)?;
        let envelope = String::deserialize(&mut serde_json::Deserializer::from_str(content)).ok()?;
        Some([before, &envelope, after].concat())
    });
    filled.map_or(message, Bytes::from)
}

/// A second after a large message, gives free memory back to the system. Messages in that second share the work.
pub(super) fn release_memory_after(message: &[u8]) {
    static IS_PENDING: AtomicBool = AtomicBool::new(false);
    if message.len() >= LARGE_MESSAGE_BYTES && !IS_PENDING.swap(true, Ordering::Relaxed) {
        BACKGROUND.spawn(|| {
            thread::sleep(RELEASE_AFTER);
            IS_PENDING.store(false, Ordering::Relaxed);
            os::release_free_memory();
        });
    }
}
