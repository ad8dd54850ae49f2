//! SQLite, inside a WebAssembly guest that sees one snapshot of one file.

mod catalog;
mod comments;
mod failure;
mod imports;
mod instance;
mod plan;
mod pool;
mod query;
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
use bytesize::MIB;

use super::{Engine, Plan, Statement};
use crate::call::{Call, Fault};
use crate::dialect::Dialect;
use crate::envelope::Rows;
use crate::sandbox::Halt;
use crate::schema::Catalog;
use crate::threads::WORKERS;
use failure::Failure;
use instance::Guest;
use query::{Attempt, Database};
pub(crate) use snapshot::share_with_native_sqlite;

/// What a new instance takes for a small query.
const STARTING_MEMORY: u64 = 2 * MIB;
/// A query that runs again waits for this many times the memory that it was denied, so that it runs only a few times.
const GROWTH_FACTOR: u64 = 4;

pub(crate) struct Sqlite(Arc<Database>);

impl Sqlite {
    /// The file is not touched before the first call.
    pub(crate) fn new(path: PathBuf) -> Self {
        Self(Arc::new(Database::new(path)))
    }

    /// Runs `work` on a worker thread, once the host has room for another guest. If the host then has no memory for
    /// the guest to grow, it waits for more and runs `work` again.
    async fn run_guest<T: Send + 'static>(
        &self,
        call: &Arc<Call>,
        work: impl Fn(&Database, &Arc<Call>, Attempt) -> Result<T, Failure> + Clone + Send + 'static,
    ) -> Result<Result<T, Failure>, Fault> {
        let _guest = call.acquire(&call.resources.guests, 1).await?;
        let (mut bytes, mut uses_large_cache) = (STARTING_MEMORY, true);
        let fuel_before = call.progress.lock().usage.fuel;
        loop {
            let memory = call.acquire(&call.resources.memory, bytes.min(call.limits.max_memory())).await?;
            let (work, database, shared) = (work.clone(), self.0.clone(), call.clone());
            match WORKERS
                .run(move || work(&database, &shared, Attempt { memory: Some(memory), uses_large_cache }))
                .await
            {
                // The cache may be all that it needed the memory for.
                Err(Failure::Halted(Halt::HostMemory(_))) if uses_large_cache => uses_large_cache = false,
                Err(Failure::Halted(Halt::HostMemory(wanted))) => bytes = GROWTH_FACTOR * wanted,
                outcome => return Ok(outcome),
            }
            // A call's fuel must not depend on the host's load, so that try does not count.
            call.progress.lock().usage.fuel = fuel_before;
        }
    }
}

#[async_trait]
impl Engine for Sqlite {
    fn dialect(&self) -> Dialect {
        Dialect::Sqlite
    }

    fn load(&self) -> Result<(), String> {
        Guest::get().map(drop).map_err(|error| format!("cannot load SQLite's guest: {error}"))
    }

    fn is_loaded(&self) -> bool {
        Guest::is_loaded()
    }

    fn guards_itself(&self) -> bool {
        true
    }

    /// A guest traps in well under a millisecond, once it gets a core.
    fn stops_within(&self) -> Duration {
        Duration::from_millis(50)
    }

    async fn query(&self, call: &Arc<Call>, statement: &Arc<Statement>) -> Result<Rows, Fault> {
        let shared = statement.clone();
        let outcome =
            self.run_guest(call, move |database, call, attempt| database.query(call, &shared, attempt)).await?;
        outcome.map_err(|failure| {
            failure.in_callers_terms(statement).classify(call, &statement.sql, statement.params.len())
        })
    }

    /// It waits for no guest or memory permit, since the slow query may hold the last one.
    async fn plan(&self, call: &Arc<Call>, statement: &Arc<Statement>) -> Option<Plan> {
        let (database, call, statement) = (self.0.clone(), call.clone(), statement.clone());
        WORKERS.run(move || database.plan(&call, &statement)).await.ok()
    }

    fn last_catalog(&self, _call: &Call) -> Option<Arc<Catalog>> {
        self.0.catalog.latest()
    }

    async fn catalog(&self, call: &Arc<Call>) -> Result<Arc<Catalog>, Fault> {
        self.run_guest(call, Database::read_catalog).await?.map_err(|failure| failure.classify(call, "", 0))
    }
}
