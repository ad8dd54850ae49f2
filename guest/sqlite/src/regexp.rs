//! The `REGEXP` operator, and `regexpi` for matching without case, as in the sqlite3 shell.

use std::borrow::Cow;

use regex_lite::{Regex, RegexBuilder};
use rusqlite::functions::{Context, FunctionFlags};
use rusqlite::types::ValueRef;
use rusqlite::{Connection, Result};

pub fn register(connection: &Connection) -> Result<()> {
    let flags = FunctionFlags::SQLITE_UTF8 | FunctionFlags::SQLITE_DETERMINISTIC | FunctionFlags::SQLITE_INNOCUOUS;
    connection.create_scalar_function("regexp", 2, flags, |call| is_match(call, false))?;
    connection.create_scalar_function("regexpi", 2, flags, |call| is_match(call, true))
}

fn is_match(call: &Context<'_>, ignore_case: bool) -> Result<Option<bool>> {
    let (Some(pattern), Some(subject)) = (as_text(call.get_raw(0)), as_text(call.get_raw(1))) else {
        return Ok(None);
    };
    let regex = call.get_or_create_aux(0, |_| -> std::result::Result<Regex, String> {
        let compiled = RegexBuilder::new(&pattern).case_insensitive(ignore_case).dot_matches_new_line(true).build();
        compiled.map_err(|error| format!("invalid regular expression: {error}"))
    })?;
    Ok(Some(regex.is_match(&subject)))
}

fn as_text(value: ValueRef<'_>) -> Option<Cow<'_, str>> {
    match value {
        ValueRef::Null => None,
        ValueRef::Integer(number) => Some(number.to_string().into()),
        ValueRef::Real(number) => Some(format!("{number:?}").into()),
        ValueRef::Text(bytes) | ValueRef::Blob(bytes) => Some(String::from_utf8_lossy(bytes)),
    }
}
