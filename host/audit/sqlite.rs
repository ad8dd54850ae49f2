//! The trail as a SQLite file, which several processes can share.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use std::{io, thread};

use jiff::Timestamp;
use parking_lot::Mutex;
use rusqlite::{Connection, ErrorCode, OpenFlags, Row, TransactionBehavior, named_params, params};

use super::{AuditRecord, AuditSink, Filter, OrgUsage, Store, create_private_parent};
use crate::callback::BoxError;
use crate::engine::share_with_native_sqlite;
use crate::os::{self, FileId};

/// "SQCD", in the file's header.
const APPLICATION_ID: i32 = 0x5351_4344;
/// Step `n` takes a file from format `n` to `n + 1`. The format is its `user_version`.
const MIGRATIONS: &[&str] =
    &[include_str!("sqlite.sql"), "ALTER TABLE guardrail_audit ADD COLUMN params TEXT NOT NULL DEFAULT '[]'"];
const LOCK_PATIENCE: Duration = Duration::from_secs(3);
const PRUNE_EVERY: Duration = Duration::from_secs(600);
/// Keeps a transaction short when a retention is first set on a long trail.
const PRUNE_BATCH: usize = 10_000;

const MATCHES: &str = "(:org IS NULL OR org = :org) AND (:id IS NULL OR audit_id = :id)
    AND (:outcome IS NULL OR :outcome IN (outcome, limit_hit)
         OR (:outcome = 'refused' AND outcome NOT IN ('ok', 'started')))
    AND time >= coalesce(:since, '') AND time < coalesce(:until, '~')";

pub(super) struct TrailFile {
    path: Option<PathBuf>,
    durable: bool,
    retention: Option<Duration>,
    writer: Mutex<Option<Writer>>,
}

struct Writer {
    connection: Connection,
    /// Of the file that it has open.
    identity: Option<FileId>,
    next_prune: Instant,
}

impl TrailFile {
    pub(super) fn new(path: Option<PathBuf>, durable: bool, retention: Option<Duration>) -> Self {
        Self { path, durable, retention, writer: Mutex::new(None) }
    }

