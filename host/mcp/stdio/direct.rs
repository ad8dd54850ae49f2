//! Answers a well-formed tool call without rmcp, whose way from a line to a handler and back costs more than a
//! look-up does. Whatever is in doubt is left to rmcp, which has the protocol's errors.

use std::collections::hash_map::{Entry, HashMap};
use std::future::ready;
use std::sync::{Arc, OnceLock};

use parking_lot::Mutex;
use rmcp::model::{
    CallToolRequestMethod, CallToolRequestParams, CancelledNotification, JsonRpcNotification, JsonRpcVersion2_0,
    ProgressNotification, ProtocolVersion, RequestId, RequestMetaObject, ServerJsonRpcMessage,
};
use rmcp::{Peer, RoleServer};
use serde::Deserialize;
use tokio_util::sync::CancellationToken;

use super::Outbox;
use crate::audit::Surface;
use crate::cordon::Caller;
use crate::mcp::Server;
use crate::mcp::call::{Client, Reply};
use crate::threads::WORKERS;

/// From this revision on, a request describes its client, and a result names its type.
const STATELESS: ProtocolVersion = ProtocolVersion::V_2026_07_28;
/// Holds the Envelope of a look-up without growing.
const USUAL_ENVELOPE_BYTES: usize = 1024;

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
#[expect(dead_code, reason = "the types of two fields check their values")]
struct ToolCall {
    jsonrpc: JsonRpcVersion2_0,
    id: RequestId,
    method: CallToolRequestMethod,
    params: CallToolRequestParams,
}

pub(super) struct Direct {
    /// Set once rmcp has opened the session.
    peer: Arc<OnceLock<Peer<RoleServer>>>,
    calls: Arc<Calls>,
}

struct Calls {
    server: Server,
    org: Arc<str>,
    outbox: Outbox,
    running: Mutex<HashMap<RequestId, CancellationToken>>,
}

impl Direct {
    pub(super) fn new(server: Server, org: Arc<str>, outbox: Outbox) -> Self {
        Self { peer: Arc::default(), calls: Arc::new(Calls { server, org, outbox, running: Mutex::default() }) }
    }

    pub(super) fn peer(&self) -> Arc<OnceLock<Peer<RoleServer>>> {
        self.peer.clone()
    }

    /// Whether `line` is dealt with. If not, it is rmcp's.
    pub(super) fn takes(&self, line: &[u8]) -> bool {
        WORKERS.expect_job();
        let Ok(ToolCall { id, params, .. }) = serde_json::from_slice(line) else { return self.takes_cancel(line) };
        let Some(revision) = self.revision_of(params.meta.as_ref()) else { return false };
        let cancel = CancellationToken::new();
        match self.calls.running.lock().entry(id.clone()) {
            Entry::Vacant(place) => place.insert(cancel.clone()),
            Entry::Occupied(_) => return false,
        };
        // Boxed, since spawning moves a future several times.
        tokio::spawn(Box::pin(self.calls.clone().answer(id, params, revision, cancel)));
        true
    }

    fn takes_cancel(&self, line: &[u8]) -> bool {
        let message = serde_json::from_slice::<JsonRpcNotification<CancelledNotification>>(line);
        let id = message.ok().and_then(|message| message.notification.params.request_id);
        id.and_then(|id| self.calls.running.lock().remove(&id)).inspect(CancellationToken::cancel).is_some()
    }

    /// None if rmcp might refuse a request with this `_meta`.
    fn revision_of(&self, meta: Option<&RequestMetaObject>) -> Option<ProtocolVersion> {
        let handshake = self.peer.get()?.peer_info();
        let Some((meta, named)) = meta.and_then(|meta| Some((meta, meta.protocol_version()?))) else {
            return Some(handshake?.protocol_version.clone());
        };
        (ProtocolVersion::KNOWN_VERSIONS.contains(&named) && meta.missing_required_keys(&STATELESS).is_empty())
            .then_some(named)
    }
}

impl Calls {
    async fn answer(
        self: Arc<Self>,
        id: RequestId,
        request: CallToolRequestParams,
        revision: ProtocolVersion,
        cancel: CancellationToken,
    ) {
        let caller = Caller::new(self.org.clone(), Surface::McpStdio);
        let client = Client {
            cancel: &cancel,
            progress_token: request.meta.as_ref().and_then(RequestMetaObject::get_progress_token),
            notify: |progress| {
                let message = ServerJsonRpcMessage::notification(ProgressNotification::new(progress).into());
                ready(line_of(&message).map(|line| self.outbox.offer(line)))
            },
        };
        let outcome = self.server.call(caller, request, client).await;
        if cancel.is_cancelled() {
            return;
        }
        self.running.lock().remove(&id);
        let line = match &outcome {
            Ok(reply) => line_of_reply(&id, reply, &revision),
            Err(error) => line_of(&ServerJsonRpcMessage::error(error.clone(), Some(id))),
        };
        self.outbox.send(line.expect("a message is JSON")).await;
        // The line is written before the Envelope is freed.
        tokio::task::yield_now().await;
    }
}

fn line_of(message: &ServerJsonRpcMessage) -> serde_json::Result<Vec<u8>> {
    let mut line = serde_json::to_vec(message)?;
    line.push(b'\n');
    Ok(line)
}

/// What rmcp makes of a `CallToolResult`. It holds the Envelope twice, and here that is serialised once.
fn line_of_reply(id: &RequestId, reply: &Reply, revision: &ProtocolVersion) -> serde_json::Result<Vec<u8>> {
    let mut envelope = Vec::with_capacity(USUAL_ENVELOPE_BYTES);
    serde_json::to_writer(&mut envelope, reply)?;
    let mut line = Vec::with_capacity(3 * envelope.len());
    line.extend(br#"{"jsonrpc":"2.0","id":"#);
    serde_json::to_writer(&mut line, id)?;
    line.extend(br#","result":{"#);
    if revision.as_str() >= STATELESS.as_str() {
        line.extend(br#""resultType":"complete","#);
    }
    line.extend(br#""content":[{"type":"text","text":""#);
    for &byte in &envelope {
        // Compact JSON has no other byte that a string must escape.
        if matches!(byte, b'"' | b'\\') {
            line.push(b'\\');
        }
        line.push(byte);
    }
    line.extend(br#""}],"structuredContent":"#);
    line.extend(&envelope);
    line.extend(br#","isError":"#);
    serde_json::to_writer(&mut line, &reply.is_refusal())?;
    line.extend(b"}}\n");
    Ok(line)
}
