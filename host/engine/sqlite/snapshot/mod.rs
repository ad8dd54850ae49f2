//! One committed state of a SQLite database, presented as a plain immutable file.
//!
//! The host takes the locks that a native reader would, and merges the write-ahead log into what
//! it reads. It never creates or changes a file. docs/sqlite.md has the protocol.

mod descriptor;
mod error;
mod files;
mod lock;
mod pin;
mod wal;
mod wal_index;

use crate::os::{FileExt, Stamp};
use std::fs::File;
use std::io;
use std::sync::Arc;

use descriptor::Descriptor;
pub(crate) use descriptor::share_with_native_sqlite;
pub(super) use error::SnapshotError;
use files::Place;
pub(super) use pin::DatabaseFile;

/// The header's write and read versions, which are 2 in WAL mode.
const FORMAT_VERSION_OFFSETS: [u64; 2] = [18, 19];

/// Dropping it releases its locks.
pub(crate) struct Snapshot {
    log: Option<(Descriptor, Arc<wal::Frames>)>,
    guard: Guard,
    /// Holds the SHARED lock.
    database: Descriptor,
    stamp: Stamp,
    length: u64,
    version: Option<Version>,
}

/// What keeps writers from changing a snapshot.
enum Guard {
    /// In rollback mode no commit can pass the SHARED lock.
    SharedLock,
    WalLocks {
        _index: Descriptor,
    },
    /// A closed WAL database has no index to lock. A writer that comes must create one, and
    /// cannot remove it while we hold SHARED, so looking afterwards is enough.
    NobodyAttached(Place),
}

/// Two snapshots with the same version hold the same bytes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Version {
    stamp: Stamp,
    changes: Option<[u8; 4]>,
    log: LogVersion,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum LogVersion {
    Absent,
    Indexed(wal_index::Commit),
    Scanned(Stamp),
}

impl Version {
    fn is_settled(&self) -> bool {
        self.stamp.is_settled() && !matches!(self.log, LogVersion::Scanned(log) if !log.is_settled())
    }
}

impl Snapshot {
    pub(super) fn len(&self) -> u64 {
        self.length
    }

    pub(super) fn is_wal(&self) -> bool {
        !matches!(self.guard, Guard::SharedLock)
    }

    /// None when the files changed too recently to tell this state from the next.
    pub(super) fn version(&self) -> Option<Version> {
        self.version
    }

    /// Whether all reads so far saw one state. If not, whatever came of them must be discarded.
    pub(super) fn is_intact(&self) -> Result<bool, SnapshotError> {
        // A program such as `cp` takes no locks.
        let untouched = || Stamp::of(&self.database).map(|now| now.has_same_bytes_as(&self.stamp));
        Ok(match &self.guard {
            Guard::SharedLock => untouched()?,
            Guard::WalLocks { .. } => true,
            Guard::NobodyAttached(place) => place.open("-shm")?.is_none() && untouched()?,
        })
    }

    /// Reads `length` bytes, or fewer at the end.
    pub(super) fn read(&self, offset: u64, length: usize) -> Result<Vec<u8>, SnapshotError> {
        let mut bytes = vec![0; self.length.saturating_sub(offset).min(length as u64) as usize];
        // The log may have grown the database, with free pages that are in neither file.
        let in_database = self.stamp.length.saturating_sub(offset).min(bytes.len() as u64) as usize;
        read_exact(&self.database, &mut bytes[..in_database], offset)?;

        if let Some((log, frames)) = &self.log {
            let mut done = 0;
            while done < bytes.len() {
                let at = offset + done as u64;
                let within = at % frames.page_size;
                let count = ((frames.page_size - within) as usize).min(bytes.len() - done);
                if let Some(start) = frames.locate(at / frames.page_size + 1) {
                    read_exact(log, &mut bytes[done..done + count], start + within)?;
                }
                done += count;
            }
        }

        // The guest is to see a database in rollback mode.
        for at in FORMAT_VERSION_OFFSETS {
            if let Some(version @ 2) = at.checked_sub(offset).and_then(|index| bytes.get_mut(index as usize)) {
                *version = 1;
            }
        }
        Ok(bytes)
    }
}

fn read_exact(file: &File, buffer: &mut [u8], offset: u64) -> Result<(), SnapshotError> {
    file.read_exact_at(buffer, offset).map_err(|error| match error.kind() {
        io::ErrorKind::UnexpectedEof => SnapshotError::Truncated,
        _ => error.into(),
    })
}
