//! A connection to the current snapshot, and its current statement.

use std::ptr;

use rusqlite::{Connection, OpenFlags, ffi};

use crate::schema::Schema;
use crate::statement::Statement;
use crate::wit::{Column, Failure, Options, SqliteError, Step, Value};
use crate::{collations, page_cache, read_only, regexp, series, vfs};

pub struct Session {
    // Declared first, so that it is finalised before its connection closes.
    statement: Option<Statement>,
    connection: Connection,
    options: Options,
    schema: Option<Schema>,
}

impl Session {
    pub fn open(options: Options) -> Result<Self, Failure> {
        static START: std::sync::Once = std::sync::Once::new();
        START.call_once(|| {
            page_cache::install();
            vfs::install();
        });
        let connection = Connection::open_with_flags("database", OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        connection.execute_batch("PRAGMA temp_store = FILE; PRAGMA query_only = ON")?;
        page_cache::size(&connection, options.page_cache_kib, options.sort_kib)?;
        regexp::register(&connection)?;
        series::register(&connection)?;
        read_only::install_authorizer(&connection);
        let schema = Schema::read(&connection);
        collations::register(&connection)?;
        Ok(Self { statement: None, schema, connection, options })
    }

    /// Moves on to the host's new snapshot, and keeps the parsed schema. False if that needs a new session.
    pub fn carry_over(&mut self, options: Options) -> bool {
        self.finish();
        let sizes = |options: Options| (options.page_cache_kib, options.sort_kib, options.wal);
        sizes(options) == sizes(self.options)
            && self.forget_pages()
            && self.schema.as_ref().is_some_and(|schema| schema.is_current(&self.connection))
    }

    /// SQLite would go by the file's change counter, which a commit to a write-ahead log leaves as it is.
    fn forget_pages(&self) -> bool {
        // SAFETY: the connection is open, and this file control takes no argument.
        unsafe {
            let database = self.connection.handle();
            ffi::sqlite3_txn_state(database, ptr::null()) == ffi::SQLITE_TXN_NONE
                && ffi::sqlite3_file_control(database, ptr::null(), ffi::SQLITE_FCNTL_RESET_CACHE, ptr::null_mut())
                    == ffi::SQLITE_OK
        }
    }

    pub fn prepare(&mut self, sql: &str, params: &[Value]) -> Result<Vec<Column>, Failure> {
        self.finish();
        let statement = collations::unless_needed(|| read_only::prepare(&self.connection, sql, self.options.wal))?;
        statement.bind(params)?;
        Ok(self.statement.insert(statement).columns())
    }

    pub fn next(&mut self, max_row_bytes: u64, withheld: &[u32]) -> Result<Step, Failure> {
        match &mut self.statement {
            Some(statement) => collations::unless_needed(|| statement.next(max_row_bytes, withheld)),
            None => Ok(Step::Done),
        }
    }

    pub fn finish(&mut self) {
        self.statement = None;
    }
}

impl From<rusqlite::Error> for Failure {
    fn from(error: rusqlite::Error) -> Self {
        let code = error.sqlite_error().map_or(ffi::SQLITE_ERROR, |error| error.extended_code.get());
        Self::Sqlite(SqliteError { code, message: error.to_string(), offset: None })
    }
}
