//! Turns all that can go wrong with a query into a refusal that is safe to show.

use super::bindings::exports::sqlcordon::engine::connection::{self as wit, SqliteError};
use super::snapshot::SnapshotError;
use crate::call::{Call, Fault};
use crate::confine::CTE_PREFIX;
use crate::dialect::Dialect;
use crate::engine::Statement;
use crate::engine::guest::{MayHalt, explain_halt};
use crate::envelope::{Refusal, RefusalKind};
use crate::sandbox::{Halt, STACK_BYTES};
use crate::schema::{Missing, is_written_in};
use crate::text::{LONGEST_NAME, cut};

// Primary result codes: <https://sqlite.org/rescode.html>.
const SQLITE_ERROR: i32 = 1;
const SQLITE_NOMEM: i32 = 7;
const SQLITE_CORRUPT: i32 = 11;
const SQLITE_TOOBIG: i32 = 18;
const SQLITE_NOTADB: i32 = 26;
const SQLITE_ERROR_MISSING_COLLSEQ: i32 = 257;

/// How the messages start that SQLite gives for its own bounds on a statement.
const TOO_LARGE: &[&str] = &[
    "VIEWs and/or subqueries nested",
    "Expression tree is too large",
    "Recursion limit",
    "at most ",
    "parser stack",
    "too many ",
];

const UNKNOWN_FORMATS: &[&str] = &["unsupported file format", "invalid fts5 file format"];

/// A message from a running statement can quote a stored value, so it only picks one of these.
const EVALUATION_FAULTS: &[(&str, &str)] = &[
    ("integer overflow", "an integer overflowed"),
    ("malformed JSON", "a JSON function was given malformed JSON"),
    ("bad JSON path", "a JSON function was given a bad path"),
    ("JSON cannot hold BLOB", "JSON cannot hold a blob"),
    ("json_object()", "json_object() needs pairs of a text label and a value"),
    ("string or blob too big", "a string or blob grew past SQLite's 1,000,000,000 bytes"),
    ("datatype mismatch", "a value has the wrong type, such as a LIMIT that is not an integer"),
    ("invalid regular expression", "REGEXP was given an invalid pattern"),
    ("LIKE or GLOB pattern too complex", "a LIKE or GLOB pattern is longer than 50,000 bytes"),
    ("ESCAPE expression", "ESCAPE needs a single character"),
    ("fts5:", "the full-text query is malformed"),
    ("malformed MATCH", "the full-text query is malformed"),
    ("unterminated string", "the full-text query has an unclosed quote"),
    ("no such column", "the full-text query names an unknown column; put terms with punctuation in double quotes"),
    ("unable to use function", "a function was used where it cannot work, such as MATCH outside a full-text table"),
    ("frame ", "a window frame's offset is not a non-negative number"),
    ("argument of ntile", "ntile() needs a positive integer"),
    ("second argument to nth_value", "nth_value() needs a positive integer"),
    ("the fraction argument", "a percentile is out of range, or differs between rows"),
    ("input to ", "a percentile was given something that is not a number"),
];

#[derive(Debug)]
pub(super) enum Failure {
    /// The message quotes only the SQL and the schema.
    Compiling(wit::Failure),
    /// The message may quote stored values.
    Running(wit::Failure),
    Halted(Halt),
    Snapshot(SnapshotError),
    /// A writer got past the snapshot's guard, so the work has to be done again.
    SnapshotChanged,
    /// The schema is not the one that the statement was checked against.
    SchemaChanged,
    /// The statement would read a column that the gates did not allow.
    Unforeseen(String),
}

impl From<wasmtime::Error> for Failure {
    fn from(error: wasmtime::Error) -> Self {
        Self::Halted(error.into())
    }
}

impl From<SnapshotError> for Failure {
    fn from(error: SnapshotError) -> Self {
        Self::Snapshot(error)
    }
}

impl MayHalt for Failure {
    fn halt(&self) -> Option<&Halt> {
        if let Self::Halted(halt) = self { Some(halt) } else { None }
    }
}

impl Failure {
    /// Puts an error in the terms of the caller's SQL, where another ran in its place.
    pub(super) fn in_callers_terms(mut self, statement: &Statement) -> Self {
        if let (Self::Compiling(wit::Failure::Sqlite(error)), Some(_)) = (&mut self, &statement.confined) {
            error.message = error.message.replace(CTE_PREFIX, "");
        }
        self
    }

