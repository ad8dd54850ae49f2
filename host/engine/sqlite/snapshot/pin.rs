//! Takes the locks that hold one state of a database still.

use std::fs::File;
use std::path::PathBuf;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use parking_lot::Mutex;

use super::SnapshotError::{self, Busy};
use super::files::{Place, read_start, word};
use super::lock;
use super::wal::{self, Frames};
use super::wal_index::{self, Reading};
use super::{Guard, LogVersion, Snapshot, Version};
use crate::limits::Stop;
use crate::os::{Holder, Stamp};

const MAGIC: &[u8; 16] = b"SQLite format 3\0";
const HEADER_BYTES: usize = 100;
/// Short, since a busy writer leaves only short gaps, and since a stop is noticed between pauses.
const LONGEST_PAUSE: Duration = Duration::from_millis(1);
/// An index that stays invalid this long was left by a writer that died while it updated it.
const ATTEMPTS_WITH_INDEX: u32 = 50;

/// A database on disk. Between queries it holds no descriptor and no lock.
pub(crate) struct DatabaseFile {
    path: PathBuf,
    /// Mapping a long log takes long, and gives the same map until the next commit.
    last_log: Mutex<Option<(Version, Option<Arc<Frames>>)>>,
}

impl DatabaseFile {
    pub(crate) fn new(path: PathBuf) -> Self {
        Self { path, last_log: Mutex::default() }
    }

    /// Waits for writers, until `stop` fires. `waiting` is told when that begins.
    pub(crate) fn pin(&self, stop: &Stop, mut waiting: impl FnMut()) -> Result<Snapshot, SnapshotError> {
        let mut attempts = 0_u32;
        loop {
            stop.check()?;
            match self.try_pin(stop, attempts > ATTEMPTS_WITH_INDEX) {
                Err(Busy) if attempts == 0 => waiting(),
                Err(Busy) => thread::sleep((Duration::from_micros(20) * attempts).min(LONGEST_PAUSE)),
                other => return other,
            }
            attempts = attempts.saturating_add(1);
        }
    }

    fn try_pin(&self, stop: &Stop, distrust_index: bool) -> Result<Snapshot, SnapshotError> {
        let place = Place::find(&self.path)?;
        let database = place.open("")?.ok_or(SnapshotError::Missing)?;
        share(&database)?;

        let header = Header::read(&place, &database)?;
        let in_wal_mode = match header {
            Some(header) => header.is_wal() || place.open("-wal")?.is_some(),
            None => false,
        };
        let index = if in_wal_mode { place.open("-shm")? } else { None };
        let reading = index.as_ref().map(|index| wal_index::begin_reading(index, distrust_index)).transpose()?;
        let log = match reading {
            Some(Reading::Checkpointed(_)) => None,
            _ if in_wal_mode => place.open("-wal")?,
            _ => None,
        };

        // Only now, since a checkpoint may have extended the file until the locks were taken.
        let stamp = Stamp::of(&database)?;
        let log_version = match (&reading, &log) {
            (Some(Reading::Checkpointed(commit) | Reading::Indexed { commit, .. }), _) => LogVersion::Indexed(*commit),
            (_, Some(log)) => LogVersion::Scanned(Stamp::of(log)?),
            (_, None) => LogVersion::Absent,
        };
        let version = Version { stamp, changes: header.map(|header| header.change_counter()), log: log_version };
        let version = version.is_settled().then_some(version);

        let frames = match (&log, &index, reading) {
            (Some(_), Some(index), Some(Reading::Indexed { commit, backfilled })) => {
                self.map_log(version, || match wal_index::frames(index, commit, backfilled, stop)? {
                    frames if frames.newest.is_empty() => Ok(None),
                    frames => Ok(Some(frames)),
                })?
            }
            (Some(log), ..) => self.map_log(version, || wal::scan(log, stop))?,
            (None, ..) => None,
        };
        let length = match &frames {
            Some(frames) => frames.page_size * u64::from(frames.page_count),
            None => stamp.length,
        };
        let guard = match index {
            Some(index) => Guard::WalLocks { _index: index },
            None if in_wal_mode => Guard::NobodyAttached(place),
            None => Guard::SharedLock,
        };
        let snapshot = Snapshot { log: log.zip(frames), guard, database, stamp, length, version };
        snapshot.check_length()?;
        Ok(snapshot)
    }

    fn map_log(
        &self,
        version: Option<Version>,
        map: impl FnOnce() -> Result<Option<Frames>, SnapshotError>,
    ) -> Result<Option<Arc<Frames>>, SnapshotError> {
        if let Some((known, frames)) = &*self.last_log.lock()
            && Some(*known) == version
        {
            return Ok(frames.clone());
        }
        let frames = map()?.map(Arc::new);
        *self.last_log.lock() = version.map(|version| (version, frames.clone()));
        Ok(frames)
    }
}

/// A writer that waits for readers to leave holds PENDING, which keeps new ones out.
fn share(database: &File) -> Result<(), SnapshotError> {
    let is_free = lock::PENDING.holder(database)? != Holder::Writer && lock::SHARED.try_share(database)?;
    if is_free { Ok(()) } else { Err(Busy) }
}

impl Snapshot {
    /// SQLite would call a truncated file "malformed", and only on reaching a missing page.
    fn check_length(&self) -> Result<(), SnapshotError> {
        let checked = self.read(0, HEADER_BYTES).and_then(|bytes| match bytes.try_into().map(Header) {
            Ok(header) if header.promised_length() > self.length => Err(SnapshotError::Truncated),
            _ => Ok(()),
        });
        if checked.is_err() && !self.is_intact()? { Err(Busy) } else { checked }
    }
}

/// <https://sqlite.org/fileformat.html#the_database_header>
#[derive(Clone, Copy)]
struct Header([u8; HEADER_BYTES]);

impl Header {
    /// An empty file is a database without tables, and has none.
    fn read(place: &Place, database: &File) -> Result<Option<Self>, SnapshotError> {
        if database.metadata()?.len() == 0 {
            return Ok(None);
        }
        if let Some(journal) = place.open("-journal")?
            && lock::RESERVED.holder(database)? == Holder::Nobody
            && read_start(&journal)?.is_some_and(|[first]| first != 0)
        {
            // A writer that rolled back just now has removed its journal before its lock.
            let remains = place.open("-journal")?.is_some() && lock::RESERVED.holder(database)? == Holder::Nobody;
            return Err(if remains { SnapshotError::HotJournal } else { Busy });
        }
        if read_start(database)?.as_ref() != Some(MAGIC) {
            return Err(SnapshotError::Foreign);
        }
        Ok(Some(Self(read_start(database)?.ok_or(SnapshotError::Truncated)?)))
    }

    fn is_wal(&self) -> bool {
        self.0[19] == 2
    }

    fn change_counter(&self) -> [u8; 4] {
        word(&self.0, 24)
    }

    /// Zero if the last writer was too old to keep the page count current.
    fn promised_length(&self) -> u64 {
        let page_size = match u16::from_be_bytes([self.0[16], self.0[17]]) {
            1 => 65_536,
            size => u64::from(size),
        };
        let is_current = self.change_counter() == word(&self.0, 92);
        if is_current { page_size * u64::from(u32::from_be_bytes(word(&self.0, 28))) } else { 0 }
    }
}
