//! What a caller hands in, and the fixed bounds on it.

mod attribute;
mod param;

pub use attribute::Attribute;
pub(crate) use attribute::Attributes;
pub use param::Param;

use crate::envelope::Refusal;

/// The longest SQL that is accepted, whatever the limits.
pub(crate) const MAX_SQL_BYTES: usize = 256 * 1024;

/// The bounds on SQL that need no parser.
pub(crate) fn check_sql(sql: &str) -> Result<(), Refusal> {
    match sql.len() {
        bytes if bytes > MAX_SQL_BYTES => Err(Refusal::sql_too_large(format!(
            "the SQL is {bytes} bytes long, and at most {MAX_SQL_BYTES} are allowed"
        ))),
        // An engine written in C would stop reading there, and run less than was checked.
        _ if sql.contains('\0') => Err(Refusal::syntax("the SQL holds a NUL character")),
        _ => Ok(()),
    }
}
