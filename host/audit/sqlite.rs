//! The trail as a SQLite file, which several processes can share.

use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;
use rusqlite::{Connection, Row, TransactionBehavior, params, params_from_iter};

use super::store::Spelling;
use super::{AuditRecord, AuditSink, Filter, Grouping, OrgUsage, Store};
use crate::callback::BoxError;
use crate::os::{self, FileId};
use crate::own_sqlite::{self, Schema};

const SCHEMA: Schema<'_> = Schema {
    name: "the audit trail",
    // "SQCD".
    application_id: 0x5351_4344,
    migrations: &[
        include_str!("sqlite.sql"),
        "ALTER TABLE guardrail_audit ADD COLUMN params TEXT NOT NULL DEFAULT '[]'",
        include_str!("sqlite-3.sql"),
    ],
};
const PRUNE_EVERY: Duration = Duration::from_secs(600);
/// Keeps a transaction short when a retention is first set on a long trail.
const PRUNE_BATCH: usize = 10_000;

const SPELLING: Spelling = Spelling {
    time: "?",
    has_tag: "EXISTS (SELECT 1 FROM json_each(tags) WHERE key = ? AND value = ?)",
    find: "instr",
    seconds: "unixepoch(time)",
    object: "json_object",
};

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
        parameters: Vec<String>,
        read: fn(&Row<'_>) -> rusqlite::Result<T>,
    ) -> Result<Vec<T>, BoxError> {
        if !self.path()?.exists() {
            return Ok(Vec::new());
        }
        // SQLite numbers `$1` and so on as they first appear, which is their order.
        Ok(self.connect()?.prepare(sql)?.query_map(params_from_iter(parameters), read)?.collect::<Result<_, _>>()?)
    }

    fn path(&self) -> Result<&Path, BoxError> {
        Ok(self.path.as_deref().ok_or("this user has no home folder; set [audit] url")?)
    }

    fn identity(&self) -> Option<FileId> {
        self.path.as_deref()?.metadata().ok().map(|file| os::id_of(&file))
    }

    fn connect(&self) -> Result<Connection, BoxError> {
        own_sqlite::create(self.path()?)?;
        SCHEMA.open(self.path()?, self.durable)
    }
}

impl Store for TrailFile {
    fn name(&self) -> String {
        self.path.clone().unwrap_or_default().display().to_string()
    }

    fn id(&self) -> String {
        let path = self.path.as_deref().and_then(|path| std::path::absolute(path).ok()).unwrap_or_default();
        // The file, and even its folder, may not exist yet.
        let resolve = |folder: &Path| Some(folder.canonicalize().ok()?.join(path.strip_prefix(folder).ok()?));
        path.ancestors().skip(1).find_map(resolve).unwrap_or_default().display().to_string()
    }

    fn list(&self, filter: &Filter, most: u32) -> Result<Vec<AuditRecord>, BoxError> {
        let (matches, parameters) = filter.to_sql(&SPELLING);
        let sql =
            format!("SELECT * FROM guardrail_audit WHERE {matches} ORDER BY time DESC, audit_id DESC LIMIT {most}");
        let mut records = self.select(&sql, parameters, read_record)?;
        records.reverse();
        Ok(records)
    }

    fn sums(&self, filter: &Filter, by: Grouping, most: u32) -> Result<Vec<serde_json::Value>, BoxError> {
        let (sql, parameters) = by.to_sql(filter, &SPELLING, most);
        let groups: Vec<String> = self.select(&sql, parameters, |row| row.get(0))?;
        groups.iter().map(|group| Ok(serde_json::from_str(group)?)).collect()
    }

    fn usage(&self, filter: &Filter, most: u32) -> Result<Vec<OrgUsage>, BoxError> {
        let (matches, parameters) = filter.to_sql(&SPELLING);
        let sql = format!(
            "SELECT org, count(*), sum(outcome NOT IN ('ok', 'started')), coalesce(sum(row_count), 0),
                    round(total(elapsed_ms), 3), coalesce(sum(fuel), 0), count(run_ms), round(total(run_ms), 3)
             FROM guardrail_audit WHERE {matches} AND surface <> 'admin' GROUP BY org ORDER BY org LIMIT {most}"
        );
        self.select(&sql, parameters, |row| {
            let (org, calls, refused, rows, elapsed_ms, fuel, charged, run_ms) = row.try_into()?;
            Ok(OrgUsage { org, calls, refused, rows, elapsed_ms, fuel, charged, run_ms })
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

fn prune(connection: &Connection, oldest: Timestamp) -> rusqlite::Result<usize> {
    let sql = "DELETE FROM guardrail_audit WHERE rowid IN (SELECT rowid FROM guardrail_audit WHERE time < ? LIMIT ?)";
    connection.execute(sql, params![AuditRecord::format_time(oldest), PRUNE_BATCH as i64])
}

fn insert(connection: &Connection, record: &AuditRecord) -> rusqlite::Result<()> {
    let sql = "INSERT OR REPLACE INTO guardrail_audit
               VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?, ?)";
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
        record.user,
        record.role,
        record.token_name,
        serde_json::json!(record.tags).to_string(),
        record.run_ms,
        record.executed_sql,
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
        user: row.get("user")?,
        role: row.get("role")?,
        token_name: row.get("token_name")?,
        tags: serde_json::from_value(json("tags")?).unwrap_or_default(),
        executed_sql: row.get("executed_sql")?,
        run_ms: row.get("run_ms")?,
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
