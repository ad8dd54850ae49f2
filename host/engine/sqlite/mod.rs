//! SQLite, inside a WebAssembly guest that sees one snapshot of one file.

mod catalog;
mod comments;
mod details;
mod estimate;
mod failure;
mod imports;
mod instance;
mod plan;
mod query;
mod snapshot;
#[cfg(test)]
mod tests;

mod bindings {
    wasmtime::component::bindgen!({
        path: "wit/engine",
        world: "engine",
        imports: { default: trappable },
        with: {
            "sqlcordon:engine/fuel": crate::engine::guest::bindings::sqlcordon::engine::fuel,
            "sqlcordon:engine/scratch": crate::engine::guest::bindings::sqlcordon::engine::scratch,
            "sqlcordon:engine/random": crate::engine::guest::bindings::sqlcordon::engine::random,
        },
    });
}

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;
use bytesize::MIB;

use super::{Engine, Function, Plan, Statement, guest};
use crate::call::{Call, Fault};
use crate::dialect::Dialect;
use crate::envelope::{Rows, Value};
use crate::gates::Estimate;
use crate::schema::{Catalog, TableInfo};
use crate::threads::WORKERS;
use instance::Guest;
pub(super) use instance::wasm;
use query::Database;
pub(crate) use snapshot::share_with_native_sqlite;

/// What a new instance takes for a small query.
const STARTING_MEMORY: u64 = 2 * MIB;

pub(crate) struct Sqlite(Arc<Database>);

impl Sqlite {
    /// The file is not touched before the first call.
    pub(crate) fn new(path: PathBuf) -> Self {
        Self(Arc::new(Database::new(path)))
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

    fn stops_within(&self) -> Duration {
        guest::STOPS_WITHIN
    }

    async fn query(&self, call: &Arc<Call>, statement: &Arc<Statement>) -> Result<Rows, Fault> {
        let (database, shared) = (self.0.clone(), statement.clone());
        let outcome =
            guest::run(call, STARTING_MEMORY, move |call, attempt| database.query(call, &shared, attempt)).await?;
        outcome.map_err(|failure| {
            failure.in_callers_terms(statement).classify(call, &statement.sql, statement.params.len())
        })
    }

    /// It waits for no guest or memory permit, since the slow query may hold the last one.
    async fn plan(&self, call: &Arc<Call>, statement: &Arc<Statement>) -> Option<Plan> {
        let (database, call, statement) = (self.0.clone(), call.clone(), statement.clone());
        WORKERS.run(move || database.plan(&call, &statement)).await.ok()
    }

    async fn estimate(&self, call: &Arc<Call>, explained: &Arc<Statement>) -> Result<Option<Estimate>, Fault> {
        estimate::of(self, call, explained).await
    }

    async fn details(&self, call: &Arc<Call>, tables: &[TableInfo]) -> Vec<Vec<Value>> {
        details::read(self, call, tables).await
    }

    async fn functions(&self, call: &Arc<Call>) -> Vec<Function> {
        Function::of(super::ask(self, call, "SELECT name FROM pragma_function_list").await)
    }

    fn last_catalog(&self, _call: &Call) -> Option<Arc<Catalog>> {
        self.0.catalog.latest()
    }

    async fn catalog(&self, call: &Arc<Call>) -> Result<Arc<Catalog>, Fault> {
        let database = self.0.clone();
        let outcome =
            guest::run(call, STARTING_MEMORY, move |call, attempt| database.read_catalog(call, attempt)).await?;
        outcome.map_err(|failure| failure.classify(call, "", 0))
    }
}
