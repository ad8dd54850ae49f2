//! Opens a database and the files beside it, for reading only.

use std::ffi::OsString;
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};

use cap_std::fs::Dir;

use super::SnapshotError;
use super::descriptor::{Descriptor, Parking};
use crate::os::{self, FileExt};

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

    /// Opens the file whose name is the database's plus `suffix`, if there is one.
    pub(super) fn open(&self, suffix: &str) -> Result<Option<Descriptor>, SnapshotError> {
        let path = PathBuf::from(OsString::from_iter([self.path.as_os_str(), suffix.as_ref()]));
        let name = path.file_name().ok_or(SnapshotError::NotAFile)?;
        let keep = |file| Some(Descriptor::new(file, self.parking.clone()));
        if let Some(parked) =
            self.parking.as_ref().and_then(|parking| parking.take(os::id_in(&self.folder, name).ok()?))
        {
            return Ok(keep(parked));
        }
        match os::open_without_waiting(&self.folder, name) {
            Ok(file) if file.metadata()?.is_file() => Ok(keep(file)),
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
