//! What runs SQL. The deadline, the caps and the Envelope are written once, above this.

#[cfg(feature = "bigquery")]
mod bigquery;
#[cfg(feature = "clickhouse")]
mod clickhouse;
#[cfg(feature = "duckdb")]
mod duckdb;
mod estimate;
mod guest;
mod location;
#[cfg(feature = "mysql")]
mod mysql;
mod offline;
mod plan;
#[cfg(feature = "postgres")]
mod postgres;
mod remote;
mod server;
mod session;
#[cfg(feature = "snowflake")]
mod snowflake;
mod sqlite;
#[cfg(feature = "sqlserver")]
mod sqlserver;
mod statement;
mod template;
#[cfg(feature = "trino")]
mod trino;

use std::fmt;
use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use crate::call::{Call, Fault};
use crate::dialect::Dialect;
use crate::envelope::{Rows, Value};
use crate::gates::Estimate;
use crate::sandbox::{Sandbox, Wasm};
use crate::schema::{Catalog, TableInfo};
pub use location::Isolation;
pub(crate) use location::{Files, Location, OwnDatabase};
pub(crate) use plan::{Loop, Plan, Reach};
#[cfg(feature = "postgres")]
pub(crate) use postgres::Link as PostgresLink;
pub(crate) use remote::{ConnectionLimit, count_connections};
pub(crate) use server::Server;
pub(crate) use session::Session;
pub(crate) use sqlite::share_with_native_sqlite;
pub(crate) use statement::{Assumptions, Read, ReadCheck, Reader, Statement};
pub(crate) use template::Template;

/// Nothing is opened or connected to before the first call.
pub(crate) fn at(location: &Location) -> Result<Arc<dyn Engine>, String> {
    match (location, location.dialect()) {
        (Location::Offline(_), dialect) => Ok(Arc::new(offline::Offline(dialect))),
        (Location::Sqlite(path), _) => Ok(Arc::new(sqlite::Sqlite::new(path.clone()))),
        #[cfg(feature = "duckdb")]
        (Location::Duckdb(files), _) => Ok(Arc::new(duckdb::Duckdb::new(files)?)),
        #[cfg(feature = "postgres")]
        (Location::Server(server), Dialect::Postgres) => postgres::engine(server),
        #[cfg(feature = "mysql")]
        (Location::Server(server), Dialect::Mysql) => mysql::engine(server),
        #[cfg(feature = "clickhouse")]
        (Location::Server(server), Dialect::Clickhouse) => clickhouse::engine(server),
        #[cfg(feature = "trino")]
        (Location::Server(server), Dialect::Trino) => trino::engine(server),
        #[cfg(feature = "sqlserver")]
        (Location::Server(server), Dialect::Sqlserver) => sqlserver::engine(server),
        #[cfg(feature = "snowflake")]
        (Location::Server(server), Dialect::Snowflake) => snowflake::engine(server),
        #[cfg(feature = "bigquery")]
        (Location::Server(server), Dialect::Bigquery) => bigquery::engine(server),
        (_, dialect) => {
            Err(format!("this build has no {dialect} engine; build it with the feature {}", dialect.as_str()))
        }
    }
}

/// The guests of this build, each with the engine of `sandbox` that runs it.
pub(crate) fn guests(sandbox: &Sandbox) -> Vec<(&wasmtime::Engine, Wasm<'static>)> {
    vec![
        (&sandbox.for_own_guests, sqlite::wasm()),
        #[cfg(feature = "duckdb")]
        (&sandbox.for_own_guests, duckdb::excel_wasm()),
        #[cfg(feature = "duckdb")]
        (&sandbox.for_duckdb, duckdb::wasm()),
    ]
}

/// An engine returns only when its work has ended, and ends it when the call's stop fires.
/// Its async methods never block: work that does goes to a worker thread.
#[async_trait]
pub(crate) trait Engine: Send + Sync {
    fn dialect(&self) -> Dialect;

    /// Does what it needs once in a process, such as compiling its guest. It blocks.
    fn load(&self) -> Result<(), String> {
        Ok(())
    }

    /// Whether [`Self::load`] has nothing left to do.
    fn is_loaded(&self) -> bool {
        true
    }

    /// Whether [`Self::load`] can take so long that a start must not wait for it, nor a client of a server.
    fn loads_slowly(&self) -> bool {
        false
    }

    /// Bounds the connections that it has open to its server.
    fn limit_connections(&self, _limit: &Arc<ConnectionLimit>) {}

    /// Whether it refuses by itself all that the read-only gate would, so that a statement need not be parsed.
    fn guards_itself(&self) -> bool {
        false
    }

    /// How long an answer may wait for the work to end, so that it can report the final usage.
    fn stops_within(&self) -> Duration {
        Duration::ZERO
    }

    /// Fails with [`Fault::outdated`] if the schema is no longer the one that the statement was checked against.
    async fn query(&self, call: &Arc<Call>, statement: &Arc<Statement>) -> Result<Rows, Fault>;

    /// The tables as they are now. While they stay the same, so does the pointer.
    async fn catalog(&self, call: &Arc<Call>) -> Result<Arc<Catalog>, Fault>;

    /// What [`Self::catalog`] last gave, if [`Self::query`] would notice that to be out of date.
    fn last_catalog(&self, _call: &Call) -> Option<Arc<Catalog>> {
        None
    }

    /// What only a description needs, of those tables at least, and as far as it can be read. A row has a schema, a
    /// table, the [kind of detail](crate::schema::Details), a column if it is about one, and a text.
    async fn details(&self, _call: &Arc<Call>, _tables: &[TableInfo]) -> Vec<Vec<Value>> {
        Vec::new()
    }

    /// Its built-in functions, if it can list them.
    async fn functions(&self, _call: &Arc<Call>) -> Vec<Function> {
        Vec::new()
    }

    /// How it would run `statement`, unless that takes another connection or process.
    async fn plan(&self, _call: &Arc<Call>, _statement: &Arc<Statement>) -> Option<Plan> {
        None
    }

    /// What it expects a statement to take, given that as [`Statement::explained`]. None if it cannot tell.
    async fn estimate(&self, call: &Arc<Call>, explained: &Arc<Statement>) -> Result<Option<Estimate>, Fault> {
        estimate::ask(self, call, explained).await
    }

    /// What an operator should know about the account, such as that it can write.
    async fn concerns(&self, _call: &Arc<Call>) -> Result<Vec<&'static str>, Fault> {
        Ok(Vec::new())
    }
}

impl fmt::Debug for dyn Engine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.dialect().as_str())
    }
}

/// The rows of a statement of our own on an embedded engine, or none if it fails.
async fn ask(engine: &impl Engine, call: &Call, sql: &str) -> Vec<Vec<Value>> {
    let statement = Arc::new(Statement::unchecked(sql.into(), Arc::default()));
    let rows = engine.query(&Arc::new(call.for_own_statement()), &statement).await;
    rows.ok().and_then(|rows| rows.into_whole().ok()).unwrap_or_default()
}

/// One form of a function.
pub(crate) struct Function {
    pub(crate) name: String,
    /// Their types, if the engine tells them.
    pub(crate) arguments: Option<String>,
}

impl Function {
    /// From rows like those of Trino's SHOW FUNCTIONS: a name, a result's type, and the arguments' types.
    fn of(rows: Vec<Vec<Value>>) -> Vec<Self> {
        let text = |row: &[Value], place: usize| row.get(place)?.as_str().map(str::to_owned);
        rows.iter().filter_map(|row| Some(Self { name: text(row, 0)?, arguments: text(row, 2) })).collect()
    }
}
