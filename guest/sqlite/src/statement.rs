//! A prepared statement, on SQLite's C interface.
//!
//! rusqlite's own borrows its connection, so it cannot be kept between two calls from the host,
//! and it panics on names that are not UTF-8, which real files have.

use std::ffi::{CStr, c_char, c_int};
use std::ptr::{self, NonNull};
use std::slice;

use rusqlite::{Connection, ffi};

use crate::wit::{Column, Failure, SqliteError, Step, Value};

/// Must be dropped before the connection that prepared it.
pub struct Statement(NonNull<ffi::sqlite3_stmt>);

impl Statement {
    /// Compiles the first statement of `sql`, and returns the text after it.
    pub fn prepare<'sql>(connection: &Connection, sql: &'sql str) -> Result<(Self, &'sql str), Failure> {
        let (mut raw, mut tail) = (ptr::null_mut(), ptr::null());
        // SAFETY: the connection is open, the length is that of `sql`, and on success SQLite
        // leaves `tail` inside `sql`.
        let consumed = unsafe {
            let database = connection.handle();
            let start = sql.as_ptr().cast();
            if ffi::sqlite3_prepare_v2(database, start, sql.len() as c_int, &mut raw, &mut tail) != ffi::SQLITE_OK {
                return Err(last_failure(database));
            }
            tail.offset_from_unsigned(start)
        };
        Ok((Self(NonNull::new(raw).ok_or(Failure::Empty)?), &sql[consumed..]))
    }

    pub fn is_read_only(&self) -> bool {
        // SAFETY: the statement is live.
        unsafe { ffi::sqlite3_stmt_readonly(self.0.as_ptr()) != 0 }
    }

    pub fn bind(&self, params: &[Value]) -> Result<(), Failure> {
        let raw = self.0.as_ptr();
        // SAFETY: the statement is live, each place is in range, and SQLite copies the bytes.
        unsafe {
            let expected = ffi::sqlite3_bind_parameter_count(raw) as u32;
            if expected as usize != params.len() {
                return Err(Failure::ExpectsParams(expected));
            }
            for (place, param) in (1..).zip(params) {
                let copied = ffi::SQLITE_TRANSIENT();
                let code = match param {
                    Value::Null => ffi::SQLITE_OK,
                    Value::Integer(number) => ffi::sqlite3_bind_int64(raw, place, *number),
                    Value::Real(number) => ffi::sqlite3_bind_double(raw, place, *number),
                    Value::Text(bytes) => {
                        ffi::sqlite3_bind_text(raw, place, bytes.as_ptr().cast(), bytes.len() as c_int, copied)
                    }
                    Value::Blob(bytes) => {
                        ffi::sqlite3_bind_blob(raw, place, bytes.as_ptr().cast(), bytes.len() as c_int, copied)
                    }
                };
                if code != ffi::SQLITE_OK {
                    return Err(last_failure(ffi::sqlite3_db_handle(raw)));
                }
            }
        }
        Ok(())
    }

    pub fn columns(&self) -> Vec<Column> {
        let raw = self.0.as_ptr();
        // SAFETY: the statement is live, each index is in range, and the names are copied at once.
        unsafe {
            (0..ffi::sqlite3_column_count(raw))
                .map(|index| Column {
                    name: copy_text(ffi::sqlite3_column_name(raw, index)).unwrap_or_default(),
                    declared_type: copy_text(ffi::sqlite3_column_decltype(raw, index)),
                })
                .collect()
        }
    }

    pub fn next(&mut self, max_row_bytes: u64, withheld: &[u32]) -> Result<Step, Failure> {
        let raw = self.0.as_ptr();
        // SAFETY: the statement is live, and columns are read only while it stands on a row.
        unsafe {
            match ffi::sqlite3_step(raw) {
                ffi::SQLITE_ROW => {}
                ffi::SQLITE_DONE => return Ok(Step::Done),
                _ => return Err(last_failure(ffi::sqlite3_db_handle(raw))),
            }
            let mut room = max_row_bytes;
            let row: Option<Vec<Value>> = (0..ffi::sqlite3_column_count(raw))
                .map(|index| match withheld.contains(&(index as u32)) {
                    true => Some(Value::Null),
                    false => read_value(raw, index, &mut room),
                })
                .collect();
            Ok(row.map_or(Step::Oversized, Step::Row))
        }
    }
}

impl Drop for Statement {
    fn drop(&mut self) {
        // SAFETY: the statement is live, and is not used again.
        unsafe { ffi::sqlite3_finalize(self.0.as_ptr()) };
    }
}

/// Copies one value out, unless it is longer than `room`.
///
/// # Safety
/// `raw` must stand on a row that has a column `index`.
unsafe fn read_value(raw: *mut ffi::sqlite3_stmt, index: c_int, room: &mut u64) -> Option<Value> {
    // SAFETY: as required above. Asking for the length first converts UTF-16 text, so the length
    // is that of the bytes which the second call points to.
    unsafe {
        let class = match ffi::sqlite3_column_type(raw, index) {
            ffi::SQLITE_NULL => return Some(Value::Null),
            ffi::SQLITE_INTEGER => return Some(Value::Integer(ffi::sqlite3_column_int64(raw, index))),
            ffi::SQLITE_FLOAT => return Some(Value::Real(ffi::sqlite3_column_double(raw, index))),
            class => class,
        };
        let length = ffi::sqlite3_column_bytes(raw, index) as usize;
        *room = room.checked_sub(length as u64)?;
        let copy = |start: *const u8| match length {
            0 => Vec::new(),
            _ => slice::from_raw_parts(start, length).to_vec(),
        };
        Some(match class {
            ffi::SQLITE_TEXT => Value::Text(copy(ffi::sqlite3_column_text(raw, index))),
            _ => Value::Blob(copy(ffi::sqlite3_column_blob(raw, index).cast())),
        })
    }
}

/// # Safety
/// `database` must be an open connection.
unsafe fn last_failure(database: *mut ffi::sqlite3) -> Failure {
    // SAFETY: as required above; the message is copied at once.
    unsafe {
        let code = ffi::sqlite3_extended_errcode(database);
        let message = copy_text(ffi::sqlite3_errmsg(database)).unwrap_or_default();
        // A function that the authorizer refuses has no code of its own.
        if matches!(code & 0xff, ffi::SQLITE_AUTH | ffi::SQLITE_READONLY) || message.starts_with("not authorized") {
            return Failure::NotReadOnly;
        }
        Failure::Sqlite(SqliteError { code, message, offset: ffi::sqlite3_error_offset(database).try_into().ok() })
    }
}

/// # Safety
/// `text` must be null or a C string.
pub unsafe fn copy_text(text: *const c_char) -> Option<String> {
    // SAFETY: as required above.
    (!text.is_null()).then(|| unsafe { CStr::from_ptr(text) }.to_string_lossy().into_owned())
}
