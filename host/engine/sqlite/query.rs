//! Runs a statement on a snapshot, in an instance from the pool or a new one. All of this blocks.

use std::path::PathBuf;
use std::sync::Arc;

use super::catalog::CatalogCache;
use super::failure::Failure;
use super::instance::{Guest, Instance, work_bytes};
use super::plan;
use super::snapshot::{DatabaseFile, Snapshot};
use crate::call::Call;
use crate::engine::guest::{Attempt, Budget, InstancePool};
use crate::engine::{Plan, Statement};
use crate::envelope::Rows;
use crate::sandbox::Halt;
use crate::schema::Catalog;
use crate::threads::BACKGROUND;

const LOCKED: &str = "A writer held the database locked, and the query had to wait. Try again in a moment. If a program \
    such as a browser keeps the lock, close that program, or copy the file and query the copy.";

pub(super) struct Database {
    file: DatabaseFile,
    instances: InstancePool<Instance>,
    /// Instances that have run no caller's SQL, so that what they read can be shared by all.
    catalog_readers: InstancePool<Instance>,
    pub(super) catalog: CatalogCache,
}

impl Database {
    pub(super) fn new(path: PathBuf) -> Self {
        let (instances, catalog_readers) = (InstancePool::new(), InstancePool::new());
        Self { file: DatabaseFile::new(path), instances, catalog_readers, catalog: CatalogCache::default() }
    }

    pub(super) fn query(&self, call: &Arc<Call>, statement: &Statement, attempt: Attempt) -> Result<Rows, Failure> {
        let (org, max_memory, mut uses_large_cache) =
            (&call.caller.org, call.limits.max_memory(), attempt.uses_large_cache);
        let mut budget = Budget::new(attempt.memory, call.limits.max_fuel());
        // PRAGMAs, also as tables, are how a statement can change the state of its connection.
        let has_pragma = statement.sql_to_run().as_bytes().windows(6).any(|word| word.eq_ignore_ascii_case(b"pragma"));
        loop {
            let snapshot = self.pin(call)?;
            let uses_pool = uses_large_cache && !has_pragma;
            let kept = uses_pool.then(|| self.instances.take(org, max_memory)).flatten();
            let may_hold_pages = uses_large_cache && (kept.is_some() || snapshot.len() > work_bytes(max_memory));
            let mut instance = kept.map_or_else(|| Instance::new(Guest::get()?, call), Ok)?;
            let cache_bytes = if uses_large_cache { max_memory / 2 } else { work_bytes(max_memory) };

            let outcome = instance.with_snapshot(call, snapshot, &mut budget, cache_bytes, |connection| {
                connection.run(statement, &statement.limits(call))
            });
            match instance.is_reusable() && uses_pool {
                true => self.instances.put(org, max_memory, instance.memory_bytes(), instance),
                false => BACKGROUND.discard(instance),
            }
            match outcome {
                Err(Failure::SnapshotChanged) => {}
                // Cached pages must not be why a query fails, so it gets a second try without them.
                Err(Failure::Halted(Halt::Memory)) if may_hold_pages => uses_large_cache = false,
                outcome => return outcome,
            }
        }
    }

    /// Every organisation shares the result. It is not the caller's query, so `max_fuel` does not apply.
    pub(super) fn read_catalog(&self, call: &Arc<Call>, attempt: Attempt) -> Result<Arc<Catalog>, Failure> {
        let (mut budget, max_memory) = (Budget::new(attempt.memory, None), call.limits.max_memory());
        loop {
            let snapshot = self.pin(call)?;
            let version = snapshot.version();
            if let Some(catalog) = self.catalog.of(version) {
                return Ok(catalog);
            }
            let kept = self.catalog_readers.take("", max_memory);
            let mut instance = kept.map_or_else(|| Instance::new(Guest::get()?, call), Ok)?;
            let outcome = instance.with_snapshot(call, snapshot, &mut budget, work_bytes(max_memory), |connection| {
                self.catalog.read(connection)
            });
            if instance.is_reusable() {
                self.catalog_readers.put(&"".into(), max_memory, instance.memory_bytes(), instance);
            }
            match outcome {
                Err(Failure::SnapshotChanged) => {}
                outcome => return outcome.inspect(|catalog| self.catalog.keep(version, catalog)),
            }
        }
    }

    pub(super) fn plan(&self, call: &Arc<Call>, statement: &Statement) -> Result<Plan, Failure> {
        let (mut instance, snapshot) = (Instance::new(Guest::get()?, call)?, self.pin(call)?);
        let mut budget = Budget::new(None, call.limits.max_fuel());
        let cache_bytes = work_bytes(call.limits.max_memory());
        instance.with_snapshot(call, snapshot, &mut budget, cache_bytes, |connection| plan::read(connection, statement))
    }

    fn pin(&self, call: &Call) -> Result<Snapshot, Failure> {
        let mut wait = None;
        Ok(self.file.pin(&call.stop, || wait = Some(call.begin_wait(LOCKED)))?)
    }
}
