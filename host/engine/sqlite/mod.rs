//! SQLite, inside a WebAssembly guest that sees one snapshot of one file.

mod catalog;
mod comments;
mod failure;
mod idle;
mod imports;
mod instance;
mod plan;
mod scratch;
mod snapshot;
#[cfg(test)]
mod tests;

mod bindings {
    wasmtime::component::bindgen!({
        path: "wit/engine",
        world: "engine",
        imports: { default: trappable },
    });
}

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use super::{Engine, Plan, Statement};
use crate::call::{Call, Fault};
use crate::dialect::Dialect;
use crate::envelope::Rows;
use crate::schema::Catalog;
use crate::threads::CHORES;
use catalog::CatalogCache;
use failure::Failure;
use idle::Shelf;
use instance::{Guest, Instance, Session};
pub(crate) use snapshot::share_with_native_sqlite;
use snapshot::{DatabaseFile, Snapshot};

const LOCKED: &str = "A writer held the database locked, and the query had to wait. Try again in a moment.";

pub(crate) struct Sqlite {
    guest: &'static Guest,
    file: DatabaseFile,
    shelf: Shelf,
    /// Instances that have run no caller's SQL, so that what they read can be shared by all.
    catalog_readers: Shelf,
    catalog: CatalogCache,
}

impl Sqlite {
    /// Compiles the guest if that is still to do. The file is not touched before the first call.
    pub(crate) fn new(path: PathBuf) -> wasmtime::Result<Self> {
        let (file, catalog) = (DatabaseFile::new(path), CatalogCache::default());
        Ok(Self { guest: Guest::get()?, file, shelf: Shelf::new(), catalog_readers: Shelf::new(), catalog })
    }
}

#[async_trait]
impl Engine for Sqlite {
    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    fn is_embedded(&self) -> bool {
        true
    }

    fn blocks(&self) -> bool {
        true
    }

    fn guards_itself(&self) -> bool {
        true
    }

    /// A guest traps in well under a millisecond, once it gets a core.
    fn stops_within(&self) -> Duration {
        Duration::from_millis(50)
    }

    async fn query(&self, call: &Arc<Call>, statement: &Arc<Statement>) -> Result<Option<Rows>, Fault> {
        self.run(call, statement).map_err(|failure| {
            failure.in_callers_terms(statement).classify(call, &statement.sql, statement.params.len())
        })
    }

    fn plan(&self, call: &Call, statement: &Statement) -> Option<Plan> {
        let (mut instance, snapshot) = (self.guest.instantiate(call).ok()?, self.pin(call).ok()?);
        look(&mut instance, call, snapshot, call.limits.max_fuel(), |session| plan::read(session, statement)).ok()
    }

    fn last_catalog(&self, _call: &Call) -> Option<Arc<Catalog>> {
        self.catalog.latest()
    }

    async fn catalog(&self, call: &Arc<Call>) -> Result<Arc<Catalog>, Fault> {
        self.read_catalog(call).map_err(|failure| failure.classify(call, "", 0))
    }
}

impl Sqlite {
    fn run(&self, call: &Call, statement: &Statement) -> Result<Option<Rows>, Failure> {
        let max_memory = call.limits.max_memory();
        let mut fuel = call.limits.max_fuel().unwrap_or(u64::MAX);
        // Cached pages must not be why a query fails, so it gets a second try without them.
        let mut frugal = false;
        // PRAGMAs, also as tables, are how a statement can reach the state of its connection.
        let reaches_state =
            statement.sql_to_run().as_bytes().windows(6).any(|word| word.eq_ignore_ascii_case(b"pragma"));
        loop {
            let snapshot = self.pin(call)?;
            let is_single_use = frugal || reaches_state;
            let kept = if is_single_use { None } else { self.shelf.take(&call.org, max_memory) };
            let could_free_memory = !frugal && (kept.is_some() || snapshot.len() > instance::work_bytes(max_memory));
            let mut instance = kept.map_or_else(|| self.guest.instantiate(call), Ok)?;
            let page_cache_bytes = if frugal { instance::work_bytes(max_memory) } else { max_memory / 2 };

            let outcome = instance
                .session(call, snapshot, page_cache_bytes, &mut fuel, |session| session.run(statement, &call.limits));
            match instance.is_reusable() && !is_single_use {
                true => self.shelf.put(&call.org, max_memory, instance),
                false => CHORES.discard(instance),
            }
            match outcome {
                Err(Failure::SnapshotChanged) => {}
                Err(failure) if failure.is_out_of_memory() && could_free_memory => frugal = true,
                outcome => return outcome,
            }
        }
    }

    /// Every organisation shares the result. It is not the caller's query, so `max_fuel` does not apply.
    fn read_catalog(&self, call: &Call) -> Result<Arc<Catalog>, Failure> {
        loop {
            let snapshot = self.pin(call)?;
            let version = snapshot.version();
            if let Some(catalog) = self.catalog.of(version) {
                return Ok(catalog);
            }
            let max_memory = call.limits.max_memory();
            let kept = self.catalog_readers.take("", max_memory);
            let mut instance = kept.map_or_else(|| self.guest.instantiate(call), Ok)?;
            let outcome = look(&mut instance, call, snapshot, None, |session| self.catalog.read(session));
            if instance.is_reusable() {
                self.catalog_readers.put(&"".into(), max_memory, instance);
            }
            match outcome {
                Err(Failure::SnapshotChanged) => {}
                outcome => return outcome.inspect(|catalog| self.catalog.keep(version, catalog)),
            }
        }
    }

    fn pin(&self, call: &Call) -> Result<Snapshot, Failure> {
        let mut wait = None;
        Ok(self.file.pin(&call.stop, || wait = Some(call.begin_wait(LOCKED)))?)
    }
}

/// Asks a question of our own, with a small cache.
fn look<T>(
    instance: &mut Instance,
    call: &Call,
    snapshot: Snapshot,
    fuel: Option<u64>,
    ask: impl FnOnce(&mut Session<'_>) -> Result<T, Failure>,
) -> Result<T, Failure> {
    let page_cache_bytes = instance::work_bytes(call.limits.max_memory());
    instance.session(call, snapshot, page_cache_bytes, &mut fuel.unwrap_or(u64::MAX), ask)
}
