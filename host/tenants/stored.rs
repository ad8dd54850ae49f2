//! The store's organisations and tokens. Each is read when it first calls, and forgotten when any host changes it.

use std::hash::Hash;
use std::sync::{Arc, Weak};
use std::time::Duration;
use std::{io, thread};

use hashlink::LruCache;
use parking_lot::Mutex;
use tokio::sync::Semaphore;

use super::{MOST_CACHED, Store, Unavailable};
use crate::callback::BoxError;
use crate::config::Org;
use crate::health::Health;
use crate::threads::BACKGROUND;
use crate::token::{Token, TokenDigest};

const POLL_EVERY: Duration = Duration::from_millis(200);
/// Anyone can send a token that is unknown, and must not thereby take all of the store's connections.
const MOST_READS_AT_ONCE: usize = 4;

/// A token, with its organisation.
pub(crate) type OwnedToken = (Arc<str>, Arc<Token>);

pub(crate) struct StoredOrgs {
    pub(crate) store: Arc<Store>,
    pub(crate) health: Health,
    cache: Mutex<Cache>,
    reads: Arc<Semaphore>,
}

struct Cache {
    orgs: LruCache<String, Arc<Org>>,
    tokens: LruCache<TokenDigest, OwnedToken>,
    /// It counts the times that something was forgotten. What was being read at such a time may be out of date.
    generation: u64,
}

impl StoredOrgs {
    pub(crate) fn start(store: Arc<Store>) -> io::Result<Arc<Self>> {
        let health = Health::new("the store", "known organisations keep their settings for its grace");
        let cache = Cache { orgs: LruCache::new(MOST_CACHED), tokens: LruCache::new(MOST_CACHED), generation: 0 };
        let orgs =
            Arc::new(Self { store, health, cache: cache.into(), reads: Semaphore::new(MOST_READS_AT_ONCE).into() });
        let shared = Arc::downgrade(&orgs);
        thread::Builder::new().name("sqlcordon-orgs".into()).spawn(move || follow_changes(&shared))?;
        Ok(orgs)
    }

    pub(crate) async fn org(&self, name: &str) -> Result<Option<Arc<Org>>, Unavailable> {
        self.find(name.to_owned(), |cache| &mut cache.orgs, |store, name| Ok(store.org(name)?.map(Arc::new))).await
    }

    pub(crate) async fn token(&self, digest: TokenDigest) -> Result<Option<OwnedToken>, Unavailable> {
        self.find(digest, |cache| &mut cache.tokens, Store::token).await
    }

    /// Forgets those organisations with their tokens, or else everything.
    pub(crate) fn forget(&self, names: Option<Vec<String>>) {
        let names = names.map(std::collections::HashSet::<String>::from_iter);
        let is_kept = |name: &str| names.as_ref().is_some_and(|names| !names.contains(name));
        let mut cache = self.cache.lock();
        cache.orgs.retain(|name, _| is_kept(name));
        cache.tokens.retain(|_, (org, _)| is_kept(org));
        cache.generation += 1;
    }

    /// What is absent is not cached, so a sign-up on one host holds at once on all.
    async fn find<K: Clone + Eq + Hash + Send + 'static, T: Clone + Send + 'static>(
        &self,
        key: K,
        part: fn(&mut Cache) -> &mut LruCache<K, T>,
        read: fn(&Store, &K) -> Result<Option<T>, BoxError>,
    ) -> Result<Option<T>, Unavailable> {
        let cached = || {
            let mut cache = self.cache.lock();
            part(&mut cache).get(&key).cloned().ok_or(cache.generation)
        };
        if let Ok(found) = cached() {
            return (self.health.down_for() < self.store.grace()).then_some(Some(found)).ok_or(Unavailable);
        }
        let permit = self.reads.clone().acquire_owned().await;
        let generation = match cached() {
            _ if !self.health.is_up() => return Err(Unavailable),
            Ok(found) => return Ok(Some(found)),
            Err(generation) => generation,
        };
        let (store, wanted) = (self.store.clone(), key.clone());
        let (outcome, _permit) = BACKGROUND.run(move || (read(&store, &wanted), permit)).await;
        let found =
            outcome.inspect_err(|cause| tracing::warn!(cause = cause.to_string(), "cannot read from the store"));
        let (found, mut cache) = (found.map_err(|_| Unavailable)?, self.cache.lock());
        if let Some(found) = found.clone().filter(|_| cache.generation == generation) {
            part(&mut cache).insert(key, found);
        }
        Ok(found)
    }
}

/// It ends when the host is dropped.
fn follow_changes(orgs: &Weak<StoredOrgs>) {
    let mut version = None;
    while let Some(orgs) = orgs.upgrade() {
        let outcome = orgs.store.changes_since(version).map(|(newest, changed)| {
            if version.replace(newest) != Some(newest) {
                orgs.forget(changed);
            }
        });
        orgs.health.note(&outcome);
        drop(orgs);
        thread::sleep(POLL_EVERY);
    }
}
