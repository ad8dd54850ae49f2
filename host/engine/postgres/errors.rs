//! What PostgreSQL's errors mean.

use tokio_postgres::Error;
use tokio_postgres::error::ErrorPosition;

use crate::call::Fault;
use crate::engine::remote::faults::{self, Cause};

/// <https://www.postgresql.org/docs/current/errcodes-appendix.html>
pub(super) fn classify(error: &Error, sql: &str) -> Fault {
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
        // At the login, it is about a right or a setting that the string names.
        (_, "22" | "42") if error.severity() == "FATAL" => Cause::NoDatabase,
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
pub(super) fn offset_of(error: &Error, sql: &str) -> Option<u32> {
    let ErrorPosition::Original(number) = error.as_db_error()?.position()? else { return None };
    sql.char_indices().nth((*number as usize).checked_sub(1)?)?.0.try_into().ok()
}
