//! Bounds the connections to a server, shares them between organisations, and closes idle ones.

use std::any::Any;
use std::collections::{BTreeMap, VecDeque};
use std::num::NonZero;
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::Mutex;
use tokio::task::JoinHandle;
use tokio::time::Instant;

use crate::call::{Call, Fault};
use crate::engine::Server;
use crate::semaphore::{FairSemaphore, Permit};

/// Over all datasources on one server. It is under half of what PostgreSQL accepts by default.
const DEFAULT_MAX_CONNECTIONS: u64 = 48;
const UNBOUNDED: u64 = u32::MAX as u64;
const MOST_IDLE_FOR_A_DATASOURCE: u64 = 8;
/// An idle connection holds a place on the server, and a firewall may drop it without a word.
const LONGEST_IDLE: Duration = Duration::from_secs(30);

/// By host and port.
static SERVERS: Mutex<BTreeMap<String, Weak<ServerPool>>> = Mutex::new(BTreeMap::new());

/// The connections to one database.
pub(super) struct Pool {
    id: u64,
    limit: Mutex<Arc<ConnectionLimit>>,
    server: Arc<ServerPool>,
}

/// A datasource's `max_connections`. All databases of a template share it.
pub(crate) struct ConnectionLimit {
    max: AtomicU64,
    leases: AtomicU64,
    in_use: FairSemaphore,
}

/// The connections of all datasources on one server.
struct ServerPool {
    in_use: FairSemaphore,
    longest_idle: Duration,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    max_connections: u64,
    leases: u64,
    /// The longest idle first.
    idle: VecDeque<Idle>,
    expiry_task: Option<JoinHandle<()>>,
}

struct Idle {
    pool: u64,
    limit: Arc<ConnectionLimit>,
    expires: Instant,
    connection: Box<dyn Any + Send>,
}

/// The right to have one connection in use.
pub(super) struct Lease {
    server: Arc<ServerPool>,
    limit: Arc<ConnectionLimit>,
    _permits: [Permit; 2],
}

/// Those in use and those that are idle, on all servers.
pub(crate) fn count_connections() -> [u64; 2] {
    let servers: Vec<_> = SERVERS.lock().values().filter_map(Weak::upgrade).collect();
    servers.iter().fold([0, 0], |[in_use, idle], server| {
        let state = server.state.lock();
        [in_use + state.leases, idle + state.idle.len() as u64]
    })
}

impl ConnectionLimit {
    pub(crate) fn unbounded() -> Arc<Self> {
        Arc::new(Self { max: UNBOUNDED.into(), leases: 0.into(), in_use: FairSemaphore::new(UNBOUNDED) })
    }

    pub(crate) fn resize(&self, max: Option<NonZero<u32>>) {
        let max = max.map_or(UNBOUNDED, |max| max.get().into());
        self.max.store(max, Ordering::Relaxed);
        self.in_use.resize(max, 0);
    }
}

impl Pool {
    pub(super) fn new(server: &Server) -> Self {
        // The other engines speak HTTP, where a connection holds no place on the server.
        let max_connections = server.default_port().map_or(UNBOUNDED, |_| DEFAULT_MAX_CONNECTIONS);
        let address = server.addresses();
        let mut servers = SERVERS.lock();
        servers.retain(|_, server| server.strong_count() > 0);
        let known = servers.get(&address).and_then(Weak::upgrade);
        let server = known.unwrap_or_else(|| ServerPool::new(max_connections, LONGEST_IDLE));
        servers.insert(address, Arc::downgrade(&server));
        Self::on(server)
    }

    fn on(server: Arc<ServerPool>) -> Self {
        static POOLS: AtomicU64 = AtomicU64::new(0);
        Self { id: POOLS.fetch_add(1, Ordering::Relaxed), limit: ConnectionLimit::unbounded().into(), server }
    }

    /// A limit above the server's bound raises that too.
    pub(super) fn set_limit(&self, limit: &Arc<ConnectionLimit>) {
        *self.limit.lock() = limit.clone();
        let (max, mut state) = (limit.max.load(Ordering::Relaxed), self.server.state.lock());
        state.close_idle_beyond(limit);
        state.max_connections = state.max_connections.max(if max == UNBOUNDED { 0 } else { max });
        self.server.in_use.resize(state.max_connections, 0);
    }

    pub(super) async fn lease(&self, call: &Call) -> Result<Lease, Fault> {
        let limit = self.limit.lock().clone();
        let permits = [call.acquire(&limit.in_use, 1).await?, call.acquire(&self.server.in_use, 1).await?];
        self.server.state.lock().leases += 1;
        limit.leases.fetch_add(1, Ordering::Relaxed);
        Ok(Lease { server: self.server.clone(), limit, _permits: permits })
    }

