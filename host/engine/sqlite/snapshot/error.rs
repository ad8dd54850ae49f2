//! Why no snapshot could be pinned or read.

use std::io;

use crate::envelope::{Refusal, RefusalKind};
use crate::limits::Stopped;

/// No message holds a path: they go to the caller.
#[derive(Debug, thiserror::Error)]
pub(crate) enum SnapshotError {
    #[error("the database file does not exist")]
    Missing,
    #[error("the database is not a regular file")]
    NotAFile,
    #[error("the file is not a SQLite database, or it is encrypted")]
    Foreign,
    #[error("the database file is truncated")]
    Truncated,
    #[error("the database has a hot journal: a writer was interrupted in the middle of a transaction")]
    HotJournal,
    #[error("the database's write-ahead log is unusable: {0}")]
    BadLog(&'static str),
    #[error("the database file cannot be read: {0}")]
    Io(#[from] io::Error),
    /// A writer is in the way. Release everything, and try again.
    #[error("the database is locked")]
    Busy,
    #[error(transparent)]
    Stopped(#[from] Stopped),
}

impl SnapshotError {
    pub(crate) fn refusal(&self) -> Refusal {
        let remediation = match self {
            Self::Missing | Self::NotAFile => "Check the database's path, or ask the operator to.",
            Self::Foreign => "Use a plain SQLite 3 file; an encrypted one has to be decrypted first.",
            Self::Truncated => "Copy the file again or restore it from a backup, or ask the operator to.",
            Self::HotJournal | Self::BadLog(_) => {
                "Open the database once with a SQLite that may write, such as the sqlite3 shell, so that it \
                 recovers."
            }
            Self::Io(_) | Self::Busy | Self::Stopped(_) => {
                "Check that the file and its -wal and -shm files can be read, or ask the operator to. Then try again."
            }
        };
        let is_retryable = matches!(self, Self::Io(_) | Self::Busy | Self::Stopped(_));
        Refusal { is_retryable, ..Refusal::new(RefusalKind::DatabaseFile, self.to_string(), remediation) }
    }
}
