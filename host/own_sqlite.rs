//! The SQLite files that sqlcordon itself writes, with native SQLite. Several processes can share one.

use std::path::Path;
use std::time::{Duration, Instant};
use std::{io, thread};

use rusqlite::{Connection, ErrorCode, OpenFlags, TransactionBehavior};

use crate::callback::BoxError;
use crate::engine::share_with_native_sqlite;
use crate::os;

const LOCK_PATIENCE: Duration = Duration::from_secs(3);

/// One kind of file.
pub(crate) struct Schema<'a> {
    /// As in "the audit trail".
    pub(crate) name: &'a str,
    /// In the file's header.
    pub(crate) application_id: i32,
    /// Step `n` takes a file from format `n` to `n + 1`. The format is its `user_version`.
    pub(crate) migrations: &'a [&'a str],
}

/// Makes an empty file that only this user can read, unless there is one. SQLite's other files copy its mode.
pub(crate) fn create(path: &Path) -> io::Result<()> {
    os::create_private_parent(path)?;
    match os::private_file().write(true).create_new(true).open(path) {
        Err(error) if error.kind() != io::ErrorKind::AlreadyExists => Err(error),
        _ => Ok(()),
    }
}

impl Schema<'_> {
    /// Brings the file up to date. If `is_durable`, each commit is synced to disk.
    pub(crate) fn open(&self, path: &Path, is_durable: bool) -> Result<Connection, BoxError> {
        let path = path.canonicalize()?;
        share_with_native_sqlite(&path);
        let mut connection = Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_WRITE)?;
        connection.busy_timeout(LOCK_PATIENCE)?;
        connection.pragma_update(None, "synchronous", if is_durable { "FULL" } else { "NORMAL" })?;
        self.migrate(&mut connection)?;
        enter_wal_mode(&connection)?;
        Ok(connection)
    }

    fn migrate(&self, connection: &mut Connection) -> Result<(), BoxError> {
        if self.format_of(connection)? < self.migrations.len() {
            let transaction = connection.transaction_with_behavior(TransactionBehavior::Immediate)?;
            // Another process may have been quicker.
            self.migrations[self.format_of(&transaction)?..]
                .iter()
                .try_for_each(|step| transaction.execute_batch(step))?;
            transaction.pragma_update(None, "application_id", self.application_id)?;
            transaction.pragma_update(None, "user_version", self.migrations.len() as u32)?;
            transaction.commit()?;
        }
        Ok(())
    }

    fn format_of(&self, connection: &Connection) -> Result<usize, BoxError> {
        let header = "SELECT *, (SELECT count(*) FROM sqlite_schema) FROM pragma_application_id, pragma_user_version";
        match connection.query_row(header, [], |row| <(i32, u32, i64)>::try_from(row))? {
            (0, 0, 0) => Ok(0),
            (id, ..) if id != self.application_id => {
                Err(format!("it is some other database; give {} a file of its own", self.name).into())
            }
            (_, format, _) if format as usize <= self.migrations.len() => Ok(format as usize),
            (_, format, _) => Err(format!("a newer sqlcordon wrote it, in format {format}").into()),
        }
    }
}

/// SQLite does not apply its busy timeout to this change of mode.
fn enter_wal_mode(connection: &Connection) -> rusqlite::Result<()> {
    let started = Instant::now();
    loop {
        match connection.pragma_update(None, "journal_mode", "WAL") {
            Err(error)
                if error.sqlite_error_code() == Some(ErrorCode::DatabaseBusy) && started.elapsed() < LOCK_PATIENCE =>
            {
                thread::sleep(Duration::from_millis(5));
            }
            other => return other,
        }
    }
}
