//! PostgreSQL.
//!
//! A statement is first prepared, which gives its types and refuses a second statement. Then it
//! runs on the simple protocol, where every type arrives as text, also an extension's. That protocol
//! has no parameters, so a statement with some is bound to a cursor, which is then read that way.

mod abilities;
mod catalog;
mod connector;
mod errors;
mod link;
mod options;
mod params;
mod raw_text;
mod values;

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::TryStreamExt;
use tokio::sync::OnceCell;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Error, SimpleQueryMessage};

use abilities::Abilities;
use connector::{Connection, Connector};
use errors::{classify, offset_of};
pub(crate) use link::Link;

use super::remote::{CatalogQueries, Driver, Remote, Task, probe_for_writes};
use super::{Engine, Server, session};
use crate::call::Fault;
use crate::dialect::Dialect;
use crate::envelope::{Refusal, RefusalKind, Rows, Value};
use crate::limits::Deadline;
use params::AsText;

const DECLARE: &str = "DECLARE sqlcordon CURSOR FOR";
/// The server works a whole fetch out before it sends a row of it.
const MOST_ROWS_IN_A_FETCH: u64 = 1000;
const NOT_UTF8: &str = "22021";
const WRITABLE_TABLE: &str =
    "SELECT 1 FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
         WHERE c.relkind IN ('r', 'p') AND (n.nspname !~ '^(pg_|information_schema$)' OR c.relname = 'pg_class')
           AND has_table_privilege(c.oid, 'INSERT, UPDATE, DELETE, TRUNCATE') LIMIT 1";
const PASSES_NO_CANCEL: &str =
    "RDS Proxy may not pass a cancel on, so a query that is ended early can run until its timeout";
const TIME_TO_CANCEL: Duration = Duration::from_secs(5);
const TIME_TO_CONFIRM: Duration = Duration::from_millis(200);

struct Postgres {
    connector: Connector,
    /// Found on the first connection.
    abilities: OnceCell<Arc<Abilities>>,
}

struct Session {
    connection: Connection,
    abilities: Arc<Abilities>,
    /// Looking up a type leaves prepared statements in the driver.
    knows_types: bool,
}

pub(super) fn engine(server: &Server) -> Result<Arc<dyn Engine>, String> {
    Ok(Remote::engine(server, Postgres { connector: Connector::new(server)?, abilities: OnceCell::new() }))
}

impl Driver for Postgres {
    type Connection = Session;
    const DIALECT: Dialect = Dialect::Postgres;
    const BYPASSES_ROW_SECURITY: Option<&str> = Some(
        "SELECT 1 FROM pg_catalog.pg_roles WHERE rolname = current_user AND (rolsuper OR rolbypassrls)
         UNION ALL SELECT 1 FROM pg_catalog.pg_class WHERE relrowsecurity AND NOT row_security_active(oid) LIMIT 1",
    );

    const DETAILS: &[&str] = &[include_str!("details.sql"), include_str!("row_counts.sql")];
    const FUNCTIONS: Option<&str> = Some(
        "SELECT proname, NULL, oidvectortypes(proargtypes) FROM pg_catalog.pg_proc
         WHERE pronamespace = 'pg_catalog'::regnamespace AND prorettype <> 'internal'::regtype ORDER BY 1, pronargs, 3",
    );

    fn has_met_server(&self) -> bool {
        self.abilities.initialized()
    }

    fn catalog(&self) -> CatalogQueries<'_> {
        let is_relative = self.abilities.get().is_some_and(|abilities| abilities.relative.is_some());
        if is_relative { catalog::standard_queries() } else { catalog::queries() }
    }

    async fn connect(&self) -> Result<Session, Fault> {
        let mut connection = self.connector.open().await?;
        let finding = async { Abilities::find(&self.connector, &mut connection).await.map(Arc::new) };
        let abilities = self.abilities.get_or_try_init(|| finding).await?.clone();
        Ok(Session { connection, abilities, knows_types: false })
    }

    async fn begin(&self, session: &mut Session, deadline: Deadline) -> Result<(), Fault> {
        let sql = format!(
            "{}; SET LOCAL statement_timeout = {}",
            session.abilities.begin,
            deadline.native_timeout().as_millis()
        );
        session.connection.client.batch_execute(&sql).await.map_err(|error| classify(&error, ""))
    }

    async fn run(&self, session: &mut Session, task: &Task<'_>) -> Result<Rows, Fault> {
        if !session.abilities.has_standard_strings && !task.is_own && task.sql.contains('\\') {
            let reason = "this server reads a backslash in another way than the gates do";
            return Err(Refusal::new(
                RefusalKind::UnscopableSql,
                reason,
                "Write chr(92) in its place, or pass the text as a parameter.",
            )
            .into());
        }
        let may_be_raw = session.connection.is_sql_ascii && task.params.is_empty();
        match session.run(task, false).await {
            Err(fault) if may_be_raw && fault.has_code(NOT_UTF8) => {
                session.connection.client.batch_execute("ROLLBACK").await.map_err(|error| classify(&error, ""))?;
                self.begin(session, task.deadline).await?;
                session.run(task, true).await
            }
            outcome => outcome,
        }
    }

    async fn cancel(&self, Session { connection, abilities, .. }: &mut Session) -> bool {
        // The server answers in order, so any answer to this shows that the statement is over.
        let mut has_ended = pin!(connection.client.batch_execute(&abilities.clean_up));
        loop {
            _ = tokio::time::timeout(TIME_TO_CANCEL, self.connector.request_cancel(connection)).await;
            if tokio::time::timeout(TIME_TO_CONFIRM, &mut has_ended).await.is_ok() {
                return true;
            }
        }
    }

    async fn reset(&self, session: &mut Session) -> bool {
        session.connection.client.batch_execute(&session.abilities.clean_up).await.is_ok() && !session.knows_types
    }

    async fn concerns(&self, session: &mut Session, deadline: Deadline) -> Vec<&'static str> {
        let mut concerns = probe_for_writes(self, session, WRITABLE_TABLE, deadline).await;
        concerns.extend(session.abilities.relative);
        concerns.extend(
            self.connector.options.names.iter().any(|(name, _)| is_rds_proxy(name)).then_some(PASSES_NO_CANCEL),
        );
        concerns
    }
}

