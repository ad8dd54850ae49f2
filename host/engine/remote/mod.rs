//! What all engines on a server share: the pool, the catalog, and a cancel whenever a statement is ended early.

mod backoff;
mod catalog;
mod driver;
pub(super) mod faults;
mod fixes;
#[cfg(feature = "http-engines")]
pub(super) mod http;
mod metered;
mod pool;
pub(super) mod reach;
pub(super) mod time;
#[cfg(feature = "tls")]
pub(super) mod tls;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use parking_lot::Mutex;

pub(super) use backoff::Backoff;
pub(super) use catalog::{CatalogQueries, CatalogRows, SearchPath};
#[cfg(test)]
pub(super) use driver::feed_replies;
pub(super) use driver::{CAN_WRITE, Driver, Task, concern_about_writes, probe_for_writes};
pub(super) use metered::{Meter, Metered};
pub(crate) use pool::{ConnectionLimit, count_connections};
use pool::{Lease, Pool};

use super::session::catalog_key;
use super::{Engine, Function, Server, Statement};
use crate::call::{Call, Fault, Stage};
use crate::dialect::Dialect;
use crate::envelope::{RefusalKind, Rows, Value};
use crate::schema::{Catalog, TableInfo};

const TIME_FOR_LAST_CANCELS: Duration = Duration::from_secs(2);
/// There is one for each role and search path that sessions have.
const MOST_CATALOGS: usize = 256;
const BYPASSES_ROW_SECURITY: &str = "its session's role is a superuser, has BYPASSRLS or owns a table without FORCE \
    ROW LEVEL SECURITY, so policies do not hold for it";
const CONNECTING: &str = "The database's server was slow to answer. Try again later, or tell the operator.";

pub(super) struct Remote<D: Driver> {
    driver: Arc<D>,
    pool: Pool,
    catalogs: Mutex<HashMap<Vec<String>, Kept>>,
}

/// A catalog, with what the queries for its versions gave just before it was read.
#[derive(Clone)]
struct Kept {
    catalog: Arc<Catalog>,
    versions: Vec<Vec<Vec<Value>>>,
}

impl<D: Driver> Remote<D> {
    pub(super) fn engine(server: &Server, driver: D) -> Arc<dyn Engine> {
        Arc::new(Self { driver: Arc::new(driver), pool: Pool::new(server), catalogs: Mutex::default() })
    }

    async fn execute(&self, call: &Call, task: &Task<'_>) -> Result<Rows, Fault> {
        let lease = call.timed(Stage::Pool, self.pool.lease(call)).await?;
        let mut connection = call.timed(Stage::Connect, call.wait_for(self.open(call, &lease), CONNECTING)).await??;
        call.stop.check().map_err(|stopped| call.stopped(stopped))?;
        let outcome = call.stop.or(self.driver.run(&mut connection, task)).await;
        let outcome = outcome.unwrap_or_else(|stopped| Err(call.stopped(stopped)));
        match outcome.as_ref().map(Rows::is_cut).map_err(|fault| fault.refusal.kind) {
            Ok(true) | Err(RefusalKind::ResourceLimit | RefusalKind::Cancelled | RefusalKind::Other) => {
                call.cancels.lock().spawn(stop(self.driver.clone(), connection, lease));
            }
            // Only the way to the server may have broken. If the server did, there is nobody to confirm.
            Err(RefusalKind::Network | RefusalKind::Auth) => {
                let stopping = stop(self.driver.clone(), connection, lease);
                call.cancels.lock().spawn(async { _ = tokio::time::timeout(TIME_FOR_LAST_CANCELS, stopping).await });
            }
            _ => _ = call.stop.or(self.keep(connection)).await,
        }
        outcome
    }

    /// A kept connection that fails here has not seen the statement, so another can take its place.
    async fn open(&self, call: &Call, lease: &Lease) -> Result<D::Connection, Fault> {
        loop {
            let (mut connection, is_new) = match self.pool.take_idle(lease) {
                Some(connection) => (connection, false),
                // Its future is large, and every call would have to make room for it.
                None => (Box::pin(self.driver.connect()).await?, true),
            };
            match self.driver.begin(&mut connection, call.stop.deadline).await {
                Err(_) if !is_new => {}
                outcome => return outcome.map(|()| connection),
            }
        }
    }

    async fn keep(&self, mut connection: D::Connection) {
        if self.driver.reset(&mut connection).await {
            self.pool.keep(connection);
        }
    }

