//! What can go wrong in the guest and in the worker alike, and the refusal for each.

use serde::{Deserialize, Serialize};

use crate::call::{Call, Fault};
use crate::engine::remote::Task;
use crate::engine::remote::faults::{self, Cause};
use crate::envelope::{Refusal, RefusalKind};

/// Its texts are DuckDB's or the system's, and may hold paths and stored values.
#[derive(Debug, Serialize, Deserialize, thiserror::Error)]
#[error("{self:?}")]
pub(super) enum Failure {
    Library(String),
    Opening(String),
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

pub(super) fn classify(failure: Failure, call: &Call, &Task { written: sql, params, .. }: &Task<'_>) -> Fault {
    let file = |reason: &str, remediation: &str| Refusal::new(RefusalKind::DatabaseFile, reason, remediation);
    match failure {
        Failure::Library(raw) => {
            let remediation = "Download libduckdb from https://duckdb.org/install, and set SQLCORDON_DUCKDB_LIB to that file. \
 Or end the URL with ?isolation=wasm, which needs no library.";
            Fault::with_raw(
                Refusal::new(RefusalKind::DriverMissing, "DuckDB's library cannot be loaded", remediation),
                raw,
            )
        }
        Failure::Opening(raw) if raw.starts_with("Out of Memory") => {
            Fault::with_raw(Refusal::out_of_memory(&call.limits), raw)
        }
        Failure::Locked => {
            let reason = "another process has the database open for writing";
            file(reason, "Try again once it has closed it.").retryable().into()
        }
        Failure::Changed => {
            file("a file kept changing while it was read", "Try again once it is no longer written to.")
                .retryable()
                .into()
        }
        Failure::Opening(raw) => {
            let reason =
                "the file or folder does not exist, or is not a DuckDB file, Parquet, or well-formed CSV in UTF-8";
            Fault::with_raw(file(reason, "Check its path and its content, or ask the operator to."), raw)
        }
        Failure::NotARead => Refusal::not_a_read("the SQL is not one reading statement").into(),
        Failure::ExpectsParams(expected) => Refusal::param_count(expected, params.len()).into(),
        Failure::UnknownType => {
            Refusal::new(RefusalKind::Other, "a column has a type that cannot be returned", "Cast it to VARCHAR.")
                .into()
        }
        // An error's type is its code, and while a statement is prepared it is only in the text.
        Failure::Query(raw) => {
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
                "Parser" | "Binder" | "Catalog" | "Not implemented" => Cause::Syntax,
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