    fn select<T>(
        &self,
        sql: &str,
        filter: &Filter,
        read: fn(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>, BoxError> {
        if !self.path()?.exists() {
            return Ok(Vec::new());
        }
        let connection = self.connect()?;
        let parameters = named_params! {
            ":org": filter.org,
            ":id": filter.id,
            ":outcome": filter.outcome,
            ":since": filter.since.map(AuditRecord::format_time),
            ":until": filter.until.map(AuditRecord::format_time),
        };
        Ok(connection.prepare(sql)?.query_map(parameters, read)?.collect::<Result<_, _>>()?)
    }

    fn path(&self) -> Result<&Path, BoxError> {
        Ok(self.path.as_deref().ok_or("this user has no home folder; set [audit] url")?)
    }

    fn identity(&self) -> Option<FileId> {
        self.path.as_deref()?.metadata().ok().map(|file| os::id_of(&file))
    }

    fn connect(&self) -> Result<Connection, BoxError> {
        let path = self.path()?;
        create_private_parent(path)?;
        // SQLite would make it readable by all. Its other files copy this one's mode.
        match os::private_file().write(true).create_new(true).open(path) {
            Err(error) if error.kind() != io::ErrorKind::AlreadyExists => return Err(error.into()),
            _ => {}
        }
        let path = path.canonicalize()?;
        share_with_native_sqlite(&path);
        let mut connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        connection.busy_timeout(LOCK_PATIENCE)?;
        connection.pragma_update(None, "synchronous", if self.durable { "FULL" } else { "NORMAL" })?;
        migrate(&mut connection)?;
        enter_wal_mode(&connection)?;
        Ok(connection)
    }
}

impl Store for TrailFile {
    fn name(&self) -> String {
        self.path.clone().unwrap_or_default().display().to_string()
    }

    fn list(&self, filter: &Filter, most: u32) -> Result<Vec<AuditRecord>, BoxError> {
        let sql =
            format!("SELECT * FROM guardrail_audit WHERE {MATCHES} ORDER BY time DESC, audit_id DESC LIMIT {most}");
        let mut records = self.select(&sql, filter, read_record)?;
        records.reverse();
        Ok(records)
    }

    fn usage(&self, filter: &Filter) -> Result<Vec<OrgUsage>, BoxError> {
        let sql = format!(
            "SELECT org, count(*), sum(outcome NOT IN ('ok', 'started')), coalesce(sum(row_count), 0),
                    round(total(elapsed_ms), 3), coalesce(sum(fuel), 0)
             FROM guardrail_audit WHERE {MATCHES} GROUP BY org ORDER BY org"
        );
        self.select(&sql, filter, |row| {
            let (org, calls, refused, rows, elapsed_ms, fuel) = row.try_into()?;
            Ok(OrgUsage { org, calls, refused, rows, elapsed_ms, fuel })
        })
    }
}

impl AuditSink for TrailFile {
    fn write(&self, records: &[AuditRecord]) -> Result<(), BoxError> {
        let mut kept = self.writer.lock();
        // Rows written to a file that was deleted or moved away would be lost without a word.
        if let Some(moved) = kept.take_if(|writer| writer.identity != self.identity()) {
            // Its log stayed behind, and would be deleted with the rows in it.
            _ = moved.connection.pragma_update(None, "wal_checkpoint", "TRUNCATE");
        }
        let mut writer = match kept.take() {
            Some(writer) => writer,
            None => Writer { connection: self.connect()?, identity: self.identity(), next_prune: Instant::now() },
        };
        let transaction = writer.connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        records.iter().try_for_each(|record| insert(&transaction, record))?;
        if let Some(oldest) = self.retention.and_then(|age| Timestamp::now().checked_sub(age).ok())
            && Instant::now() >= writer.next_prune
            && prune(&transaction, oldest)? < PRUNE_BATCH
        {
            writer.next_prune = Instant::now() + PRUNE_EVERY;
        }
        transaction.commit()?;
        *kept = Some(writer);
        Ok(())
    }
}

fn migrate(connection: &mut Connection) -> Result<(), BoxError> {
    let format = |connection: &Connection| -> Result<usize, BoxError> {
        let header = "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version";
        match connection.query_row(header, [], |row| <(i32, u32, i64)>::try_from(row))? {
            (0, 0, 0) => Ok(0),
            (APPLICATION_ID, format, _) if format as usize <= MIGRATIONS.len() => Ok(format as usize),
            (APPLICATION_ID, format, _) => Err(format!("a newer sqlcordon wrote it, in format {format}").into()),
            _ => Err("it is some other database; give the audit trail a file of its own".into()),
        }
    };
    if format(connection)? < MIGRATIONS.len() {
        let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
        // Another process may have been quicker.
        MIGRATIONS[format(&transaction)?..].iter().try_for_each(|step| transaction.execute_batch(step))?;
        transaction.pragma_update(None, "application_id", APPLICATION_ID)?;
        transaction.pragma_update(None, "user_version", MIGRATIONS.len() as u32)?;
        transaction.commit()?;
    }
    Ok(())
}

/// SQLite does not apply its busy timeout to this change of mode.
fn enter_wal_mode(connection: &Connection) -> rusqlite::Result<()> {
    let started = Instant::now();
    loop {
        match connection.pragma_update(None, "journal_mode", "WAL") {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) && started.elapsed() < LOCK_PATIENCE =>
            {
                thread::sleep(Duration::from_millis(5));
            }
            other => return other,
        }
    }
}

fn prune(connection: &Connection, oldest: Timestamp) -> rusqlite::Result<usize> {
    let sql = "DELETE FROM guardrail_audit WHERE rowid IN (SELECT rowid FROM guardrail_audit WHERE time < ? LIMIT ?)";
    connection.execute(sql, params![AuditRecord::format_time(oldest), PRUNE_BATCH as i64])
}

fn insert(connection: &Connection, record: &AuditRecord) -> rusqlite::Result<()> {
    let sql = "INSERT OR REPLACE INTO guardrail_audit VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
    let values = params![
        record.audit_id,
        record.time,
        record.org,
        record.surface,
        record.tool,
        record.datasource,
        record.sql,
        record.outcome,
        record.limit,
        record.reason,
        record.verdicts.to_string(),
        record.applied.to_string(),
        record.limits.to_string(),
        record.row_count.map(u64::cast_signed),
        record.elapsed_ms,
        record.fuel.map(u64::cast_signed),
        record.engine_error,
        record.params.to_string(),
    ];
    connection.prepare_cached(sql)?.execute(values).map(drop)
}

fn read_record(row: &Row<'_>) -> rusqlite::Result<AuditRecord> {
    let json = |column: &str| row.get(column).map(|text: String| serde_json::from_str(&text).unwrap_or(text.into()));
    let count = |column: &str| row.get(column).map(|count: Option<i64>| count.map(i64::cast_unsigned));
    Ok(AuditRecord {
        audit_id: row.get("audit_id")?,
        time: row.get("time")?,
        org: row.get("org")?,
        surface: row.get("surface")?,
        tool: row.get("tool")?,
        datasource: row.get("datasource")?,
        sql: row.get("sql")?,
        params: json("params")?,
        outcome: row.get("outcome")?,
        limit: row.get("limit_hit")?,
        reason: row.get("reason")?,
        verdicts: json("verdicts")?,
        applied: json("applied")?,
        limits: json("limits")?,
        row_count: count("row_count")?,
        elapsed_ms: row.get("elapsed_ms")?,
        fuel: count("fuel")?,
        engine_error: row.get("engine_error")?,
    })
}
