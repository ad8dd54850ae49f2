//! Stand-ins for the collations that only a database's own app has, such as Android's LOCALIZED.
//!
//! SQLite wants every collation of a table that it opens, even to count rows. A stand-in lets such a statement compile,
//! and fails it if it is ever asked how two different strings compare.

use std::cell::RefCell;

use rusqlite::{Connection, Result, ffi};

use crate::wit::{Failure, SqliteError};

const BUILT_IN: [&str; 3] = ["BINARY", "NOCASE", "RTRIM"];

thread_local! {
    static NEEDED: RefCell<Option<String>> = const { RefCell::new(None) };
}

/// SQLite lists the collations that it has met in the schema, so that must have been loaded.
pub fn register(connection: &Connection) -> Result<()> {
    let mut names = Vec::new();
    connection.pragma_query(None, "collation_list", |row| {
        names.extend(row.get::<_, String>(1).ok());
        Ok(())
    })?;
    for name in names.into_iter().filter(|name| !BUILT_IN.contains(&name.as_str())) {
        let interrupt = connection.get_interrupt_handle();
        connection.create_collation(name.clone().as_str(), move |one, other| {
            if one != other {
                NEEDED.with_borrow_mut(|needed| _ = needed.get_or_insert_with(|| name.clone()));
                interrupt.interrupt();
            }
            one.cmp(other)
        })?;
    }
    Ok(())
}

/// Gives the outcome of `work`, unless that rests on a stand-in's answer.
pub fn unless_needed<T>(work: impl FnOnce() -> Result<T, Failure>) -> Result<T, Failure> {
    let outcome = work();
    let Some(name) = NEEDED.take() else { return outcome };
    let message = format!("no such collation sequence: {name}");
    Err(Failure::Sqlite(SqliteError { code: ffi::SQLITE_ERROR_MISSING_COLLSEQ, message, offset: None }))
}