    /// The connection that was used last. If there is none, it makes room on the server for a new one.
    pub(super) fn take_idle<C: 'static>(&self, lease: &Lease) -> Option<C> {
        let mut state = self.server.state.lock();
        state.close_expired();
        if let Some(newest) = state.idle.iter().rposition(|idle| idle.pool == self.id) {
            return state.idle.remove(newest)?.connection.downcast().ok().map(|connection| *connection);
        }
        state.close_idle_beyond(&lease.limit);
        let room = state.max_connections.saturating_sub(state.leases) as usize;
        let excess = state.idle.len().saturating_sub(room);
        state.idle.drain(..excess);
        None
    }

    pub(super) fn keep(&self, connection: impl Any + Send) {
        let limit = self.limit.lock().clone();
        let mut state = self.server.state.lock();
        let most = limit.max.load(Ordering::Relaxed).min(MOST_IDLE_FOR_A_DATASOURCE) as usize;
        if state.idle.iter().filter(|idle| idle.pool == self.id).count() < most {
            let expires = Instant::now() + self.server.longest_idle;
            state.idle.push_back(Idle { pool: self.id, limit, expires, connection: Box::new(connection) });
        }
        if state.expiry_task.as_ref().is_none_or(JoinHandle::is_finished) {
            state.expiry_task = Some(tokio::spawn(close_as_they_expire(Arc::downgrade(&self.server))));
        }
    }
}

impl Drop for Pool {
    fn drop(&mut self) {
        self.server.state.lock().idle.retain(|idle| idle.pool != self.id);
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.server.state.lock().leases -= 1;
        self.limit.leases.fetch_sub(1, Ordering::Relaxed);
    }
}

impl ServerPool {
    fn new(max_connections: u64, longest_idle: Duration) -> Arc<Self> {
        let state = Mutex::new(State { max_connections, ..State::default() });
        Arc::new(Self { in_use: FairSemaphore::new(max_connections), longest_idle, state })
    }
}

impl State {
    /// Closes the longest idle of the connections under `limit`, until they and those in use fit it.
    fn close_idle_beyond(&mut self, limit: &Arc<ConnectionLimit>) {
        let is_under = |idle: &Idle| Arc::ptr_eq(&idle.limit, limit);
        let open = self.idle.iter().filter(|idle| is_under(idle)).count() as u64 + limit.leases.load(Ordering::Relaxed);
        let mut excess = limit.max.load(Ordering::Relaxed)..open;
        self.idle.retain(|idle| !is_under(idle) || excess.next().is_none());
    }

    fn close_expired(&mut self) {
        self.idle.retain(|idle| idle.expires > Instant::now());
    }
}

/// Ends when no connection is idle.
async fn close_as_they_expire(server: Weak<ServerPool>) {
    let next_expiry = || {
        let server = server.upgrade()?;
        let mut state = server.state.lock();
        state.close_expired();
        if state.idle.is_empty() {
            state.expiry_task = None;
        }
        state.idle.front().map(|idle| idle.expires)
    };
    while let Some(expires) = next_expiry() {
        tokio::time::sleep_until(expires).await;
    }
}

#[cfg(test)]
mod tests {
    use tokio::sync::oneshot;

    use super::*;

    /// A stand-in for a connection, whose other end notices when it is closed.
    type Connection = oneshot::Receiver<()>;

    #[tokio::test]
    async fn an_idle_connection_is_closed_with_no_further_call() {
        let pool = Pool::on(ServerPool::new(4, Duration::from_millis(20)));
        let (mut other_end, connection): (_, Connection) = oneshot::channel();
        pool.keep(connection);
        assert!(tokio::time::timeout(Duration::from_secs(60), other_end.closed()).await.is_ok());
    }

    #[tokio::test]
    async fn lowering_the_bound_closes_idle_connections() {
        let pool = Pool::on(ServerPool::new(4, LONGEST_IDLE));
        let (limit, [(older, first), (newer, second)]) =
            (ConnectionLimit::unbounded(), [(); 2].map(|()| oneshot::channel::<()>()));
        pool.set_limit(&limit);
        [first, second].into_iter().for_each(|connection| pool.keep(connection));
        limit.resize(NonZero::new(1));
        pool.set_limit(&limit);
        assert!(older.is_closed() && !newer.is_closed());
    }

    #[tokio::test]
    async fn a_new_connection_takes_the_place_of_another_datasources_idle_one() {
        let (server, call) = (ServerPool::new(2, LONGEST_IDLE), Call::for_tests("org", LONGEST_IDLE));
        let (pools, mut other_ends) = ([(); 3].map(|()| Pool::on(server.clone())), Vec::new());
        for pool in &pools {
            let (other_end, connection) = oneshot::channel::<()>();
            assert!(pool.take_idle::<Connection>(&pool.lease(&call).await.unwrap()).is_none());
            pool.keep(connection);
            other_ends.push(other_end);
        }
        assert_eq!(other_ends.iter().map(oneshot::Sender::is_closed).collect::<Vec<_>>(), [true, false, false]);
        assert!(pools[1].take_idle::<Connection>(&pools[1].lease(&call).await.unwrap()).is_some());
    }
}