fn is_rds_proxy(host: &str) -> bool {
    host.contains(".proxy-") && host.ends_with(".rds.amazonaws.com")
}

impl Session {
    async fn run(&mut self, task: &Task<'_>, is_raw: bool) -> Result<Rows, Fault> {
        let Self { connection, abilities, knows_types } = self;
        let (client, fail) = (&connection.client, |error: Error| classify(&error, task.written));
        connection.meter.allow(task.largest_transfer());
        let param_types: Vec<Type> = task.params.iter().map(params::type_of).collect();
        set_up_session(client, task.session).await?;
        // The server takes these in order. Preparing locks the tables, so they stay as the check finds them.
        let (prepared, is_current) = futures_util::join!(
            client.prepare_typed(task.sql, &param_types),
            catalog::are_current(client, if abilities.relative.is_some() { &[] } else { &task.assumed })
        );
        let prepared = prepared.map_err(|error| Fault { offset: offset_of(&error, task.sql), ..fail(error) })?;
        let types: Vec<&Type> = prepared.columns().iter().map(|column| column.type_()).collect();
        *knows_types |= types.iter().copied().chain(prepared.params()).any(|kind| Type::from_oid(kind.oid()).is_none());
        if !is_current.map_err(fail)? {
            return Err(Fault::outdated());
        }
        task.expect_params(prepared.params().len())?;
        let mut rows = task
            .rows(prepared.columns().iter().map(|column| (column.name().to_owned(), values::name_of(column.type_()))));

        if is_raw {
            raw_text::read(connection, &types, task, &mut rows).await.map_err(fail)?;
            return Ok(rows);
        }
        if task.params.is_empty() {
            read(connection, task.sql, &types, task, &mut rows).await.map_err(fail)?;
            return Ok(rows);
        }
        let values: Vec<AsText<'_>> = task.params.iter().map(AsText).collect();
        // A cursor cannot hold an EXPLAIN.
        if task.is_for_estimate {
            let plan = pin!(client.query_raw(&prepared, values).await.map_err(fail)?).try_next().await.map_err(fail)?;
            let plan: Option<values::JsonText> = plan.and_then(|row| row.try_get(0).ok());
            _ = rows.push(plan.into_iter().map(|plan| Value::Text(plan.0)).collect());
            return Ok(rows);
        }
        let cursor = client.prepare_typed(&format!("{DECLARE} {}", task.sql), prepared.params()).await.map_err(fail)?;
        client.execute_raw(&cursor, values).await.map_err(fail)?;
        let batch = task.limits.max_rows().saturating_add(1).min(MOST_ROWS_IN_A_FETCH);
        let fetch = format!("FETCH FORWARD {batch} FROM sqlcordon");
        while read(connection, &fetch, &types, task, &mut rows).await.map_err(fail)? == batch && !rows.is_cut() {}
        Ok(rows)
    }
}

/// The settings end with the transaction, and so never reach another client of a pooler.
async fn set_up_session(client: &Client, settings: &[(String, String)]) -> Result<(), Fault> {
    if settings.is_empty() {
        return Ok(());
    }
    let calls: Vec<String> =
        (0..settings.len()).map(|n| format!("pg_catalog.set_config(${}, ${}, true)", 2 * n + 1, 2 * n + 2)).collect();
    let values: Vec<(&(dyn ToSql + Sync), Type)> =
        settings.iter().flat_map(|(name, value)| [(name as _, Type::TEXT), (value as _, Type::TEXT)]).collect();
    client.query_typed(&format!("SELECT {}", calls.join(", ")), &values).await.map(drop).map_err(|error| {
        match error.as_db_error() {
            Some(refused) if matches!(refused.code().code().get(..2), Some("22" | "42" | "55")) => {
                session::failure(refused.message().to_owned())
            }
            _ => classify(&error, ""),
        }
    })
}

/// Adds what `sql` gives to `rows` until those are cut, and counts it.
async fn read(
    Connection { client, meter, .. }: &Connection,
    sql: &str,
    types: &[&Type],
    task: &Task<'_>,
    rows: &mut Rows,
) -> Result<u64, Error> {
    let (mut messages, mut count) = (pin!(client.simple_query_raw(sql).await?), 0);
    while !rows.is_cut() {
        match messages.try_next().await {
            Ok(Some(SimpleQueryMessage::Row(row))) => {
                meter.allow(task.largest_transfer());
                let cells = (0..row.len()).map(|place| row.try_get(place)).collect::<Result<_, _>>()?;
                _ = rows.push_encoded(cells, |place, text| values::decode(types[place], text));
                count += 1;
            }
            Ok(Some(_)) => {}
            Ok(None) => break,
            Err(_) if meter.left() == 0 => rows.overflow(),
            Err(error) => return Err(error),
        }
    }
    Ok(count)
}
