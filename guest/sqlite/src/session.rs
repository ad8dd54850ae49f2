//! A connection to one snapshot, and its current statement.

use rusqlite::{Connection, OpenFlags, ffi};

use crate::statement::Statement;
use crate::wit::{Column, Failure, Options, SqliteError, Step, Value};
use crate::{page_cache, read_only, regexp, series, vfs};

pub struct Session {
    // Declared first, so that it is finalised before its connection closes.
    statement: Option<Statement>,
    connection: Connection,
    wal: bool,
}

impl Session {
    pub fn open(options: Options) -> Result<Self, Failure> {
        static START: std::sync::Once = std::sync::Once::new();
        START.call_once(|| {
            page_cache::install();
            vfs::install();
        });
        let connection = Connection::open_with_flags("database", OpenFlags::SQLITE_OPEN_READ_ONLY)?;
        // The snapshot cannot change, so the exclusive mode only skips the checks for that.
        connection
            .execute_batch("PRAGMA locking_mode = EXCLUSIVE; PRAGMA temp_store = FILE; PRAGMA query_only = ON")?;
        page_cache::size(&connection, options.page_cache_kib, options.sort_kib)?;
        regexp::register(&connection)?;
        series::register(&connection)?;
        read_only::install_authorizer(&connection);
        Ok(Self { statement: None, connection, wal: options.wal })
    }

    pub fn prepare(&mut self, sql: &str, params: &[Value]) -> Result<Vec<Column>, Failure> {
        self.finish();
        let statement = read_only::prepare(&self.connection, sql, self.wal)?;
        statement.bind(params)?;
        Ok(self.statement.insert(statement).columns())
    }

    pub fn next(&mut self, max_row_bytes: u64, withheld: &[u32]) -> Result<Step, Failure> {
        match &mut self.statement {
            Some(statement) => statement.next(max_row_bytes, withheld),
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
