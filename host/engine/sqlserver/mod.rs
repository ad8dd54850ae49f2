//! SQL Server. It has no statement timeout and no read-only mode, so there is the attention signal
//! at the deadline, and a transaction that is always rolled back.

mod connector;
mod values;

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::TryStreamExt;
use tiberius::error::Error;
use tiberius::{Client, QueryItem, ToSql};
use tokio_util::compat::Compat;

use super::remote::faults::{self, Cause};
use super::remote::{CatalogQueries, Driver, Meter, Metered, Remote, SearchPath, Task, probe_for_writes};
use super::{Engine, Server};
use crate::call::Fault;
use crate::dialect::Dialect;
use crate::envelope::{Rows, Value};
use crate::limits::Deadline;
use connector::Connector;

/// A TEXTSIZE below the largest would cut long values without a word.
const SETTINGS: &str =
    "SET QUOTED_IDENTIFIER ON; SET XACT_ABORT ON; SET TEXTSIZE 2147483647; SET DEADLOCK_PRIORITY LOW";
const ROLL_BACK: &str = "IF @@TRANCOUNT > 0 ROLLBACK TRANSACTION";
const WRITABLE_TABLE: &str =
    "SELECT TOP 1 1 FROM sys.tables t CROSS JOIN (VALUES ('INSERT'), ('UPDATE'), ('DELETE'), ('ALTER')) p (name)
    WHERE HAS_PERMS_BY_NAME(QUOTENAME(SCHEMA_NAME(t.schema_id)) + '.' + QUOTENAME(t.name), 'OBJECT', p.name) = 1";
const TIME_TO_FALL_SILENT: Duration = Duration::from_millis(500);

struct Connection {
    client: Client<Compat<Metered>>,
    meter: Meter,
}

pub(super) fn engine(server: &Server) -> Result<Arc<dyn Engine>, String> {
    Ok(Remote::engine(server, Connector::new(server)?))
}

impl Connection {
    async fn command(&mut self, sql: &str) -> Result<(), Error> {
        self.client.simple_query(sql).await?.into_results().await.map(drop)
    }
}

impl Driver for Connector {
    type Connection = Connection;
    const DIALECT: Dialect = Dialect::Sqlserver;

    fn catalog(&self) -> CatalogQueries<'_> {
        let search_path = SearchPath::Asked(
            "SELECT name, DB_NAME()
                FROM (VALUES (1, SCHEMA_NAME()), (2, N'dbo')) p (place, name) ORDER BY place",
        );
        CatalogQueries {
            foreign_keys: Some(include_str!("foreign_keys.sql")),
            ..CatalogQueries::new(include_str!("columns.sql"), search_path)
        }
    }

    async fn connect(&self) -> Result<Connection, Fault> {
        self.open().await
    }

    async fn begin(&self, connection: &mut Connection, deadline: Deadline) -> Result<(), Fault> {
        let sql = format!("{SETTINGS}; SET LOCK_TIMEOUT {}; BEGIN TRANSACTION", deadline.native_timeout().as_millis());
        connection.command(&sql).await.map_err(|error| classify(error, ""))
    }

    async fn run(&self, Connection { client, meter }: &mut Connection, task: &Task<'_>) -> Result<Rows, Fault> {
        meter.allow(task.largest_transfer());
        let params: Vec<&dyn ToSql> = task.params.iter().map(values::encode).collect();
        let started =
            if params.is_empty() { client.simple_query(task.sql).await } else { client.query(task.sql, &params).await };
        let mut items = started.map_err(|error| classify(error, task.written))?;
        let mut rows = task.rows([]);
        while !rows.is_cut() {
            match items.try_next().await {
                Ok(Some(QueryItem::Metadata(result))) if result.result_index() == 0 => {
                    rows = task.rows(
                        result.columns().iter().map(|column| (column.name().to_owned(), values::name_of(column))),
                    );
                }
                Ok(Some(QueryItem::Metadata(_))) => return Err(faults::garbled("the statement gave a second result")),
                Ok(Some(QueryItem::Row(row))) => {
                    meter.allow(task.largest_transfer());
                    let cell = |(place, (column, cell))| {
                        if task.masked.contains(&place) { Ok(Value::Null) } else { values::decode(column, cell) }
                    };
                    _ = rows.push(row.cells().enumerate().map(cell).collect::<Result<_, _>>()?);
                }
                Ok(None) => break,
                Err(_) if meter.left() == 0 => rows.overflow(),
                Err(error) => return Err(classify(error, task.written)),
            }
        }
        Ok(rows)
    }

    /// Whatever comes of it, closing the connection then ends the batch and rolls it back.
    async fn cancel(&self, Connection { client, meter }: &mut Connection) -> bool {
        let (at_first, mut acknowledged) = (meter.left(), pin!(client.cancel_query()));
        loop {
            let before = meter.left();
            // A driver that was stopped inside a row can miss the acknowledgement. The server has
            // then answered, and fallen silent.
            if tokio::time::timeout(TIME_TO_FALL_SILENT, &mut acknowledged).await.is_ok()
                || (before < at_first && meter.left() == before)
            {
                return true;
            }
        }
    }

    async fn reset(&self, connection: &mut Connection) -> bool {
        connection.command(ROLL_BACK).await.is_ok()
    }

    async fn concerns(&self, connection: &mut Connection, deadline: Deadline) -> Vec<&'static str> {
        probe_for_writes(self, connection, WRITABLE_TABLE, deadline).await
    }
}

/// <https://learn.microsoft.com/sql/relational-databases/errors-events/database-engine-events-and-errors>
fn classify(error: Error, sql: &str) -> Fault {
    let error = match error {
        Error::Server(error) => error,
        Error::Io { .. } | Error::Tls(_) => return faults::broken(&error),
        Error::Routing { .. } => return faults::classify(Cause::Redirect, "routing", &error.to_string(), ""),
        // Only the login is sent without SQL.
        _ if sql.is_empty() => return faults::broken(&error),
        _ => return faults::garbled(error),
    };
    let cause = match (error.code(), error.class()) {
        (137, _) => Cause::Params,
        (208, _) => Cause::NoTable,
        (207 | 4104, _) => Cause::NoColumn,
        (229 | 230 | 262 | 297 | 300 | 916, _) => Cause::Privilege,
        (3906, _) => Cause::Write,
        (18452 | 18456 | 18470 | 18486..=18488, _) => Cause::Login,
        (4060, _) => Cause::NoDatabase,
        (210 | 220 | 232 | 234..=237 | 241 | 242 | 244 | 245 | 248 | 281 | 289 | 292..=296 | 298, _)
        | (512 | 517 | 530 | 535..=537 | 542 | 3623 | 8114 | 8115 | 8134 | 8152 | 8169 | 8170 | 13607..=13609, _) => {
            Cause::Evaluation
        }
        (701 | 8645, _) => Cause::Memory,
        (596 | 1205 | 1222 | 8649 | 10961, _) => Cause::Stopped,
        (10928 | 10929 | 40501, _) => Cause::Busy,
        (6005 | 40197 | 40613, _) => Cause::Unavailable,
        (_, 14) if sql.is_empty() => Cause::Login,
        (_, 14) => Cause::Privilege,
        // 15 is for syntax. 16 is for all else that the user can correct, and most of that is found in compiling.
        (_, 15 | 16) => Cause::Syntax,
        _ => Cause::Other,
    };
    faults::classify(cause, &error.code().to_string(), error.message(), sql)
}
