//! PostgreSQL.
//!
//! A statement is first prepared, which gives its types and refuses a second statement. Then it
//! runs on the simple protocol, where every type arrives as text, also an extension's. That protocol
//! has no parameters, so a statement with some is bound to a cursor, which is then read that way.

mod catalog;
mod connector;
mod link;
mod params;
mod values;

use std::pin::pin;
use std::sync::Arc;
use std::time::Duration;

use futures_util::TryStreamExt;
use tokio_postgres::error::ErrorPosition;
use tokio_postgres::types::{ToSql, Type};
use tokio_postgres::{Client, Error, SimpleQueryMessage};

use connector::{Connection, Connector};
pub(crate) use link::Link;

use super::remote::faults::{self, Cause};
use super::remote::{CatalogQueries, Driver, Remote, Task, probe_for_writes};
use super::{Engine, Server, session};
use crate::call::Fault;
use crate::dialect::Dialect;
use crate::envelope::Rows;
use crate::limits::Deadline;
use params::AsText;

/// LOCAL, because through PgBouncer a plain SET reaches other clients.
const SETTINGS: &str = "BEGIN READ ONLY;
    SET LOCAL standard_conforming_strings = on; SET LOCAL client_encoding = 'UTF8'; SET LOCAL bytea_output = hex;
    SET LOCAL DateStyle = ISO; SET LOCAL IntervalStyle = iso_8601; SET LOCAL extra_float_digits = 3;
    SET LOCAL cursor_tuple_fraction = 1";
const DECLARE: &str = "DECLARE sqlcordon NO SCROLL CURSOR FOR";
/// The server works a whole fetch out before it sends a row of it.
const MOST_ROWS_IN_A_FETCH: u64 = 1000;
/// What a rollback leaves behind. In one message, so that PgBouncer sends all of it to one server.
const CLEAN_UP: &str = "ROLLBACK; DEALLOCATE ALL; SELECT pg_catalog.pg_advisory_unlock_all()";
const WRITABLE_TABLE: &str =
    "SELECT 1 FROM pg_catalog.pg_class c JOIN pg_catalog.pg_namespace n ON n.oid = c.relnamespace
         WHERE c.relkind IN ('r', 'p') AND (n.nspname !~ '^(pg_|information_schema$)' OR c.relname = 'pg_class')
           AND has_table_privilege(c.oid, 'INSERT, UPDATE, DELETE, TRUNCATE') LIMIT 1";
const TIME_TO_CANCEL: Duration = Duration::from_secs(5);
const TIME_TO_CONFIRM: Duration = Duration::from_millis(200);

pub(super) fn engine(server: &Server) -> Result<Arc<dyn Engine>, String> {
    Ok(Remote::engine(server, Connector::new(server)?))
}

impl Driver for Connector {
    /// With whether it has looked up a type, which leaves prepared statements in the driver.
    type Connection = (Connection, bool);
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

    fn catalog(&self) -> CatalogQueries<'_> {
        catalog::queries()
    }

    async fn connect(&self) -> Result<Self::Connection, Fault> {
        let fail = |error: crate::callback::BoxError| {
            error.downcast_ref().map_or_else(|| faults::broken(&*error), |error| classify(error, ""))
        };
        Ok((self.open().await.map_err(fail)?, false))
    }

    async fn begin(&self, (connection, _): &mut Self::Connection, deadline: Deadline) -> Result<(), Fault> {
        let sql = format!("{SETTINGS}; SET LOCAL statement_timeout = {}", deadline.native_timeout().as_millis());
        connection.client.batch_execute(&sql).await.map_err(|error| classify(&error, ""))
    }

    async fn run(&self, (connection, knows_types): &mut Self::Connection, task: &Task<'_>) -> Result<Rows, Fault> {
        let (client, fail) = (&connection.client, |error: Error| classify(&error, task.written));
        connection.meter.allow(task.largest_transfer());
        let param_types: Vec<Type> = task.params.iter().map(params::type_of).collect();
        set_up_session(client, task.session).await?;
        // The server takes these in order. Preparing locks the tables, so they stay as the check finds them.
        let (prepared, is_current) = futures_util::join!(
            client.prepare_typed(task.sql, &param_types),
            catalog::are_current(client, &task.assumed)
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

        if task.params.is_empty() {
            read(connection, task.sql, &types, task, &mut rows).await.map_err(fail)?;
            return Ok(rows);
        }
        let cursor = client.prepare_typed(&format!("{DECLARE} {}", task.sql), prepared.params()).await.map_err(fail)?;
        let values: Vec<AsText<'_>> = task.params.iter().map(AsText).collect();
        client.execute_raw(&cursor, values).await.map_err(fail)?;
        let batch = task.limits.max_rows().min(MOST_ROWS_IN_A_FETCH) + 1;
        let fetch = format!("FETCH {batch} FROM sqlcordon");
        while read(connection, &fetch, &types, task, &mut rows).await.map_err(fail)? == batch && !rows.is_cut() {}
        Ok(rows)
    }

    async fn cancel(&self, (connection, _): &mut Self::Connection) -> bool {
        // The server answers in order, so any answer to this shows that the statement is over.
        let mut has_ended = pin!(connection.client.batch_execute(CLEAN_UP));
        loop {
            _ = tokio::time::timeout(TIME_TO_CANCEL, self.request_cancel(connection)).await;
            if tokio::time::timeout(TIME_TO_CONFIRM, &mut has_ended).await.is_ok() {
                return true;
            }
        }
    }

    async fn reset(&self, (connection, knows_types): &mut Self::Connection) -> bool {
        connection.client.batch_execute(CLEAN_UP).await.is_ok() && !*knows_types
    }

    async fn concerns(&self, connection: &mut Self::Connection, deadline: Deadline) -> Vec<&'static str> {
        probe_for_writes(self, connection, WRITABLE_TABLE, deadline).await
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

/// <https://www.postgresql.org/docs/current/errcodes-appendix.html>
fn classify(error: &Error, sql: &str) -> Fault {
    let Some(error) = error.as_db_error() else {
        let lacks_password =
            std::error::Error::source(error).is_some_and(|cause| cause.to_string() == "password missing");
        return if lacks_password {
            faults::classify(Cause::Login, "28P01", "password missing", "")
        } else {
            faults::broken(error)
        };
    };
    let code = error.code().code();
    let cause = match (code, code.get(..2).unwrap_or_default()) {
        ("42P01", _) | ("3F000", _) => Cause::NoTable,
        ("42703", _) => Cause::NoColumn,
        ("42501", _) => Cause::Privilege,
        ("25006", _) => Cause::Write,
        ("57014" | "55P03", _) => Cause::Stopped,
        ("53200", _) => Cause::Memory,
        ("42P02" | "42P18", _) => Cause::Params,
        (_, "42" | "0A" | "54") => Cause::Syntax,
        (_, "40") => Cause::Conflict,
        (_, "21" | "22" | "P0") => Cause::Evaluation,
        (_, "28") => Cause::Login,
        (_, "3D") => Cause::NoDatabase,
        ("53300", _) => Cause::Busy,
        (_, "08" | "57") => Cause::Unavailable,
        _ => Cause::Other,
    };
    faults::classify(cause, code, error.message(), sql)
}

/// PostgreSQL counts the characters of the SQL that ran, from 1.
fn offset_of(error: &Error, sql: &str) -> Option<u32> {
    let ErrorPosition::Original(number) = error.as_db_error()?.position()? else { return None };
    sql.char_indices().nth((*number as usize).checked_sub(1)?)?.0.try_into().ok()
}
