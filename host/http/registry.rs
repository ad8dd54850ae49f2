//! The open connections. When there is no room for another, an idle one is closed.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio_util::sync::CancellationToken;

use crate::semaphore::{FairSemaphore, Load, Permit};

/// A connection is given this long to send a request before it can lose its place.
const GRACE: Duration = Duration::from_millis(250);

pub(crate) struct Registry {
    max_connections: usize,
    /// For connections with a request in progress, which are never closed for another.
    busy: FairSemaphore,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    entries: HashMap<u64, Entry>,
    last_id: u64,
}

struct Entry {
    /// None until it has shown credentials. All such connections count as one owner's.
    owner: Option<Arc<str>>,
    requests: usize,
    idle_since: Instant,
    close: CancellationToken,
}

/// A handle on one connection's entry.
#[derive(Clone)]
pub(crate) struct Connection {
    registry: Arc<Registry>,
    id: u64,
    /// Fires when the connection has lost its place.
    pub(crate) close: CancellationToken,
}

/// A request is in progress until this is dropped.
pub(crate) struct Busy {
    connection: Connection,
    _permit: Permit,
}

impl Registry {
    pub(crate) fn new(max_connections: u32) -> Arc<Self> {
        let busy = FairSemaphore::new(max_connections.into());
        Arc::new(Self { max_connections: max_connections as usize, busy, state: Mutex::default() })
    }

    pub(crate) fn is_full(&self) -> bool {
        self.state.lock().entries.len() >= self.max_connections
    }

    /// None if it is full, and no connection can be closed yet.
    pub(crate) fn try_add(self: &Arc<Self>) -> Option<Connection> {
        let mut state = self.state.lock();
        if state.entries.len() >= self.max_connections {
            let id = state.next_to_close()?;
            state.entries.remove(&id)?.close.cancel();
        }
        state.last_id += 1;
        let (id, close) = (state.last_id, CancellationToken::new());
        state.entries.insert(id, Entry { owner: None, requests: 0, idle_since: Instant::now(), close: close.clone() });
        Some(Connection { registry: self.clone(), id, close })
    }
}

impl State {
    /// The longest idle connection of the owner with the most idle ones.
    fn next_to_close(&self) -> Option<u64> {
        let idle = self.entries.iter().filter(|(_, entry)| entry.requests == 0);
        let mut counts: HashMap<&Option<Arc<str>>, usize> = HashMap::new();
        idle.clone().for_each(|(_, entry)| *counts.entry(&entry.owner).or_default() += 1);
        let (id, entry) = idle.max_by_key(|(_, entry)| (counts[&entry.owner], Reverse(entry.idle_since)))?;
        (entry.idle_since.elapsed() >= GRACE).then_some(*id)
    }
}

impl Connection {
    /// For a request whose credentials are good. The connection's idle time starts anew.
    pub(crate) fn set_owner(&self, org: &Arc<str>) {
        self.update(|entry| (entry.owner, entry.idle_since) = (Some(org.clone()), Instant::now()));
    }

    /// Fails if `org` may have no more requests in progress, and says whose load that is.
    pub(crate) fn begin_request(&self, org: &Arc<str>) -> Result<Busy, Load> {
        let permit = self.registry.busy.try_acquire(org, 1).ok_or_else(|| self.registry.busy.load_on(org))?;
        self.update(|entry| entry.requests += 1);
        Ok(Busy { connection: self.clone(), _permit: permit })
    }

    pub(crate) fn remove(&self) {
        self.registry.state.lock().entries.remove(&self.id);
    }

    fn update(&self, change: impl FnOnce(&mut Entry)) {
        self.registry.state.lock().entries.get_mut(&self.id).map(change);
    }
}

impl Drop for Busy {
    fn drop(&mut self) {
        self.connection.update(|entry| (entry.requests, entry.idle_since) = (entry.requests - 1, Instant::now()));
    }
}
