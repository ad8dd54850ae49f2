//! The registry of calls whose work has not ended.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;

use crate::call::Call;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum State {
    /// It waits for one of its organisation's slots.
    Queued,
    /// It holds a slot.
    Running,
    /// It was answered long ago, and its engine has not confirmed that it stopped.
    Abandoned,
}

/// By audit id.
#[derive(Clone, Default)]
pub(super) struct LiveCalls(Arc<Mutex<HashMap<String, LiveCall>>>);

type LiveCall = (Arc<Call>, State);

/// A call's entry in the registry, which is removed when this is dropped.
pub(super) struct Entry {
    calls: LiveCalls,
    audit_id: String,
}

impl LiveCalls {
    pub(super) fn add(&self, audit_id: &str, call: &Arc<Call>) -> Entry {
        self.0.lock().insert(audit_id.to_owned(), (call.clone(), State::Queued));
        Entry { calls: self.clone(), audit_id: audit_id.to_owned() }
    }

    pub(super) fn count(&self, state: State) -> usize {
        self.0.lock().values().filter(|(_, own)| *own == state).count()
    }
}

impl Entry {
    pub(super) fn set(&self, state: State) {
        if let Some((_, own)) = self.calls.0.lock().get_mut(&self.audit_id) {
            *own = state;
        }
    }

    pub(super) fn remove(&self) {
        self.calls.0.lock().remove(&self.audit_id);
    }
}

impl Drop for Entry {
    fn drop(&mut self) {
        self.remove();
    }
}
