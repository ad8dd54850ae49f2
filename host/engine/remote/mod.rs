//! What all engines on a server share: the pool, and the native cancel at every early end.

mod backoff;
mod catalog;
mod driver;
pub(super) mod faults;
#[cfg(feature = "http-engines")]
pub(super) mod http;
mod metered;
pub(super) mod time;
mod url_parts;

use std::sync::Arc;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use parking_lot::Mutex;

pub(super) use backoff::Backoff;
pub(super) use catalog::{CatalogQueries, SearchPath, read_catalog};
#[cfg(test)]
pub(super) use driver::feed_replies;
pub(super) use driver::{CAN_WRITE, Driver, Task, concern_about_writes, probe_for_writes};
pub(super) use metered::{Meter, Metered};
pub(super) use url_parts::UrlParts;

use super::{Engine, Statement};
use crate::call::{Call, Fault};
use crate::dialect::Dialect;
use crate::envelope::{RefusalKind, Rows, Value};
use crate::schema::Catalog;

const MOST_IDLE_CONNECTIONS: usize = 8;
/// Firewalls drop idle connections without a word, and a call on one would wait for its deadline.
const LONGEST_IDLE: Duration = Duration::from_secs(60);
const TIME_FOR_LAST_CANCELS: Duration = Duration::from_secs(2);
const CONNECTING: &str = "The database's server was slow to answer. Try again later, or tell the operator.";

pub(super) struct Remote<D: Driver> {
    driver: Arc<D>,
    idle: Mutex<Vec<(D::Connection, Instant)>>,
    catalog: Mutex<Option<Arc<Catalog>>>,
}

impl<D: Driver> Remote<D> {
    pub(super) fn engine(driver: D) -> Arc<dyn Engine> {
        Arc::new(Self { driver: Arc::new(driver), idle: Mutex::default(), catalog: Mutex::default() })
    }

    async fn execute(&self, call: &Call, task: &Task<'_>) -> Result<Rows, Fault> {
        let mut connection = call.wait_for(self.open(call), CONNECTING).await??;
        call.stop.check().map_err(|stopped| call.stopped(stopped))?;
        let outcome = call.stop.or(self.driver.run(&mut connection, task)).await;
        let outcome = outcome.unwrap_or_else(|stopped| Err(call.stopped(stopped)));
        match outcome.as_ref().map(Rows::is_cut).map_err(|fault| fault.refusal.kind) {
            Ok(true) | Err(RefusalKind::ResourceLimit | RefusalKind::Cancelled | RefusalKind::Other) => {
                call.cancels.lock().spawn(stop(self.driver.clone(), connection));
            }
            // Only the way to the server may have broken. If the server did, there is nobody to confirm.
            Err(RefusalKind::Network | RefusalKind::Auth) => {
                let stopping = stop(self.driver.clone(), connection);
                call.cancels.lock().spawn(async { _ = tokio::time::timeout(TIME_FOR_LAST_CANCELS, stopping).await });
            }
            _ => _ = call.stop.or(self.keep(connection)).await,
        }
        outcome
    }

    /// A kept connection that fails here has not seen the statement, so another can take its place.
    async fn open(&self, call: &Call) -> Result<D::Connection, Fault> {
        self.idle.lock().retain(|(_, since)| since.elapsed() < LONGEST_IDLE);
        loop {
            let kept = self.idle.lock().pop();
            let (mut connection, is_new) = match kept {
                Some((connection, _)) => (connection, false),
                None => (self.driver.connect().await?, true),
            };
            match self.driver.begin(&mut connection, call.stop.ladder).await {
                Err(_) if !is_new => {}
                outcome => return outcome.map(|()| connection),
            }
        }
    }

    async fn keep(&self, mut connection: D::Connection) {
        if self.driver.reset(&mut connection).await {
            let mut idle = self.idle.lock();
            if idle.len() < MOST_IDLE_CONNECTIONS {
                idle.push((connection, Instant::now()));
            }
        }
    }

    async fn ask(&self, call: &Call, sql: &str) -> Result<Vec<Vec<Value>>, Fault> {
        Ok(self.execute(call, &Task::own(sql, call.stop.ladder)).await?.into_whole()?)
    }
}

/// A cancel can overtake its statement, so it is repeated. It can also hit the next one, so the
/// connection is dropped. The watchdog ends this if the server never answers.
async fn stop<D: Driver>(driver: Arc<D>, mut connection: D::Connection) {
    let mut backoff = Backoff::default();
    while !driver.cancel(&mut connection).await {
        backoff.pause().await;
    }
}

#[async_trait]
impl<D: Driver> Engine for Remote<D> {
    fn dialect(&self) -> Dialect {
        D::DIALECT
    }

    fn is_embedded(&self) -> bool {
        false
    }

    async fn query(&self, call: &Arc<Call>, statement: &Arc<Statement>) -> Result<Option<Rows>, Fault> {
        self.execute(call, &Task::of(call, statement)).await.map(Some)
    }

    async fn catalog(&self, call: &Arc<Call>) -> Result<Arc<Catalog>, Fault> {
        let queries = self.driver.catalog();
        let columns = self.ask(call, queries.columns).await?;
        let search_path = match queries.search_path {
            SearchPath::Asked(sql) => self.ask(call, sql).await?,
            SearchPath::Known { schema, database } => vec![vec![Value::Text(schema), Value::Text(database)]],
        };
        let foreign_keys = match queries.foreign_keys {
            Some(sql) => self.ask(call, sql).await?,
            None => Vec::new(),
        };
        Ok(read_catalog([columns, search_path, foreign_keys], &self.catalog).await)
    }

    async fn concerns(&self, call: &Arc<Call>) -> Result<Vec<&'static str>, Fault> {
        let examining = async {
            let mut connection = self.open(call).await?;
            let concerns = self.driver.concerns(&mut connection, call.stop.ladder).await;
            self.keep(connection).await;
            Ok(concerns)
        };
        call.wait_for(examining, CONNECTING).await?
    }
}
