//! What a transport reads of a message before it passes it on.

use rmcp::model::RequestId;
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default)]
pub(super) struct Head {
    /// Empty in an answer.
    pub(super) method: String,
    pub(super) id: Option<RequestId>,
    pub(super) params: Params,
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Params {
    pub(super) request_id: Option<RequestId>,
    pub(super) protocol_version: Option<String>,
}

impl Head {
    /// Empty if the message is malformed, which is for rmcp to say.
    pub(super) fn of(message: &[u8]) -> Self {
        serde_json::from_slice(message).unwrap_or_default()
    }

    pub(super) fn is_initialize(&self) -> bool {
        self.method == "initialize"
    }

    pub(super) fn is_cancel(&self) -> bool {
        self.method == "notifications/cancelled" && self.id.is_none()
    }
}
