//! The batches in progress, whose answers rmcp gives one by one.

use bytes::Bytes;
use parking_lot::Mutex;
use rmcp::model::RequestId;

use super::as_line;
use crate::mcp::batch::{self, Batch};
use crate::mcp::head::Head;

/// Their answers take no room in the outbox while they wait, so they need a bound of their own.
const MOST_IN_PROGRESS: usize = 32;

#[derive(Default)]
pub(super) struct Batches(Mutex<State>);

#[derive(Default)]
struct State {
    has_revision: bool,
    open: Vec<Open>,
}

struct Open {
    awaited: Vec<RequestId>,
    answers: Vec<Bytes>,
}

impl Batches {
    /// Gives the messages for rmcp, and the line for the client if that needs none of rmcp's answers.
    pub(super) fn begin(&self, text: &[u8]) -> (Vec<Bytes>, Option<Bytes>) {
        let mut state = self.0.lock();
        match Batch::read(text, state.has_revision).and_then(|batch| state.admit(batch)) {
            Ok(batch) => {
                state.open.push(Open { awaited: batch.ids().cloned().collect(), answers: batch.errors });
                (batch.messages.into_iter().map(|(_, message)| message).collect(), state.take_finished())
            }
            Err(error) => (Vec::new(), Some(as_line(error.into()).into())),
        }
    }

    /// For each message on its way to rmcp. That never answers a cancelled call, so a cancel can finish a batch.
    pub(super) fn notice(&self, message: &[u8]) -> Option<Bytes> {
        let (head, mut state) = (Head::of(message), self.0.lock());
        if head.is_initialize() {
            state.has_revision = head.params.protocol_version.as_deref() == Some(batch::REVISION);
        } else if head.is_cancel() {
            state.stop_awaiting(&head.params.request_id?);
        }
        state.take_finished()
    }

    /// For each line from rmcp. Gives what to send in its place.
    pub(super) fn gather(&self, line: Bytes) -> Option<Bytes> {
        let mut state = self.0.lock();
        let id = if state.open.is_empty() { None } else { Head::of(&line).id };
        let Some(open) = id.and_then(|id| state.stop_awaiting(&id)) else { return Some(line) };
        open.answers.push(line);
        state.take_finished()
    }
}

impl State {
    fn admit(&self, batch: Batch) -> Result<Batch, Bytes> {
        if self.open.len() >= MOST_IN_PROGRESS {
            return Err(batch::error(None, format!("{MOST_IN_PROGRESS} batches are in progress; wait for an answer")));
        }
        // rmcp would answer only one of the two.
        if batch.ids().any(|id| self.open.iter().any(|open| open.awaited.contains(id))) {
            return Err(batch::error(None, "a request in the batch has the id of one in progress"));
        }
        Ok(batch)
    }

    fn stop_awaiting(&mut self, id: &RequestId) -> Option<&mut Open> {
        let open = self.open.iter_mut().find(|open| open.awaited.contains(id))?;
        open.awaited.retain(|awaited| awaited != id);
        Some(open)
    }

    fn take_finished(&mut self) -> Option<Bytes> {
        let place = self.open.iter().position(|open| open.awaited.is_empty())?;
        Some(as_line(batch::join(&self.open.remove(place).answers)?).into())
    }
}
