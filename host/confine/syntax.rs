//! How each dialect writes what confinement adds to a statement.

use crate::dialect::Dialect::{self, *};
use crate::input::Attribute;

/// Stands before the name of each of the caller's CTEs, so that none can be taken for a table.
pub(crate) const CTE_PREFIX: &str = "sqlcordon_cte_";

/// `text` has no control characters. Each engine's session pins the settings that change how it is read.
pub(super) fn text(dialect: Dialect, text: &str) -> String {
    match dialect {
        Sqlite | Duckdb | Postgres | Trino => format!("'{}'", text.replace('\'', "''")),
        Sqlserver => format!("N'{}'", text.replace('\'', "''")),
        Mysql | Clickhouse | Snowflake | Bigquery => format!("'{}'", text.replace('\\', "\\\\").replace('\'', "\\'")),
    }
}

/// A minus sign is kept apart from one before it, with which it would start a comment.
pub(super) fn number(digits: &str) -> String {
    if digits.starts_with('-') { format!("({digits})") } else { digits.to_owned() }
}

pub(super) fn truth(dialect: Dialect, truth: bool) -> String {
    match dialect {
        Sqlite | Sqlserver | Clickhouse => u8::from(truth).to_string(),
        _ => truth.to_string(),
    }
}

pub(super) fn attribute(dialect: Dialect, value: &Attribute) -> String {
    match value {
        Attribute::Text(value) => text(dialect, value),
        Attribute::Integer(value) => number(&value.to_string()),
        Attribute::Bool(value) => truth(dialect, *value),
        // Few engines take an empty list, and nothing equals NULL.
        Attribute::List(items) if items.is_empty() => "NULL".to_owned(),
        Attribute::List(items) => items.iter().map(|item| attribute(dialect, item)).collect::<Vec<_>>().join(", "),
    }
}

/// What stands after SELECT and at the end of a sub-select, so that the planner moves no condition into it.
pub(super) fn barrier(dialect: Dialect) -> (&'static str, &'static str) {
    match dialect {
        Sqlite => ("", " LIMIT -1 OFFSET 0"),
        Postgres => ("", " OFFSET 0"),
        Mysql => ("", " LIMIT 18446744073709551615"),
        // DuckDB takes no more than this.
        Duckdb => ("", " LIMIT 4611686018427387903"),
        Clickhouse | Trino | Snowflake | Bigquery => ("", " LIMIT 9223372036854775807"),
        Sqlserver => ("TOP (9223372036854775807) ", ""),
    }
}

/// Whether tests on the real engine show that no error gets past its barrier.
pub(crate) fn has_proven_barrier(dialect: Dialect) -> bool {
    matches!(dialect, Sqlite | Postgres | Mysql | Duckdb | Clickhouse | Trino)
}

/// Whether it may apply a function to all values in a column's dictionary, also to those of rows that it has dropped.
pub(super) fn computes_on_dictionaries(dialect: Dialect) -> bool {
    matches!(dialect, Duckdb | Clickhouse)
}

/// For a word that is a constant or a function only while no column around it has that name, a spelling
/// that always is. The caller could otherwise define such a column around a filter.
pub(super) fn unshadowable(dialect: Dialect, word: &str) -> Option<String> {
    let word = word.to_ascii_lowercase();
    let function = match (dialect, &*word) {
        (Sqlite | Clickhouse, "true" | "false") => return Some(truth(dialect, word == "true")),
        (Duckdb, "current_time") => "get_current_time",
        (Duckdb, "current_timestamp") => "get_current_timestamp",
        (Duckdb, "localtime") => "current_localtime",
        (Duckdb, "localtimestamp") => "current_localtimestamp",
        (
            Duckdb,
            "current_catalog" | "current_date" | "current_role" | "current_schema" | "current_user" | "session_user",
        ) => &word,
        _ => return None,
    };
    Some(format!("{function}()"))
}
