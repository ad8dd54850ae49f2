//! What is particular to one engine on a server.

use super::CatalogQueries;
use crate::call::{Call, Fault};
use crate::dialect::Dialect;
use crate::engine::{Reader, Statement};
use crate::envelope::{Column, Refusal, RefusalKind, Rows};
use crate::input::Param;
use crate::limits::{Deadline, Limits};
use crate::schema::Table;

pub(in crate::engine) const CAN_WRITE: &str = "its account can write, so only the gates and the engine's read-only \
    mode, if it has one, stand in the way; use an account that can only read";
const MAY_WRITE: &str = "whether its account can write could not be told";

/// What a driver may have to buffer beyond the rows that are kept: a page, or values that will be masked.
const TRANSFER_ALLOWANCE: u64 = 32 * bytesize::MIB;

/// One engine's protocol. Each future may be dropped at any point.
pub(in crate::engine) trait Driver: Send + Sync + 'static {
    /// Over HTTP, only what is known about the account and the current statement.
    type Connection: Send;
    const DIALECT: Dialect;
    /// It gives a row if the server's row security does not apply to the session's role.
    const BYPASSES_ROW_SECURITY: Option<&str> = None;

    /// Each gives rows as [`Engine::details`](crate::engine::Engine::details) does, and may fail on an older server.
    const DETAILS: &[&str] = &[];
    /// It gives rows as [`Function::of`](crate::engine::Function::of) takes them.
    const FUNCTIONS: Option<&str> = None;

    /// False while it takes a connection to tell which catalog the server has.
    fn has_met_server(&self) -> bool {
        true
    }

    fn catalog(&self) -> CatalogQueries<'_>;

    fn connect(&self) -> impl Future<Output = Result<Self::Connection, Fault>> + Send;

    /// Readies the session: read-only mode, how SQL is read, the native timeout. Nothing of the caller's is sent yet.
    fn begin(&self, _: &mut Self::Connection, _: Deadline) -> impl Future<Output = Result<(), Fault>> + Send {
        async { Ok(()) }
    }

    /// Returns as soon as the rows are cut, and may then leave the statement running. It gives
    /// [`Fault::outdated`] if it can tell that the task's tables have changed.
    fn run(&self, _: &mut Self::Connection, _: &Task<'_>) -> impl Future<Output = Result<Rows, Fault>> + Send;

    /// Sends the native cancel. True once the server has shown that nothing is running.
    fn cancel(&self, _: &mut Self::Connection) -> impl Future<Output = bool> + Send;

    /// Clears the session. False if the connection is not to be used again.
    fn reset(&self, _: &mut Self::Connection) -> impl Future<Output = bool> + Send {
        async { true }
    }

    /// What an operator should know about the account.
    fn concerns(&self, _: &mut Self::Connection, _: Deadline) -> impl Future<Output = Vec<&'static str>> + Send;
}

/// One statement, with its bounds.
pub(in crate::engine) struct Task<'a> {
    pub(in crate::engine) sql: &'a str,
    /// The SQL as the caller knows it. A refusal may quote only this.
    pub(in crate::engine) written: &'a str,
    pub(in crate::engine) params: &'a [Param],
    pub(in crate::engine) limits: Limits,
    pub(in crate::engine) deadline: Deadline,
    /// Whether we wrote it, and not the caller.
    pub(in crate::engine) is_own: bool,
    /// Whether it is [only to be planned](Statement::explained).
    pub(in crate::engine) is_for_estimate: bool,
    pub(in crate::engine) masked: &'a [usize],
    pub(in crate::engine) session: &'a [(String, String)],
    /// The tables as the statement was checked against them.
    pub(in crate::engine) assumed: Vec<&'a Table>,
}

impl<'a> Task<'a> {
    pub(in crate::engine) fn of(call: &'a Call, statement: &'a Statement) -> Self {
        let assumed = statement
            .assumed
            .iter()
            .flat_map(|assumed| assumed.tables.iter().map(|index| &assumed.catalog.tables[*index]));
        Self {
            sql: statement.sql_to_run(),
            written: &statement.sql,
            params: &statement.params,
            limits: statement.limits(call),
            deadline: call.stop.deadline,
            is_own: false,
            is_for_estimate: matches!(statement.reader, Reader::Estimator(_)),
            masked: &statement.masked,
            session: &call.session,
            assumed: assumed.collect(),
        }
    }

    /// The caller's caps do not apply to it.
    pub(in crate::engine) fn own(sql: &'a str, deadline: Deadline) -> Self {
        let (params, masked, session, assumed) = Default::default();
        Self {
            sql,
            written: sql,
            params,
            limits: Limits::recommended().without_caps(),
            deadline,
            is_own: true,
            is_for_estimate: false,
            masked,
            session,
            assumed,
        }
    }

    /// For an engine that tells how many placeholders it found.
    pub(in crate::engine) fn expect_params(&self, expected: usize) -> Result<(), Refusal> {
        if expected == self.params.len() { Ok(()) } else { Err(Refusal::param_count(expected, self.params.len())) }
    }

    /// An empty result, of columns that are each a name and a type.
    pub(in crate::engine) fn rows(&self, columns: impl IntoIterator<Item = (String, String)>) -> Rows {
        let columns = columns.into_iter().map(|(name, kind)| Column { name, declared_type: Some(kind) });
        Rows::new(columns.collect(), self.masked, &self.limits)
    }

    /// The most bytes that one row or page may take on the wire. Past it, the result is cut.
    pub(in crate::engine) fn largest_transfer(&self) -> u64 {
        self.limits.max_result_bytes().saturating_mul(4).saturating_add(TRANSFER_ALLOWANCE)
    }
}

/// `sql` gives a row if the account can write.
pub(in crate::engine) async fn probe_for_writes<D: Driver>(
    driver: &D,
    connection: &mut D::Connection,
    sql: &str,
    deadline: Deadline,
) -> Vec<&'static str> {
    let rows = driver.run(connection, &Task::own(sql, deadline)).await;
    concern_about_writes(rows.and_then(|rows| Ok(!rows.into_whole()?.is_empty())))
}

pub(in crate::engine) fn concern_about_writes(can_write: Result<bool, Fault>) -> Vec<&'static str> {
    match can_write.map_err(|fault| fault.refusal.kind) {
        Ok(true) => vec![CAN_WRITE],
        Ok(false) | Err(RefusalKind::Permission) => Vec::new(),
        Err(_) => vec![MAY_WRITE],
    }
}

/// Feeds damaged replies to `read`, whose rows must stay inside the caller's caps.
#[cfg(test)]
pub(in crate::engine) fn feed_replies(samples: &[&str], read: impl Fn(&str, &Task<'_>) -> Result<Rows, Fault>) {
    let task =
        Task { limits: Limits::recommended(), ..Task::own("SELECT a FROM t", Deadline::after(Default::default())) };
    assert!(read(samples[0], &task).is_ok_and(|rows| rows.into_whole().is_ok_and(|rows| !rows.is_empty())));
    crate::fuzzing::feed_text(samples, |text| {
        if let Ok(Ok((data, _))) = read(text, &task).map(|rows| rows.finish(task.sql)) {
            assert!(crate::envelope::json_length(&data.rows) <= task.limits.max_result_bytes());
            assert!(data.rows.iter().all(|row| row.len() == data.columns.len()));
        }
    });
}
