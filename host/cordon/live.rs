//! The registry of calls whose work has not ended.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Instant;

use parking_lot::Mutex;
use serde::Serialize;

use crate::audit::AuditRecord;
use crate::call::Call;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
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

struct LiveCall {
    call: Arc<Call>,
    role: Option<String>,
    tool: String,
    datasource: Arc<str>,
    sql: Option<Arc<str>>,
    state: State,
    began: Instant,
}

/// A call, as the admin API shows it.
#[derive(Serialize)]
pub(crate) struct CallInfo {
    pub(crate) audit_id: String,
    pub(crate) org: Arc<str>,
    user: Option<String>,
    role: Option<String>,
    tool: String,
    datasource: Arc<str>,
    sql: Option<Arc<str>>,
    state: State,
    elapsed_ms: f64,
    timeout_ms: f64,
    fuel: Option<u64>,
    max_fuel: Option<u64>,
    memory_bytes: Option<u64>,
    max_memory: u64,
}

/// A call's entry in the registry, which is removed when this is dropped.
pub(super) struct Entry {
    calls: LiveCalls,
    audit_id: String,
}

impl LiveCalls {
    pub(super) fn add(
        &self,
        record: &AuditRecord,
        call: &Arc<Call>,
        datasource: Arc<str>,
        sql: Option<Arc<str>>,
    ) -> Entry {
        let (role, tool) = (record.role.clone(), record.tool.clone());
        let live =
            LiveCall { call: call.clone(), role, tool, datasource, sql, state: State::Queued, began: Instant::now() };
        self.0.lock().insert(record.audit_id.clone(), live);
        Entry { calls: self.clone(), audit_id: record.audit_id.clone() }
    }

    pub(super) fn count(&self, state: State) -> usize {
        self.0.lock().values().filter(|live| live.state == state).count()
    }

    pub(super) fn find(&self, audit_id: &str) -> Option<Arc<Call>> {
        self.0.lock().get(audit_id).map(|live| live.call.clone())
    }

    /// The oldest first.
    pub(super) fn list(&self) -> Vec<CallInfo> {
        let describe = |(audit_id, live): (&String, &LiveCall)| {
            let (Call { caller, limits, .. }, progress) = (&*live.call, live.call.progress.lock());
            CallInfo {
                audit_id: audit_id.clone(),
                org: caller.org.clone(),
                user: caller.user.clone(),
                role: live.role.clone(),
                tool: live.tool.clone(),
                datasource: live.datasource.clone(),
                sql: live.sql.clone(),
                state: live.state,
                elapsed_ms: live.began.elapsed().as_micros() as f64 / 1e3,
                timeout_ms: limits.timeout().as_micros() as f64 / 1e3,
                fuel: progress.usage.fuel,
                max_fuel: limits.max_fuel(),
                memory_bytes: progress.usage.memory_bytes,
                max_memory: limits.max_memory(),
            }
        };
        let mut calls: Vec<CallInfo> = self.0.lock().iter().map(describe).collect();
        calls.sort_by(|one, other| one.audit_id.cmp(&other.audit_id));
        calls
    }
}

impl Entry {
    pub(super) fn set(&self, state: State) {
        if let Some(live) = self.calls.0.lock().get_mut(&self.audit_id) {
            live.state = state;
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