    async fn ask(&self, call: &Call, sql: Option<&str>) -> Result<Vec<Vec<Value>>, Fault> {
        let Some(sql) = sql else { return Ok(Vec::new()) };
        let task = Task { session: &call.session, ..Task::own(sql, call.stop.deadline) };
        Ok(self.execute(call, &task).await?.into_whole()?)
    }

    /// The tables' versions are read before their columns, so that a change in between shows as one.
    async fn read_catalog(&self, call: &Call, queries: CatalogQueries<'_>) -> Result<CatalogRows, Fault> {
        Ok(CatalogRows {
            tables: self.ask(call, queries.tables).await?,
            columns: self.ask(call, Some(queries.columns)).await?,
            search_path: match queries.search_path {
                SearchPath::Asked(sql) => self.ask(call, Some(sql)).await?,
                SearchPath::Known { schema, database } => vec![vec![Value::Text(schema), Value::Text(database)]],
            },
            foreign_keys: self.ask(call, queries.foreign_keys).await?,
            types: self.ask(call, queries.types).await?,
            notes: Vec::new(),
        })
    }

    fn keep_catalog(&self, key: Vec<String>, kept: Kept) -> Arc<Catalog> {
        let mut catalogs = self.catalogs.lock();
        if let Some(other) = catalogs.keys().next().filter(|_| catalogs.len() >= MOST_CATALOGS).cloned() {
            catalogs.remove(&other);
        }
        catalogs.entry(key).insert_entry(kept).get().catalog.clone()
    }
}

/// A cancel can overtake its statement, so it is repeated. It can also hit the next one, so the
/// connection is dropped. If the server never answers, this ends when the call is forgotten.
async fn stop<D: Driver>(driver: Arc<D>, mut connection: D::Connection, _lease: Lease) {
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

    fn limit_connections(&self, limit: &Arc<ConnectionLimit>) {
        self.pool.set_limit(limit);
    }

    async fn query(&self, call: &Arc<Call>, statement: &Arc<Statement>) -> Result<Rows, Fault> {
        let outcome = self.execute(call, &Task::of(call, statement)).await;
        if outcome.as_ref().is_err_and(|fault| fault.is_outdated) {
            self.catalogs.lock().remove(&catalog_key(&call.session));
        }
        outcome
    }

    async fn catalog(&self, call: &Arc<Call>) -> Result<Arc<Catalog>, Fault> {
        self.ask(call, (!self.driver.has_met_server()).then_some("SELECT 1")).await?;
        let (queries, key) = (self.driver.catalog(), catalog_key(&call.session));
        let (last, mut versions) = (self.catalogs.lock().get(&key).cloned(), Vec::new());
        for (place, sql) in queries.versions.iter().enumerate() {
            versions.push(self.ask(call, Some(sql)).await?);
            if let Some(last) = last.as_ref().filter(|last| last.versions[place] == versions[place]) {
                versions.extend_from_slice(&last.versions[place + 1..]);
                return Ok(self.keep_catalog(key, Kept { catalog: last.catalog.clone(), versions }));
            }
        }
        let catalog = self.read_catalog(call, queries).await?.into_catalog(last.map(|last| last.catalog)).await;
        Ok(self.keep_catalog(key, Kept { catalog, versions }))
    }

    async fn details(&self, call: &Arc<Call>, _tables: &[TableInfo]) -> Vec<Vec<Value>> {
        let mut rows = Vec::new();
        for sql in D::DETAILS {
            rows.extend(self.ask(call, Some(sql)).await.unwrap_or_default());
        }
        rows
    }

    async fn functions(&self, call: &Arc<Call>) -> Vec<Function> {
        Function::of(self.ask(call, D::FUNCTIONS).await.unwrap_or_default())
    }

    fn last_catalog(&self, call: &Call) -> Option<Arc<Catalog>> {
        self.driver.catalog().tables?;
        Some(self.catalogs.lock().get(&catalog_key(&call.session))?.catalog.clone())
    }

    async fn concerns(&self, call: &Arc<Call>) -> Result<Vec<&'static str>, Fault> {
        let lease = self.pool.lease(call).await?;
        let examining = async move {
            let mut connection = self.open(call, &lease).await?;
            let concerns = self.driver.concerns(&mut connection, call.stop.deadline).await;
            self.keep(connection).await;
            Ok(concerns)
        };
        let mut concerns = call.wait_for::<Result<_, Fault>>(examining, CONNECTING).await??;
        let bypassing = self.ask(call, D::BYPASSES_ROW_SECURITY.filter(|_| !call.session.is_empty())).await?;
        concerns.extend(bypassing.first().map(|_| BYPASSES_ROW_SECURITY));
        Ok(concerns)
    }
}
