//! What can go wrong in the guest and in the worker alike, and the refusal for each.

use serde::{Deserialize, Serialize};

use super::files::identifier;
use crate::call::{Call, Fault};
use crate::dialect::Dialect;
use crate::engine::guest::{MayHalt, explain_halt};
use crate::engine::remote::Task;
use crate::engine::remote::faults::{self, Cause};
use crate::envelope::{Refusal, RefusalKind};
use crate::sandbox::{DUCKDB_STACK_BYTES, Halt};
use crate::schema::Note;

/// Its texts are DuckDB's or the system's, and may hold paths and stored values.
#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{self:?}")]
pub(super) enum Failure {
    Library(String),
    Opening(String),
    Unreadable(Note),
    Locked,
    /// A file was written to while it was read.
    Changed,
    Query(String),
    NotARead,
    ExpectsParams(usize),
    UnknownType,
}

impl From<std::io::Error> for Failure {
    fn from(error: std::io::Error) -> Self {
        Self::Opening(error.kind().to_string())
    }
}

impl Failure {
    /// A table that DuckDB lacks may be one whose file could not be read.
    pub(super) fn explained_by(self, problems: &[(String, Note)]) -> Self {
        let Self::Query(raw) = &self else { return self };
        let raw = raw.to_ascii_lowercase();
        let is_missing = |table: &str| {
            let missing =
                |name: &str| format!("catalog error: table with name {name} does not exist").to_ascii_lowercase();
            raw.starts_with(&missing(table)) || raw.starts_with(&missing(&identifier(table)))
        };
        problems
            .iter()
            .find(|(table, _)| is_missing(table))
            .map_or(self, |(_, problem)| Self::Unreadable(problem.clone()))
    }

    pub(super) fn classify(self, call: &Call, &Task { written: sql, params, .. }: &Task<'_>) -> Fault {
        let file = |reason: &str, remediation: &str| Refusal::new(RefusalKind::DatabaseFile, reason, remediation);
        match self {
            Self::Library(raw) => {
                let remediation = "Download libduckdb from https://duckdb.org/install, and set SQLCORDON_DUCKDB_LIB to that file. \
 Or end the URL with ?isolation=wasm, which needs no library.";
                Fault::with_raw(
                    Refusal::new(RefusalKind::DriverMissing, "DuckDB's library cannot be loaded", remediation),
                    raw,
                )
            }
            Self::Opening(raw) if raw.starts_with("Out of Memory") => {
                Fault::with_raw(Refusal::out_of_memory(&call.limits), raw)
            }
            Self::Unreadable(note) => file(&format!("{} cannot be read: {}", note.file, note.detail), &note.remedy)
                .sparing_other_queries()
                .into(),
            Self::Locked => {
                let reason = "another process has the database open for writing";
                file(reason, "Try again once it has closed it.").retryable().into()
            }
            Self::Changed => {
                file("a file kept changing while it was read", "Try again once it is no longer written to.")
                    .retryable()
                    .into()
            }
            Self::Opening(raw) => {
                let reason = "the file or folder does not exist, cannot be opened, or is not what its name says";
                Fault::with_raw(file(reason, "Check its path and its content, or ask the operator to."), raw)
            }
            Self::NotARead => Refusal::not_a_read("the SQL is not one reading statement").into(),
            Self::ExpectsParams(expected) => Refusal::param_count(expected, params.len()).into(),
            Self::UnknownType => {
                Refusal::new(RefusalKind::Other, "a column has a type that cannot be returned", "Cast it to VARCHAR.")
                    .into()
            }
            // An error's type is its code, and while a statement is prepared it is only in the text.
            Self::Query(raw) => {
                let (kind, message) = raw.split_once(" Error: ").unwrap_or(("Unknown", &raw));
                let cause = match kind {
                    "Out of Memory" if message.contains("max_temp_directory_size") => {
                        return Fault::with_raw(Refusal::out_of_scratch(&call.limits), raw);
                    }
                    "Out of Memory" => return Fault::with_raw(Refusal::out_of_memory(&call.limits), raw),
                    "Catalog" if message.starts_with("Table with name ") => {
                        return faults::classify_among(message.split(' ').nth(3), Cause::NoTable, kind, message, sql);
                    }
                    "Binder" if message.starts_with("Referenced column") => Cause::NoColumn,
                    "Binder" if let Some((table, column)) = lacking_column(message) => {
                        let name = format!("{table}.{column}");
                        return faults::classify_among([&*name], Cause::NoColumn, kind, message, sql);
                    }
                    "Parser" | "Syntax" | "Binder" | "Catalog" | "Not implemented" | "Mismatch Type"
                    | "Invalid type" => Cause::Syntax,
                    "Permission" => Cause::Privilege,
                    "Invalid Input" if message.contains("read-only") || message.contains("multiple statements") => {
                        Cause::Write
                    }
                    "Conversion" | "Out of Range" | "Invalid Input" => Cause::Evaluation,
                    _ => Cause::Other,
                };
                faults::classify(cause, kind, message, sql)
            }
        }
    }
}

fn lacking_column(message: &str) -> Option<(&str, &str)> {
    let (table, rest) = message.split_once('"')?.1.split_once(r#"" does not have a column named ""#)?;
    Some((table, rest.split_once('"')?.0))
}

/// Why a statement has no outcome.
pub(super) enum Error {
    Failed(Failure),
    Halted(Halt),
}

impl Error {
    pub(super) fn classify(self, call: &Call, task: &Task<'_>) -> Fault {
        match self {
            Self::Failed(failure) => failure.classify(call, task),
            Self::Halted(halt) => explain_halt(halt, call, Dialect::Duckdb, DUCKDB_STACK_BYTES),
        }
    }
}

impl MayHalt for Error {
    fn halt(&self) -> Option<&Halt> {
        if let Self::Halted(halt) = self { Some(halt) } else { None }
    }
}

impl From<Failure> for Error {
    fn from(failure: Failure) -> Self {
        Self::Failed(failure)
    }
}

impl From<Halt> for Error {
    fn from(halt: Halt) -> Self {
        Self::Halted(halt)
    }
}

/// An import that fails stops the guest with its own error.
impl From<wasmtime::Error> for Error {
    fn from(error: wasmtime::Error) -> Self {
        error.downcast().map_or_else(|error| Self::Halted(error.into()), Self::Failed)
    }
}
