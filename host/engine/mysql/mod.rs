//! MySQL, MariaDB and their relatives.
//!
//! A statement is first prepared, which refuses a second one: the driver always allows several.
//! Without parameters it then runs on the text protocol, whose SQL the driver passes on untouched.

mod connector;
mod tunnel;
mod values;

use std::sync::Arc;
use std::time::Duration;

use mysql_async::prelude::{Protocol, Queryable};
use mysql_async::{Conn, DriverError, Error, QueryResult, Row};

use super::remote::faults::{self, Cause};
use super::remote::reach::Target;
use super::remote::{CatalogQueries, Driver, Remote, SearchPath, Task, probe_for_writes};
use super::{Engine, Server};
use crate::call::Fault;
use crate::dialect::Dialect;
use crate::envelope::Rows;
use crate::limits::Deadline;
use connector::Connector;

/// Modes that change how SQL is split into tokens, and the combinations that switch them on.
const LEXING_MODES: &[&str] =
    &["ANSI", "ANSI_QUOTES", "DB2", "MAXDB", "MSSQL", "NO_BACKSLASH_ESCAPES", "ORACLE", "POSTGRESQL"];
const NO_SUCH_CONNECTION: u16 = 1094;
const WRITABLE_TABLE: &str = "SELECT 1 FROM information_schema.columns WHERE table_schema = DATABASE() \
    AND privileges REGEXP 'insert|update' LIMIT 1";
const TIME_TO_END: Duration = Duration::from_millis(2);

const ON_TIDB: &str =
    "TiDB is untested, and has no read-only mode, so only the gates and the account's grants stop a write";
const ON_VITESS: &str = "Vitess is untested; it has read-only transactions and a timeout, and a query that is ended early \
    is not killed, so it can run until its timeout";

#[derive(Clone, Copy, PartialEq)]
enum Product {
    Mysql,
    Mariadb,
    Tidb,
    Vitess,
}

struct Connection {
    conn: Conn,
    target: Target,
    product: Product,
    sql_mode: String,
    /// The one in the handshake has only 32 bits, and through a proxy is the proxy's.
    id: u64,
    /// Our address and port, as the server sees them.
    peer: Option<String>,
}

pub(super) fn engine(server: &Server) -> Result<Arc<dyn Engine>, String> {
    Ok(Remote::engine(server, Connector::new(server)?))
}

/// `KILL QUERY` would miss a statement that has not quite begun, and the connection is dropped anyway.
async fn kill(mut second: Conn, id: u64, peer: &Option<String>) -> Result<(), Error> {
    // After a restart, the id can be someone else's.
    while peer_of(&mut second, id).await? == *peer {
        match second.query_drop(format!("KILL CONNECTION {id}")).await {
            Err(Error::Server(error)) if error.code == NO_SUCH_CONNECTION => break,
            outcome => outcome?,
        }
        tokio::time::sleep(TIME_TO_END).await;
    }
    second.disconnect().await
}

async fn peer_of(asker: &mut Conn, id: u64) -> Result<Option<String>, Error> {
    let row: Option<Row> =
        asker.query_first(format!("SELECT host FROM information_schema.processlist WHERE id = {id}")).await?;
    Ok(row.and_then(|row| row.get_opt(0)?.ok()))
}

impl Driver for Connector {
    type Connection = Connection;
    const DIALECT: Dialect = Dialect::Mysql;

    const DETAILS: &[&str] = &[include_str!("details.sql"), include_str!("checks.sql")];

