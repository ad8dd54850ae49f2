//! Admits one reading statement, and nothing that changes the connection.
//!
//! The storage has no way to write anyway. These checks give a write a clear answer, and keep
//! one query from leaving state behind for the next.

use std::cell::Cell;
use std::ffi::{c_char, c_int, c_void};
use std::ptr;

use rusqlite::{Connection, ffi};

use crate::reads;
use crate::statement::{Statement, copy_text};
use crate::wit::Failure;

/// Refused on sight, so that `DROP TABLE missing` is a write and not a missing table.
const WRITING_VERBS: &[&str] = &[
    "alter",
    "analyze",
    "attach",
    "begin",
    "commit",
    "create",
    "delete",
    "detach",
    "drop",
    "end",
    "insert",
    "reindex",
    "release",
    "replace",
    "rollback",
    "savepoint",
    "truncate",
    "update",
    "vacuum",
];

/// For every other PRAGMA, an argument is a new setting.
const PRAGMAS_THAT_READ_AN_ARGUMENT: &[&str] = &[
    "foreign_key_check",
    "foreign_key_list",
    "index_info",
    "index_list",
    "index_xinfo",
    "integrity_check",
    "quick_check",
    "table_info",
    "table_list",
    "table_xinfo",
];

/// Every other PRAGMA only reports, when it has no argument.
const PRAGMAS_THAT_ACT: &[&str] = &["incremental_vacuum", "optimize", "shrink_memory", "wal_checkpoint"];

/// The first replaces a tokenizer of the connection, and the second writes to a full-text index.
const FUNCTIONS_THAT_ACT: &[&str] = &["fts3_tokenizer", "optimize"];

thread_local! {
    static ASKED_JOURNAL_MODE: Cell<bool> = const { Cell::new(false) };
}

pub fn prepare(connection: &Connection, sql: &str, wal: bool) -> Result<Statement, Failure> {
    let verb = skip_filler(sql).split(|c: char| !c.is_alphanumeric() && c != '_').next().unwrap_or_default();
    if WRITING_VERBS.iter().any(|writing| verb.eq_ignore_ascii_case(writing)) {
        return Err(Failure::NotReadOnly);
    }
    ASKED_JOURNAL_MODE.set(false);
    let (statement, rest) = Statement::prepare(connection, sql)?;
    if !skip_filler(rest).is_empty() {
        return Err(Failure::SeveralStatements);
    }
    if ASKED_JOURNAL_MODE.get() && verb.eq_ignore_ascii_case("pragma") {
        // The host merges the log into the snapshot, so SQLite itself would never say `wal`.
        let mode = if wal { "wal" } else { "delete" };
        return Ok(Statement::prepare(connection, &format!("SELECT '{mode}' AS journal_mode"))?.0);
    }
    if statement.is_read_only() { Ok(statement) } else { Err(Failure::NotReadOnly) }
}

/// Skips white space, comments and empty statements.
fn skip_filler(mut sql: &str) -> &str {
    loop {
        sql = sql.trim_start_matches(|c: char| c.is_ascii_whitespace() || c == ';' || c == '\u{feff}');
        let comment_end = match sql.get(..2) {
            Some("--") => "\n",
            Some("/*") => "*/",
            _ => return sql,
        };
        sql = sql[2..].split_once(comment_end).map_or("", |(_, rest)| rest);
    }
}

/// Many PRAGMAs take effect while they are compiled, which only the authorizer can prevent.
pub fn install_authorizer(connection: &Connection) {
    // SAFETY: the connection is open, and the callback needs no context.
    unsafe { ffi::sqlite3_set_authorizer(connection.handle(), Some(authorize), ptr::null_mut()) };
}

/// Lets writes compile, because R*Tree and FTS prepare some just to open a table.
unsafe extern "C" fn authorize(
    _context: *mut c_void,
    action: c_int,
    name: *const c_char,
    argument: *const c_char,
    _schema: *const c_char,
    view: *const c_char,
) -> c_int {
    let allowed = match action {
        ffi::SQLITE_ATTACH | ffi::SQLITE_DETACH | ffi::SQLITE_TRANSACTION | ffi::SQLITE_SAVEPOINT => false,
        ffi::SQLITE_PRAGMA => {
            // SAFETY: SQLite passes C strings or null.
            let pragma = unsafe { copy_text(name) }.unwrap_or_default().to_ascii_lowercase();
            ASKED_JOURNAL_MODE.set(pragma == "journal_mode");
            match argument.is_null() {
                true => !PRAGMAS_THAT_ACT.contains(&pragma.as_str()),
                false => PRAGMAS_THAT_READ_AN_ARGUMENT.contains(&pragma.as_str()),
            }
        }
        ffi::SQLITE_FUNCTION => {
            // SAFETY: SQLite passes C strings or null.
            let function = unsafe { copy_text(argument) }.unwrap_or_default();
            !FUNCTIONS_THAT_ACT.contains(&function.as_str())
        }
        ffi::SQLITE_READ => {
            // SAFETY: SQLite passes C strings or null.
            reads::note(|| [name, argument, view].map(|text| unsafe { copy_text(text) }));
            true
        }
        _ => true,
    };
    if allowed { ffi::SQLITE_OK } else { ffi::SQLITE_DENY }
}
