//! What is behind each stand-in's protocol: the data, the jobs, and the troubles that a test has ordered.

use std::collections::HashSet;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use rusqlite::Connection;
use rusqlite::types::Value;
use sqlparser::ast::Statement;
use sqlparser::dialect::{BigQueryDialect, Dialect, MsSqlDialect, SnowflakeDialect};
use sqlparser::parser::Parser;

use super::{Step, Trouble};
use crate::engines::dialects::DIVISION_BY_ZERO;
use crate::engines::subject::{Kind, PARTS, PASSWORD};

pub const ADMIN_PASSWORD: &str = "admin-secret";

pub struct Warehouse {
    pub kind: Kind,
    pub jobs: Mutex<Vec<Job>>,
    pub troubles: Mutex<Vec<(Step, Trouble)>>,
    pub requests: Mutex<Vec<(Step, Instant)>>,
    /// The access tokens that it has issued, and that are still good.
    pub tokens: Mutex<HashSet<String>>,
    data: Mutex<Connection>,
}

#[derive(Clone)]
pub enum Plan {
    Table(Table),
    /// One value of many types, which each protocol spells out.
    Samples,
    Runaway,
    Write,
    Fails(Failure),
}

#[derive(Clone)]
pub enum Failure {
    Syntax,
    NoTable(String),
    NoColumn(String),
    DivisionByZero,
    Privilege,
}

#[derive(Clone)]
pub struct Table {
    pub names: Vec<String>,
    /// Each is an integer, a text or NULL. They repeat until there are `count`.
    pub rows: Vec<Vec<Value>>,
    pub count: u64,
}

impl Table {
    fn of(rows: Vec<Vec<Value>>, width: usize) -> Self {
        Self { names: (0..width).map(|place| format!("c{place}")).collect(), count: rows.len() as u64, rows }
    }

    pub fn is_integer(&self, column: usize) -> bool {
        self.rows.first().is_some_and(|row| matches!(row[column], Value::Integer(_)))
    }

    pub fn row(&self, index: u64) -> &[Value] {
        &self.rows[index as usize % self.rows.len()]
    }

    pub fn texts(&self, index: u64) -> Vec<Option<String>> {
        let text = |value: &Value| match value {
            Value::Integer(number) => Some(number.to_string()),
            Value::Text(text) => Some(text.clone()),
            _ => None,
        };
        self.row(index).iter().map(text).collect()
    }
}

#[derive(Clone)]
pub struct Job {
    pub id: String,
    pub sql: String,
    pub plan: Plan,
    pub is_cancelled: bool,
    /// When it completes, or else when its timeout ends it.
    ends: Instant,
}

impl Job {
    pub fn is_running(&self) -> bool {
        !self.is_cancelled && Instant::now() < self.ends
    }
}

impl Warehouse {
    pub fn new(kind: Kind) -> Self {
        let data = Connection::open_in_memory().unwrap();
        let schema = if kind == Kind::Bigquery { "db" } else { "public" };
        let setup =
            format!("ATTACH ':memory:' AS {schema}; CREATE TABLE {schema}.parts(id INTEGER, label TEXT); {PARTS}");
        data.execute_batch(&setup).unwrap();
        let (jobs, troubles, requests, tokens) = Default::default();
        Self { kind, jobs, troubles, requests, tokens, data: Mutex::new(data) }
    }

    /// Whether the account can write. None if there is none with this secret.
    pub fn account(&self, secret: &str) -> Option<bool> {
        (secret == ADMIN_PASSWORD || self.tokens.lock().contains(secret))
            .then_some(true)
            .or((secret == PASSWORD).then_some(false))
    }

    pub fn parts(&self) -> usize {
        self.data.lock().query_one("SELECT count(*) FROM parts", [], |row| row.get::<_, u32>(0)).unwrap() as usize
    }

    pub fn commit(&self, sql: &str) {
        self.data.lock().execute_batch(sql).unwrap();
    }

    /// A statement with a column named `slow` takes a moment, and one named `racing` completes as it is cancelled.
    pub fn start(&self, id: &str, sql: &str, plan: Plan, timeout: Duration) {
        let time = match plan {
            _ if sql.contains("AS slow") => Duration::from_millis(300),
            _ if sql.contains("AS racing") => timeout,
            Plan::Runaway => timeout,
            _ => Duration::ZERO,
        };
        self.jobs.lock().push(Job {
            id: id.to_owned(),
            sql: sql.to_owned(),
            plan,
            is_cancelled: false,
            ends: Instant::now() + time,
        });
    }

    pub fn job(&self, id: &str) -> Option<Job> {
        self.jobs.lock().iter().find(|job| job.id == id).cloned()
    }

