//! Opens a database and the files beside it, for reading only.

use std::ffi::OsString;
use std::fs::{File, Metadata};
use std::io;
use std::os::unix::fs::{FileExt, MetadataExt, OpenOptionsExt as _};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use cap_std::fs::{Dir, OpenOptions, OpenOptionsExt};

use super::SnapshotError;
use super::descriptor::{Descriptor, Parking};

/// The database's folder, and its real path.
pub(super) struct Place {
    folder: Dir,
    path: PathBuf,
    parking: Option<Parking>,
}

impl Place {
    /// Follows symbolic links first, because SQLite keeps its other files beside the real one.
    pub(super) fn find(path: &Path) -> Result<Self, SnapshotError> {
        let path = path.canonicalize().map_err(|error| match error.kind() {
            io::ErrorKind::NotFound | io::ErrorKind::NotADirectory => SnapshotError::Missing,
            _ => error.into(),
        })?;
        let folder = path.parent().ok_or(SnapshotError::NotAFile)?;
        Ok(Self {
            folder: Dir::open_ambient_dir(folder, cap_std::ambient_authority())?,
            parking: Parking::of(&path),
            path,
        })
    }

    pub(super) fn path_with(&self, suffix: &str) -> PathBuf {
        OsString::from_iter([self.path.as_os_str(), suffix.as_ref()]).into()
    }

    pub(super) fn is_shared_with_native_sqlite(&self) -> bool {
        self.parking.is_some()
    }

    /// Opens the file whose name is the database's plus `suffix`, if there is one.
    pub(super) fn open(&self, suffix: &str) -> Result<Option<Descriptor>, SnapshotError> {
        let path = self.path_with(suffix);
        let name = path.file_name().ok_or(SnapshotError::NotAFile)?;
        let keep = |file| Some(Descriptor::new(file, self.parking.clone()));
        let inode = || self.folder.metadata(name).ok().map(|metadata| cap_std::fs::MetadataExt::ino(&metadata));
        if let Some(parked) = self.parking.as_ref().and_then(|parking| parking.take(inode()?)) {
            return Ok(keep(parked));
        }
        // Opening a named pipe would otherwise wait for its writer.
        match self.folder.open_with(name, OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK)) {
            Ok(file) if file.metadata()?.is_file() => Ok(keep(file.into_std())),
            Ok(_) => Err(SnapshotError::NotAFile),
            Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::InvalidFilename) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }
}

/// The first `N` bytes, unless the file is shorter.
pub(super) fn read_start<const N: usize>(file: &File) -> io::Result<Option<[u8; N]>> {
    let mut bytes = [0; N];
    match file.read_exact_at(&mut bytes, 0) {
        Ok(()) => Ok(Some(bytes)),
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(None),
        Err(error) => Err(error),
    }
}

/// The four bytes at `offset`.
pub(super) fn word(bytes: &[u8], offset: usize) -> [u8; 4] {
    [bytes[offset], bytes[offset + 1], bytes[offset + 2], bytes[offset + 3]]
}

/// What the file system knows about one state of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Stamp {
    identity: (u64, u64),
    pub(super) length: u64,
    modified: (i64, i64),
    /// Unlike the modification time, no program can set this back.
    changed: (i64, i64),
}

impl Stamp {
    pub(super) fn of(file: &File) -> io::Result<Self> {
        file.metadata().map(Self::from)
    }

    /// Opens `path`, if this is still its stamp.
    pub(super) fn reopen(&self, path: &Path) -> Option<Descriptor> {
        path.metadata().ok().map(Self::from).filter(|now| now == self)?;
        let file = File::options().read(true).custom_flags(libc::O_NONBLOCK).open(path).ok()?;
        Some(Descriptor::new(file, None))
    }

    /// Renaming a file or taking its name away changes its stamp, and not its bytes.
    pub(super) fn has_same_bytes_as(&self, other: &Self) -> bool {
        (self.identity, self.length, self.modified) == (other.identity, other.length, other.modified)
    }

    /// Whether a further write must give another stamp. Within one tick of the file system's
    /// clock it need not.
    pub(super) fn is_settled(&self) -> bool {
        let (seconds, nanoseconds) = self.changed;
        let tick = if nanoseconds == 0 { Duration::from_secs(2) } else { Duration::from_millis(20) };
        let changed = Duration::new(seconds.max(0) as u64, nanoseconds as u32);
        SystemTime::UNIX_EPOCH.elapsed().is_ok_and(|now| now > changed + tick)
    }
}

impl From<Metadata> for Stamp {
    fn from(metadata: Metadata) -> Self {
        Self {
            identity: (metadata.dev(), metadata.ino()),
            length: metadata.len(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        }
    }
}
