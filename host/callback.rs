//! Calls an embedder's code, which may fail, panic, hang or block.

use std::collections::HashMap;
use std::hash::Hash;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use futures_util::future::{BoxFuture, Shared};
use parking_lot::Mutex;
use tokio::runtime::Handle;
use tokio::time::{Instant, timeout_at};

use crate::threads::CALLBACKS;

/// Any error of an embedder's own code.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

const TIMEOUT: Duration = Duration::from_secs(1);
/// Each takes a thread, so without this one organisation's burst could take all threads.
const MOST_RUNNING_FOR_A_KEY: usize = 8;

type Function<K, T> = dyn Fn(K) -> BoxFuture<'static, Result<T, BoxError>> + Send + Sync;
type Answer<T> = Shared<BoxFuture<'static, Result<T, String>>>;
/// For each key: how many runs have not ended, and the answer of the newest.
type Running<K, T> = Mutex<HashMap<K, (usize, Answer<T>)>>;

/// An embedder's function of a key, such as an organisation's name.
pub(crate) struct Callback<K, T> {
    function: Box<Function<K, T>>,
    running: Arc<Running<K, T>>,
}

impl<K: Clone + Eq + Hash + Send + 'static, T: Clone + Send + Sync + 'static> Callback<K, T> {
    pub(crate) fn new(function: impl Fn(K) -> BoxFuture<'static, Result<T, BoxError>> + Send + Sync + 'static) -> Self {
        Self { function: Box::new(function), running: Arc::default() }
    }

    /// While many runs with this key have not ended, it shares the answer of the newest. An error says what went wrong.
    pub(crate) async fn call(&self, key: K) -> Result<T, String> {
        let answer = {
            let mut running = self.running.lock();
            let count = running.get(&key).map_or(0, |(count, _)| *count);
            if count < MOST_RUNNING_FOR_A_KEY {
                running.insert(key.clone(), (count + 1, self.start(key.clone())));
            }
            running[&key].1.clone()
        };
        answer.await
    }

    fn start(&self, key: K) -> Answer<T> {
        let (future, runtime, deadline) = ((self.function)(key.clone()), Handle::current(), Instant::now() + TIMEOUT);
        let counted = Counted { running: self.running.clone(), key };
        let thread = CALLBACKS.spawn(move || {
            let _counted = counted;
            runtime.block_on(async { timeout_at(deadline, future).await })
        });
        // The inner timeout ends code that hangs, and this one ends the wait for code that blocks.
        let answer = timeout_at(deadline, thread).map(|outcome| match outcome {
            Ok(Ok(Ok(answer))) => answer.map_err(|error| format!("failed: {error}")),
            Ok(Err(_)) => Err("panicked".to_owned()),
            Ok(Ok(Err(_))) | Err(_) => Err(format!("did not answer within {TIMEOUT:?}")),
        });
        answer.boxed().shared()
    }
}

/// A run is counted until its thread drops this.
struct Counted<K: Eq + Hash, T> {
    running: Arc<Running<K, T>>,
    key: K,
}

impl<K: Eq + Hash, T> Drop for Counted<K, T> {
    fn drop(&mut self) {
        let mut running = self.running.lock();
        match running.get_mut(&self.key) {
            Some((count, _)) if *count > 1 => *count -= 1,
            _ => _ = running.remove(&self.key),
        }
    }
}
