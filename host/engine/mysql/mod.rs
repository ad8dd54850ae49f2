//! MySQL and MariaDB.
//!
//! A statement is first prepared, which refuses a second one: the driver always allows several.
//! Without parameters it then runs on the text protocol, whose SQL the driver passes on untouched.

mod values;

use std::sync::Arc;
use std::time::Duration;

use mysql_async::prelude::{Protocol, Queryable};
use mysql_async::{Conn, DriverError, Error, OptsBuilder, QueryResult, SslOpts};

use super::remote::faults::{self, Cause};
use super::remote::{CatalogQueries, Driver, Remote, SearchPath, Task, UrlParts, probe_for_writes};
use super::{Engine, Server};
use crate::call::Fault;
use crate::dialect::Dialect;
use crate::envelope::Rows;
use crate::limits::Deadline;

/// Modes that change how SQL is split into tokens, and the combinations that switch them on.
const LEXING_MODES: &[&str] =
    &["ANSI", "ANSI_QUOTES", "DB2", "MAXDB", "MSSQL", "NO_BACKSLASH_ESCAPES", "ORACLE", "POSTGRESQL"];
/// A larger row is refused before it is buffered.
const LARGEST_ROW: usize = 64 * 1024 * 1024;
const NO_SUCH_CONNECTION: u16 = 1094;
const WRITABLE_TABLE: &str = "SELECT 1 FROM information_schema.columns WHERE table_schema = DATABASE() \
    AND privileges REGEXP 'insert|update' LIMIT 1";
const TIME_TO_END: Duration = Duration::from_millis(2);

struct Mysql {
    options: OptsBuilder,
    /// Whether to go on without TLS if the server has none.
    tls_is_optional: bool,
}

struct Connection {
    conn: Conn,
    is_mariadb: bool,
    sql_mode: String,
    /// Our address and port, as the server sees them.
    peer: Option<String>,
}

pub(super) fn engine(server: &Server) -> Result<Arc<dyn Engine>, String> {
    let parts = UrlParts::of(server, &["ssl-mode", "ssl-ca"])?;
    let authority = parts.file("ssl-ca")?;
    let mode = parts.choice("ssl-mode", &["DISABLED", "PREFERRED", "REQUIRED", "VERIFY_CA", "VERIFY_IDENTITY"])?;
    let mode = mode.unwrap_or(if authority.is_some() { "VERIFY_CA" } else { "PREFERRED" });
    // The driver asks for the process's provider, and would panic if an embedder has linked a second one.
    _ = rustls::crypto::aws_lc_rs::default_provider().install_default();
    let tls = SslOpts::default()
        .with_disable_built_in_roots(authority.is_some())
        .with_root_certs(authority.into_iter().map(Into::into).collect())
        .with_danger_accept_invalid_certs(!mode.starts_with("VERIFY"))
        .with_danger_skip_domain_validation(mode != "VERIFY_IDENTITY");
    let options = OptsBuilder::default()
        .ip_or_hostname(parts.host)
        .tcp_port(parts.port.unwrap_or(3306))
        .user(parts.user)
        .pass(parts.password)
        .db_name(parts.path.into_iter().next())
        .prefer_socket(false)
        .stmt_cache_size(0)
        .max_allowed_packet(Some(LARGEST_ROW))
        .ssl_opts((mode != "DISABLED").then_some(tls));
    Ok(Remote::engine(server, Mysql { options, tls_is_optional: mode == "PREFERRED" }))
}

impl Mysql {
    async fn open(&self) -> Result<Conn, Error> {
        match Conn::new(self.options.clone()).await {
            Err(Error::Driver(DriverError::NoClientSslFlagFromServer)) if self.tls_is_optional => {
                Conn::new(self.options.clone().ssl_opts(None)).await
            }
            outcome => outcome,
        }
    }

    /// `KILL QUERY` would miss a statement that has not quite begun, and the connection is dropped anyway.
    async fn kill(&self, id: u32, peer: &Option<String>) -> Result<(), Error> {
        let mut second = self.open().await?;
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
}

async fn peer_of(asker: &mut Conn, id: u32) -> Result<Option<String>, Error> {
    let row: Option<mysql_async::Row> =
        asker.query_first(format!("SELECT host FROM information_schema.processlist WHERE id = {id}")).await?;
    Ok(row.and_then(|row| row.get_opt(0)?.ok()))
}

impl Driver for Mysql {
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
        let mut conn = self.open().await.map_err(fail)?;
        let facts: Option<(String, String)> = conn.query_first("SELECT VERSION(), @@sql_mode").await.map_err(fail)?;
        let (version, modes) = facts.unwrap_or_default();
        let is_kept =
            |mode: &&str| !LEXING_MODES.contains(mode) && mode.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let id = conn.id();
        Ok(Connection {
            peer: peer_of(&mut conn, id).await.map_err(fail)?,
            conn,
            is_mariadb: version.contains("MariaDB"),
            sql_mode: modes.split(',').filter(is_kept).collect::<Vec<_>>().join(","),
        })
    }

    async fn begin(
        &self,
        Connection { conn, is_mariadb, sql_mode, .. }: &mut Connection,
        deadline: Deadline,
    ) -> Result<(), Fault> {
        let timeout = match is_mariadb {
            true => format!("max_statement_time = {:.3}", deadline.native_timeout().as_secs_f64()),
            false => format!("max_execution_time = {}", deadline.native_timeout().as_millis()),
        };
        // Only the SESSION form of read-only also stops DDL.
        let sql = format!(
            "SET NAMES utf8mb4; SET SESSION {timeout}, sql_mode = '{sql_mode}'; SET SESSION TRANSACTION READ ONLY"
        );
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

    async fn cancel(&self, connection: &mut Connection) -> bool {
        self.kill(connection.conn.id(), &connection.peer).await.is_ok()
    }

    async fn reset(&self, connection: &mut Connection) -> bool {
        connection.conn.reset().await.is_ok_and(|was_reset| was_reset)
    }

    async fn concerns(&self, connection: &mut Connection, deadline: Deadline) -> Vec<&'static str> {
        probe_for_writes(self, connection, WRITABLE_TABLE, deadline).await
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
        (1045 | 1130 | 1698, _) => Cause::Login,
        (1044 | 1049, _) if sql.is_empty() => Cause::NoDatabase,
        (1049, _) => Cause::NoTable,
        (1044 | 1142 | 1143 | 1227 | 1370, _) => Cause::Privilege,
        (1317 | 1969 | 3024 | 1205, _) => Cause::Stopped,
        (1037 | 1038 | 1041, _) => Cause::Memory,
        (1040 | 1203 | 1226, _) => Cause::Busy,
        (1927 | 3159, _) | (_, "08") => Cause::Unavailable,
        (1213, _) => Cause::Conflict,
        (1052 | 1111 | 1267 | 1271 | 3065 | 3579..=3596, _) | (_, "42") => Cause::Syntax,
        (1210 | 1411 | 1525 | 3685..=3697, _) | (_, "21" | "22") => Cause::Evaluation,
        _ => Cause::Other,
    };
    faults::classify(cause, &error.code.to_string(), &error.message, sql)
}