    pub(super) fn classify(self, call: &Call, sql: &str, params: usize) -> Fault {
        let is_compiling = matches!(self, Self::Compiling(_));
        match self {
            Self::Compiling(failure) | Self::Running(failure) => match failure {
                wit::Failure::Empty => Refusal::no_statement().into(),
                wit::Failure::NotReadOnly => {
                    Refusal::not_a_read("the statement would change the database or the connection").into()
                }
                wit::Failure::SeveralStatements => Refusal::several_statements().into(),
                wit::Failure::ExpectsParams(expected) => Refusal::param_count(expected as usize, params).into(),
                wit::Failure::Sqlite(error) => {
                    let fault = match error.code & 0xff {
                        SQLITE_NOMEM => Refusal::out_of_memory(&call.limits).into(),
                        SQLITE_NOTADB => SnapshotError::Foreign.refusal().into(),
                        SQLITE_CORRUPT => damaged("the database file is corrupt").into(),
                        _ if UNKNOWN_FORMATS.iter().any(|start| error.message.starts_with(start)) => {
                            damaged("the file's format is unknown").into()
                        }
                        _ if let Some(refusal) = missing_extension(&error, is_compiling.then_some(sql)) => {
                            refusal.into()
                        }
                        SQLITE_ERROR | SQLITE_TOOBIG if is_compiling => compile_fault(&error, sql),
                        _ => evaluation_fault(&error).into(),
                    };
                    Fault { raw: Some(error.message.into()), offset: error.offset, ..fault }
                }
            },
            Self::Halted(Halt::Other(ref error)) if let Some(cause) = error.downcast_ref::<SnapshotError>() => {
                Fault::with_raw(cause.refusal(), format!("{error:#}"))
            }
            Self::Halted(halt) => explain_halt(halt, call, Dialect::Sqlite, STACK_BYTES),
            Self::Snapshot(SnapshotError::Stopped(stopped)) => call.stopped(stopped),
            Self::Snapshot(error) => error.refusal().into(),
            Self::Unforeseen(read) => Fault::with_raw(Refusal::misjudged(), read),
            Self::SchemaChanged => Fault::outdated(),
            // This leads to another try, and never gets here.
            Self::SnapshotChanged => Refusal::internal().into(),
        }
    }
}

fn damaged(reason: &str) -> Refusal {
    let remediation = "Restore the file from a backup or run the sqlite3 shell's .recover, or ask the operator to.";
    Refusal::new(RefusalKind::DatabaseFile, reason, remediation)
}

/// For what the database's own app adds to its SQLite. `compiled` is the SQL, unless that was already running.
fn missing_extension(error: &SqliteError, compiled: Option<&str>) -> Option<Refusal> {
    let (problem, name) = error.message.split_once(": ")?;
    let name = cut(name.trim_end_matches("()"), LONGEST_NAME);
    let is_in_schema = compiled.is_some_and(|sql| !is_written_in(name, sql));
    let (what, remediation) = match problem {
        _ if error.code == SQLITE_ERROR_MISSING_COLLSEQ && (is_in_schema || compiled.is_none()) => (
            "collation",
            "Write COLLATE NOCASE or COLLATE BINARY after the column wherever it is compared, sorted or grouped.",
        ),
        "no such module" if compiled.is_some() => ("module", "Read from other tables, which may hold its data."),
        "no such function" | "unknown function" if is_in_schema => {
            ("function", "Leave out the view or the generated column that calls it.")
        }
        _ => return None,
    };
    let reason =
        format!("the database needs the {what} {name}, which is missing: only its own app or an extension has it");
    Some(Refusal::new(RefusalKind::DriverMissing, reason, remediation).sparing_other_queries())
}

fn compile_fault(error: &SqliteError, sql: &str) -> Fault {
    let message = error.message.as_str();
    if TOO_LARGE.iter().any(|start| message.starts_with(start)) && !message.contains("arguments") {
        return Refusal::sql_too_large(message).into();
    }
    let (problem, name) = message.split_once(": ").filter(|_| !message.starts_with("near ")).unwrap_or((message, ""));
    // A name that the caller did not write comes from a view, and may be hidden from them.
    let last_part = name.rsplit('.').next().unwrap_or(name).trim_end_matches("()");
    let is_callers = is_written_in(last_part, sql);
    match problem {
        "no such table" if is_callers => Missing::Table(name.to_owned()).into(),
        "no such column" if is_callers => Missing::Column(name.to_owned()).into(),
        _ if is_callers => Refusal::new(RefusalKind::Syntax, message, "Correct the SQL, in SQLite's dialect.").into(),
        _ => {
            let reason = format!("the definition of a table or view cannot be used: {problem}");
            Refusal::new(RefusalKind::Other, reason, "Read from other tables, or ask the operator to mend it.").into()
        }
    }
}

fn evaluation_fault(error: &SqliteError) -> Refusal {
    let known = EVALUATION_FAULTS.iter().find(|(start, _)| error.message.starts_with(start));
    Refusal::evaluation(known.map_or("a function could not work with the value it was given", |(_, reason)| reason))
}
