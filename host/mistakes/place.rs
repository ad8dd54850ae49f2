//! Finds the place that an engine's message points at. Each writes that in its own way.

use crate::dialect::Dialect;

/// Gives the message without its code, and the byte of `sql` that it points at.
pub(super) fn split<'a>(raw: &'a str, sql: &str, dialect: Dialect) -> (&'a str, Option<usize>) {
    let message = raw.split_once(": ").map_or(raw, |(_, message)| message);
    match dialect {
        Dialect::Sqlite => (raw, None),
        Dialect::Trino => message
            .strip_prefix("line ")
            .and_then(|rest| rest.split_once(": "))
            .map_or((message, None), |(place, rest)| (rest, at_line_and_column(sql, place))),
        Dialect::Clickhouse => {
            let message = message.split_once("DB::Exception: ").map_or(message, |(_, rest)| rest);
            let number = message
                .strip_prefix("Syntax error: failed at position ")
                .and_then(|rest| rest.split([' ', ':']).next());
            (message, number.and_then(|number| number.parse::<usize>().ok()?.checked_sub(1)))
        }
        Dialect::Mysql => (message, at_rest(sql, message)),
        Dialect::Duckdb => (message, at_caret(sql, message)),
        Dialect::Postgres | Dialect::Sqlserver | Dialect::Snowflake | Dialect::Bigquery => (message, None),
    }
}

/// As in ` (line 1, column 8)`.
pub(super) fn describe(sql: &str, offset: usize) -> Option<String> {
    let before = sql.get(..offset)?;
    let column = before.chars().rev().take_while(|c| *c != '\n').count() + 1;
    Some(format!(" (line {}, column {column})", before.matches('\n').count() + 1))
}

/// From 1.
fn nth_character(text: &str, number: usize) -> Option<usize> {
    Some(text.char_indices().nth(number.checked_sub(1)?)?.0)
}

fn start_of_line(sql: &str, number: &str) -> Option<usize> {
    Some(sql.split_inclusive('\n').take(number.parse::<usize>().ok()?.checked_sub(1)?).map(str::len).sum())
}

fn at_line_and_column(sql: &str, place: &str) -> Option<usize> {
    let (line, column) = place.split_once(':')?;
    let start = start_of_line(sql, line)?;
    Some(start + nth_character(&sql[start..], column.parse().ok()?)?)
}

/// MySQL quotes the SQL from the place on.
fn at_rest(sql: &str, message: &str) -> Option<usize> {
    let (rest, line) = message.split_once(" to use near '")?.1.rsplit_once("' at line ")?;
    let start = start_of_line(sql, line).filter(|_| !rest.is_empty())?;
    let rest = rest.trim_end_matches("...");
    let is_at_end = sql.trim_end().ends_with(rest);
    if is_at_end { sql.rfind(rest) } else { Some(start + sql[start..].find(rest)?) }
}

/// DuckDB prints a part of the line, with a caret under the place.
fn at_caret(sql: &str, message: &str) -> Option<usize> {
    let (_, printed) = message.rsplit_once("\nLINE ")?;
    let ((number, rest), carets) = (printed.split_once(": ")?, printed.lines().nth(1)?);
    let excerpt = rest.lines().next()?.trim_end_matches("...");
    let column = carets.find('^')?.checked_sub("LINE : ".len() + number.len())?;
    let (excerpt, column) =
        excerpt.strip_prefix("...").map_or((excerpt, Some(column)), |rest| (rest, column.checked_sub(3)));
    let start = start_of_line(sql, number)?;
    // It counts the width on a screen, which only for ASCII is the number of bytes.
    let before = excerpt.get(..column?).filter(|before| before.is_ascii())?;
    Some(start + sql[start..].find(excerpt)? + before.len())
}
