//! Asks an embedder's code for an organisation's settings.

use std::sync::Arc;
use std::time::{Duration, Instant};

use hashlink::LruCache;
use parking_lot::Mutex;

use super::{MOST_CACHED, Unavailable};
use crate::callback::{BoxError, Callback};
use crate::config::{Org, StoreSettings};
use crate::health::Health;

const GOOD_FOR: Duration = Duration::from_millis(500);

/// The source of the organisations that the host was not built with, such as your own database.
///
/// An answer is used for half a second, so a change or a suspension holds within a second, also for running calls.
/// If it fails, panics or takes more than a second, its last answer holds for five minutes. Without one, the call
/// gets `store_unavailable`. It runs on a thread of its own, so it may block.
///
/// ```
/// use sqlcordon::{BoxError, Org, OrgProvider, Per, Quota};
///
/// struct Customers;
///
/// impl OrgProvider for Customers {
///     async fn org(&self, name: &str) -> Result<Option<Org>, BoxError> {
///         let org = Org::new(name).datasource("app").attribute("tenant_id", 7);
///         Ok((name == "acme").then(|| org.quota(Quota::per(Per::Day).calls(1000))))
///     }
/// }
/// ```
pub trait OrgProvider: Send + Sync + 'static {
    /// None if there is no such organisation. It then has no datasource.
    fn org(&self, name: &str) -> impl Future<Output = Result<Option<Org>, BoxError>> + Send;
}

pub(crate) struct ProvidedOrgs {
    callback: Callback<Arc<str>, Option<Arc<Org>>>,
    answers: Mutex<LruCache<Arc<str>, Answer>>,
    pub(crate) health: Health,
}

#[derive(Clone)]
struct Answer {
    org: Option<Arc<Org>>,
    asked: Instant,
}

impl ProvidedOrgs {
    pub(crate) fn new(provider: impl OrgProvider) -> Self {
        let provider = Arc::new(provider);
        let callback = Callback::new(move |name: Arc<str>| {
            let provider = provider.clone();
            Box::pin(async move { Ok(provider.org(&name).await?.map(Arc::new)) })
        });
        let health = Health::new("the provider of organisations", "known ones keep their settings for five minutes");
        Self { callback, answers: LruCache::new(MOST_CACHED).into(), health }
    }

    pub(crate) async fn org(&self, name: &Arc<str>) -> Result<Option<Arc<Org>>, Unavailable> {
        let newer_than =
            |age: Duration| self.answers.lock().get(name).filter(|last| last.asked.elapsed() < age).cloned();
        if let Some(answer) = newer_than(GOOD_FOR) {
            return Ok(answer.org);
        }
        let asked = Instant::now();
        let outcome = self.callback.call(name.clone()).await;
        self.health.note(&outcome);
        let Ok(org) = outcome else {
            return newer_than(StoreSettings::DEFAULT_GRACE).map(|answer| answer.org).ok_or(Unavailable);
        };
        let mut answers = self.answers.lock();
        // A slow answer must not undo a suspension that a later one has brought.
        if answers.get(name).is_none_or(|last| last.asked < asked) {
            answers.insert(name.clone(), Answer { org: org.clone(), asked });
        }
        Ok(org)
    }
}
