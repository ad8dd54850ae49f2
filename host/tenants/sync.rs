//! Carries usage to the store and back. One thread does both, so that no amount is counted twice or missed.

use std::io;
use std::sync::Arc;
use std::sync::mpsc::{self, Receiver, RecvTimeoutError, Sender};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::oneshot;
use tokio::time::timeout;

use super::Store;
use super::meter::State;
use super::store::Batch;
use crate::callback::BoxError;
use crate::health::Health;

/// Usage reaches the store this often, and what was read from it is good for as long.
pub(super) const SYNC_EVERY: Duration = Duration::from_millis(200);
const LONGEST_WAIT_FOR_READ: Duration = Duration::from_secs(1);
/// The store gives up sooner than this.
const LONGEST_WAIT_FOR_FLUSH: Duration = Duration::from_secs(10);

/// Dropping it writes what is left.
pub(super) struct Syncer {
    store: Arc<Store>,
    pub(super) health: Arc<Health>,
    running: Option<(Sender<Request>, JoinHandle<()>)>,
}

struct Request {
    /// The organisation to read, or None for a flush.
    org: Option<Arc<str>>,
    /// It is dropped when that is done.
    _done: oneshot::Sender<()>,
}

struct Worker {
    store: Arc<Store>,
    state: Arc<Mutex<State>>,
    /// It is sent again, unchanged, until the store has confirmed it.
    batch: Batch,
}

impl Syncer {
    pub(super) fn start(store: Arc<Store>, state: Arc<Mutex<State>>) -> io::Result<Self> {
        let health = Arc::new(Health::new("the store of usage", "counting in memory until it returns"));
        let (worker, shared) = (Worker { store: store.clone(), state, batch: Batch::first() }, health.clone());
        let (requests, received) = mpsc::channel();
        let thread =
            thread::Builder::new().name("sqlcordon-usage".into()).spawn(move || worker.run(&received, &shared))?;
        Ok(Self { store, health, running: Some((requests, thread)) })
    }

    pub(super) async fn read(&self, org: &Arc<str>) {
        self.ask(Some(org.clone()), LONGEST_WAIT_FOR_READ).await;
    }

    pub(super) async fn flush(&self) {
        self.ask(None, LONGEST_WAIT_FOR_FLUSH).await;
    }

    pub(super) fn is_within_grace(&self) -> bool {
        self.health.down_for() < self.store.grace()
    }

    async fn ask(&self, org: Option<Arc<str>>, patience: Duration) {
        let (_done, done) = oneshot::channel();
        _ = self.running.as_ref().map(|(requests, _)| requests.send(Request { org, _done }));
        _ = timeout(patience, done).await;
    }
}

impl Drop for Syncer {
    fn drop(&mut self) {
        if let Some((requests, thread)) = self.running.take() {
            drop(requests);
            _ = thread.join();
        }
    }
}

impl Worker {
    fn run(mut self, received: &Receiver<Request>, health: &Health) {
        let mut due = Instant::now() + SYNC_EVERY;
        loop {
            let first = received.recv_timeout(due.saturating_duration_since(Instant::now()));
            let is_last = matches!(first, Err(RecvTimeoutError::Disconnected));
            let requests: Vec<Request> = first.into_iter().chain(received.try_iter()).collect();
            let writes = is_last || Instant::now() >= due || requests.iter().any(|request| request.org.is_none());
            let outcome =
                self.sync(writes, requests.iter().filter_map(|request| request.org.clone()).collect(), health);
            health.note(&outcome);
            if is_last {
                return;
            }
            if writes {
                due = Instant::now() + SYNC_EVERY;
            }
        }
    }

    fn sync(&mut self, writes: bool, mut wanted: Vec<Arc<str>>, health: &Health) -> Result<(), BoxError> {
        self.send()?;
        if writes {
            let mut state = self.state.lock();
            self.batch.counts = std::mem::take(&mut state.unsent);
            wanted.extend(self.batch.counts.keys().filter(|org| state.accounts.contains_key(*org)).cloned());
            drop(state);
            self.send()?;
        }
        if wanted.is_empty() {
            // With nothing to send or read, only this can show that an outage is over.
            return if health.is_up() { Ok(()) } else { self.store.changes_since(None).map(drop) };
        }
        let asked = Instant::now();
        let stored = self.store.usage_of(&wanted)?;
        let State { accounts, unsent, .. } = &mut *self.state.lock();
        for org in wanted {
            if let Some(account) = accounts.get_mut(&org) {
                (account.used, account.read) = (stored.get(&*org).copied().unwrap_or_default(), Some(asked));
                unsent.get(&org).into_iter().for_each(|counts| account.used.add(counts));
            }
        }
        Ok(())
    }

    fn send(&mut self) -> Result<(), BoxError> {
        if !self.batch.counts.is_empty() {
            self.store.add_usage(&self.batch)?;
            self.batch.counts.clear();
            self.batch.number += 1;
        }
        Ok(())
    }
}
