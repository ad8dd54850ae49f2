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
use crate::dialect::Dialect;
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

/// One datasource's connections.
pub(super) struct Pool {
    id: u64,
    max_connections: AtomicU64,
    in_use: FairSemaphore,
    server: Arc<ServerPool>,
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
    expires: Instant,
    connection: Box<dyn Any + Send>,
}

/// The right to have one connection in use.
pub(super) struct Lease {
    server: Arc<ServerPool>,
    _permits: [Permit; 2],
}

impl Pool {
    pub(super) fn new(server: &Server) -> Self {
        let default_port = match server.dialect {
            Dialect::Postgres => Some(5432),
            Dialect::Mysql => Some(3306),
            Dialect::Sqlserver => Some(1433),
            // The other engines speak HTTP, where a connection holds no place on the server.
            _ => None,
        };
        let max_connections = default_port.map_or(UNBOUNDED, |_| DEFAULT_MAX_CONNECTIONS);
        let address = format!("{:?} {:?}", server.url.host_str(), server.url.port().or(default_port));
        let mut servers = SERVERS.lock();
        servers.retain(|_, server| server.strong_count() > 0);
        let known = servers.get(&address).and_then(Weak::upgrade);
        let server = known.unwrap_or_else(|| ServerPool::new(max_connections, LONGEST_IDLE));
        servers.insert(address, Arc::downgrade(&server));
        Self::on(server)
    }

    fn on(server: Arc<ServerPool>) -> Self {
        static POOLS: AtomicU64 = AtomicU64::new(0);
        Self {
            id: POOLS.fetch_add(1, Ordering::Relaxed),
            max_connections: UNBOUNDED.into(),
            in_use: FairSemaphore::new(UNBOUNDED),
            server,
        }
    }

    /// A number above the server's bound raises that too.
    pub(super) fn set_max_connections(&self, max: Option<NonZero<u32>>) {
        let max = max.map(|max| u64::from(max.get()));
        let own_max = max.unwrap_or(UNBOUNDED);
        self.in_use.resize(own_max, 0);
        let mut state = self.server.state.lock();
        if own_max < self.max_connections.swap(own_max, Ordering::Relaxed) {
            state.idle.retain(|idle| idle.pool != self.id);
        }
        state.max_connections = state.max_connections.max(max.unwrap_or(0));
        self.server.in_use.resize(state.max_connections, 0);
    }

    pub(super) async fn lease(&self, call: &Call) -> Result<Lease, Fault> {
        let permits = [call.acquire(&self.in_use, 1).await?, call.acquire(&self.server.in_use, 1).await?];
        self.server.state.lock().leases += 1;
        Ok(Lease { server: self.server.clone(), _permits: permits })
    }

    /// The connection that was used last. If there is none, it makes room on the server for a new one.
    pub(super) fn take_idle<C: 'static>(&self, _: &Lease) -> Option<C> {
        let mut state = self.server.state.lock();
        state.close_expired();
        if let Some(newest) = state.idle.iter().rposition(|idle| idle.pool == self.id) {
            return state.idle.remove(newest)?.connection.downcast().ok().map(|connection| *connection);
        }
        let room = state.max_connections.saturating_sub(state.leases) as usize;
        let excess = state.idle.len().saturating_sub(room);
        state.idle.drain(..excess);
        None
    }

    pub(super) fn keep(&self, connection: impl Any + Send) {
        let mut state = self.server.state.lock();
        let most = self.max_connections.load(Ordering::Relaxed).min(MOST_IDLE_FOR_A_DATASOURCE) as usize;
        if state.idle.iter().filter(|idle| idle.pool == self.id).count() < most {
            let expires = Instant::now() + self.server.longest_idle;
            state.idle.push_back(Idle { pool: self.id, expires, connection: Box::new(connection) });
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
    }
}

impl ServerPool {
    fn new(max_connections: u64, longest_idle: Duration) -> Arc<Self> {
        let state = Mutex::new(State { max_connections, ..State::default() });
        Arc::new(Self { in_use: FairSemaphore::new(max_connections), longest_idle, state })
    }
}

impl State {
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
        let (other_end, connection): (_, Connection) = oneshot::channel();
        pool.keep(connection);
        pool.set_max_connections(None);
        assert!(!other_end.is_closed());
        pool.set_max_connections(NonZero::new(1));
        assert!(other_end.is_closed());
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