    fn catalog(&self) -> CatalogQueries<'_> {
        let search_path = SearchPath::Asked("SELECT DATABASE(), NULL");
        CatalogQueries {
            foreign_keys: Some(include_str!("foreign_keys.sql")),
            ..CatalogQueries::new(include_str!("columns.sql"), search_path)
        }
    }

    async fn connect(&self) -> Result<Connection, Fault> {
        let fail = |error| classify(error, "");
        let (mut conn, target) = self.open().await?;
        let facts: Option<Row> = conn.query_first("SELECT VERSION(), @@sql_mode").await.map_err(fail)?;
        let [version, modes]: [String; 2] =
            [0, 1].map(|place| facts.as_ref().and_then(|row| row.get_opt(place)?.ok()).unwrap_or_default());
        let products = [
            ("MariaDB", Product::Mariadb),
            ("TiDB", Product::Tidb),
            ("Vitess", Product::Vitess),
            ("PlanetScale", Product::Vitess),
        ];
        let product = products
            .into_iter()
            .find(|(word, _)| version.contains(word))
            .map_or(Product::Mysql, |(_, product)| product);
        let is_kept =
            |mode: &&str| !LEXING_MODES.contains(mode) && mode.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let sql_mode = modes.split(',').filter(is_kept).collect::<Vec<_>>().join(",");
        let (mut id, mut peer) = (conn.id().into(), None);
        if product != Product::Vitess {
            let row: Option<Row> = conn.query_first("SELECT CONNECTION_ID()").await.map_err(fail)?;
            id = row.and_then(|row| row.get_opt(0)?.ok()).unwrap_or(id);
            peer = peer_of(&mut conn, id).await.map_err(fail)?;
        }
        Ok(Connection { conn, target, product, sql_mode, id, peer })
    }

    async fn begin(
        &self,
        Connection { conn, product, sql_mode, .. }: &mut Connection,
        deadline: Deadline,
    ) -> Result<(), Fault> {
        // Only the SESSION form of read-only also stops DDL. TiDB refuses it, and Vitess ignores it.
        let (time, read_only) = (deadline.native_timeout(), "SET SESSION TRANSACTION READ ONLY");
        let own = match product {
            Product::Mysql => format!("max_execution_time = {}; {read_only}", time.as_millis()),
            Product::Mariadb => format!("max_statement_time = {:.3}; {read_only}", time.as_secs_f64()),
            Product::Tidb => format!("max_execution_time = {}", time.as_millis()),
            Product::Vitess => {
                format!("query_timeout = {}, workload = 'olap'; START TRANSACTION READ ONLY", time.as_millis())
            }
        };
        let sql = format!("SET NAMES utf8mb4; SET SESSION sql_mode = '{sql_mode}', {own}");
        conn.query_drop(sql).await.map_err(|error| classify(error, ""))
    }

    async fn run(&self, Connection { conn, .. }: &mut Connection, task: &Task<'_>) -> Result<Rows, Fault> {
        let (sql, fail) = (task.sql, |error| classify(error, task.written));
        let prepared = conn.prep(sql).await.map_err(fail)?;
        task.expect_params(prepared.num_params().into())?;
        if task.params.is_empty() {
            conn.close(prepared).await.map_err(fail)?;
            return read(conn.query_iter(sql).await.map_err(fail)?, task).await.map_err(fail);
        }
        let params: Vec<_> = task.params.iter().map(values::encode).collect();
        read(conn.exec_iter(prepared, params).await.map_err(fail)?, task).await.map_err(fail)
    }

    async fn cancel(&self, Connection { target, product, id, peer, .. }: &mut Connection) -> bool {
        // On Vitess, a second connection can reach a gateway where the id is someone else's.
        if *product == Product::Vitess {
            return true;
        }
        let Ok(second) = self.open_at(target).await else { return false };
        kill(second, *id, peer).await.is_ok()
    }

    async fn reset(&self, connection: &mut Connection) -> bool {
        connection.conn.reset().await.is_ok_and(|was_reset| was_reset)
    }

    async fn concerns(&self, connection: &mut Connection, deadline: Deadline) -> Vec<&'static str> {
        let mut concerns = probe_for_writes(self, connection, WRITABLE_TABLE, deadline).await;
        concerns.extend((connection.product == Product::Tidb).then_some(ON_TIDB));
        concerns.extend((connection.product == Product::Vitess).then_some(ON_VITESS));
        concerns
    }
}

async fn read(mut result: QueryResult<'_, '_, impl Protocol>, task: &Task<'_>) -> Result<Rows, Error> {
    let columns = result.columns().unwrap_or_default();
    let mut rows = task.rows(columns.iter().map(|column| (column.name_str().into_owned(), values::name_of(column))));
    while !rows.is_cut() {
        match result.next().await {
            Ok(Some(row)) => {
                let cells = row.unwrap().into_iter().zip(&*columns).map(|(cell, column)| values::as_text(column, cell));
                _ = rows.push_encoded(cells.collect(), |place, bytes| values::decode(&columns[place], bytes));
            }
            Ok(None) => break,
            Err(Error::Io(error)) if error.to_string().contains("larger than max_allowed_packet") => rows.overflow(),
            Err(error) => return Err(error),
        }
    }
    Ok(rows)
}

fn classify(error: Error, sql: &str) -> Fault {
    let error = match error {
        Error::Server(error) => error,
        // The driver takes `:name` for a placeholder of its own.
        Error::Driver(DriverError::MixedParams | DriverError::Params(_)) => {
            return faults::classify(Cause::Params, "driver", &error.to_string(), "");
        }
        _ => return faults::broken(&error),
    };
    let cause = match (error.code, error.state.get(..2).unwrap_or_default()) {
        (1146 | 1109, _) => Cause::NoTable,
        (1054, _) => Cause::NoColumn,
        (1792 | 1290, _) => Cause::Write,
        (1045 | 1130 | 1698 | 3159, _) => Cause::Login,
        (1044 | 1049, _) if sql.is_empty() => Cause::NoDatabase,
        (1049, _) => Cause::NoTable,
        (1044 | 1142 | 1143 | 1227 | 1370, _) => Cause::Privilege,
        (1317 | 1969 | 3024 | 1205, _) => Cause::Stopped,
        (1037 | 1038 | 1041, _) => Cause::Memory,
        (1040 | 1203 | 1226, _) => Cause::Busy,
        (1927, _) | (_, "08") => Cause::Unavailable,
        (1213, _) => Cause::Conflict,
        (1052 | 1111 | 1267 | 1271 | 3065 | 3579..=3596, _) | (_, "42") => Cause::Syntax,
        (1210 | 1411 | 1525 | 3685..=3697, _) | (_, "21" | "22") => Cause::Evaluation,
        _ => Cause::Other,
    };
    faults::classify(cause, &error.code.to_string(), &error.message, sql)
}