    pub fn cancel(&self, id: &str) {
        for job in self.jobs.lock().iter_mut().filter(|job| job.id == id && job.is_running()) {
            (job.is_cancelled, job.ends) = (!job.sql.contains("AS racing"), Instant::now());
        }
    }

    pub fn plan(&self, sql: &str, params: &[Value], can_write: bool) -> Plan {
        let dialect: &dyn Dialect = match self.kind {
            Kind::Sqlserver => &MsSqlDialect {},
            Kind::Snowflake => &SnowflakeDialect,
            _ => &BigQueryDialect,
        };
        let has = |texts: &[&str]| texts.iter().any(|text| sql.contains(text));
        let (number, text) = (Value::Integer, |text: &str| Value::Text(text.to_owned()));
        let name = |name: &str| text(&if self.kind == Kind::Snowflake { name.to_uppercase() } else { name.to_owned() });
        let schema = name(if self.kind == Kind::Bigquery { "db" } else { "public" });
        let column = |own: &str, comment| {
            vec![
                schema.clone(),
                name("parts"),
                number(0),
                Value::Null,
                name(own),
                name("any"),
                number(0),
                comment,
                number(0),
            ]
        };
        match Parser::parse_sql(dialect, sql).as_deref() {
            Ok([Statement::Query(_)]) => {}
            Ok([_]) => return if can_write { Plan::Write } else { Plan::Fails(Failure::Privilege) },
            _ => return Plan::Fails(Failure::Syntax),
        }
        Plan::Table(match () {
            () if has(&["AS samples"]) => return Plan::Samples,
            () if sql == DIVISION_BY_ZERO => return Plan::Fails(Failure::DivisionByZero),
            () if has(&["RUNAWAY"]) && has(&["max("]) => return Plan::Runaway,
            () if has(&["RUNAWAY"]) => Table { count: 10_000_000_000, ..Table::of(vec![vec![number(1)]], 1) },
            () if has(&["AS huge"]) => Table::of(
                vec![vec![text(&"x".repeat(if self.kind == Kind::Sqlserver { 40_000_000 } else { 2_000_000 }))]],
                1,
            ),
            () if has(&["p.name) = 1", "table_privileges"]) => Table::of(vec![vec![number(1)]; can_write.into()], 1),
            () if has(&["sys.foreign_key_columns"]) => Table::of(Vec::new(), 6),
            () if has(&["DB_NAME()", "CURRENT_SCHEMAS()"]) => Table::of(vec![vec![schema.clone(), name("db")]], 2),
            () if has(&["is_nullable"]) => {
                Table::of(vec![column("id", Value::Null), column("label", text("What it is"))], 9)
            }
            () => {
                return self
                    .ask_sqlite(sql, params)
                    .map_or_else(|error| Plan::Fails(classify(&error.to_string())), Plan::Table);
            }
        })
    }

    fn ask_sqlite(&self, sql: &str, params: &[Value]) -> rusqlite::Result<Table> {
        let data = self.data.lock();
        let mut statement = data.prepare(sql)?;
        let names: Vec<String> = statement.column_names().map(str::to_owned).collect();
        let rows = statement
            .query_map(rusqlite::params_from_iter(params), |row| {
                (0..names.len()).map(|column| row.get(column)).collect()
            })?
            .collect::<Result<_, _>>()?;
        Ok(Table { names, ..Table::of(rows, 0) })
    }
}

fn classify(message: &str) -> Failure {
    let named = |start: &str| message.strip_prefix(start).and_then(|rest| rest.split(' ').next()).map(str::to_owned);
    named("no such table: ")
        .map(Failure::NoTable)
        .or(named("no such column: ").map(Failure::NoColumn))
        .unwrap_or(Failure::Syntax)
}

/// A bound value in the text that the HTTP services take it as. None if it is not of its type.
pub fn bound(kind: &str, value: &serde_json::Value) -> Option<Value> {
    use base64::prelude::*;

    let Some(text) = value.as_str() else { return value.is_null().then_some(Value::Null) };
    match kind {
        "BOOLEAN" | "BOOL" => text.parse::<bool>().ok().map(Value::from),
        "FIXED" | "INT64" => text.parse().ok().map(Value::Integer),
        "REAL" | "FLOAT64" => text.parse().ok().map(Value::Real),
        "TEXT" | "STRING" => Some(Value::Text(text.to_owned())),
        "BINARY" => hex::decode(text).ok().map(Value::Blob),
        "BYTES" => BASE64_STANDARD.decode(text).ok().map(Value::Blob),
        _ => None,
    }
}
