//! Private files, and what the file system knows about a file.

use std::ffi::OsStr;
use std::fs::{DirBuilder, File, Metadata, OpenOptions};
use std::io;
use std::os::fd::AsRawFd;
/// Reads and writes at an offset.
pub(crate) use std::os::unix::fs::FileExt;
use std::os::unix::fs::{DirBuilderExt, MetadataExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use cap_std::fs::Dir;

/// Puts the home folder for a leading `~`, as a shell would. An MCP client starts a server without one.
pub(crate) fn expand_home(path: &Path) -> PathBuf {
    path.strip_prefix("~")
        .ok()
        .zip(std::env::home_dir())
        .map_or_else(|| path.to_owned(), |(rest, home)| home.join(rest))
}

/// Creates the folders above `file`, so that only this user can enter the new ones.
pub(crate) fn create_private_parent(file: &Path) -> io::Result<()> {
    file.parent().map_or(Ok(()), |folder| DirBuilder::new().recursive(true).mode(0o700).create(folder))
}

/// Only this user can read a file that these options create.
pub(crate) fn private_file() -> OpenOptions {
    File::options().mode(0o600).clone()
}

/// Whether this user owns the file, and nobody else may use it.
pub(crate) fn is_private(file: &Metadata) -> bool {
    file.uid() == rustix::process::geteuid().as_raw() && file.mode() & 0o077 == 0
}

/// Whether `file` has the owner of `other`, and only those may write it who may write that.
pub(crate) fn is_as_safe_as(file: &Metadata, other: &Metadata) -> bool {
    (file.uid(), file.gid()) == (other.uid(), other.gid()) && file.mode() & !other.mode() & 0o022 == 0
}

/// A path that leads to this very file while it is open, whatever happens to its name.
pub(crate) fn path_to_open_file(file: &File) -> PathBuf {
    format!("/dev/fd/{}", file.as_raw_fd()).into()
}

/// For reading. A plain `open` of a named pipe would wait for its writer.
pub(crate) fn open_without_waiting(folder: &Dir, name: &OsStr) -> io::Result<File> {
    use cap_std::fs::{OpenOptions, OpenOptionsExt};

    Ok(folder.open_with(name, OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK))?.into_std())
}

/// Whether the file has no name left.
pub(crate) fn is_deleted(file: &Metadata) -> bool {
    file.nlink() == 0
}

/// Tells a file from all others, whatever its name.
pub(crate) type FileId = (u64, u64);

pub(crate) fn id_of(file: &Metadata) -> FileId {
    (file.dev(), file.ino())
}

pub(crate) fn id_in(folder: &Dir, name: &OsStr) -> io::Result<FileId> {
    use cap_std::fs::MetadataExt;

    folder.metadata(name).map(|file| (file.dev(), file.ino()))
}

/// What the file system knows about one state of a file.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Stamp {
    id: FileId,
    pub(crate) length: u64,
    modified: (i64, i64),
    /// Unlike the modification time, no program can set this back.
    changed: (i64, i64),
}

impl Stamp {
    pub(crate) fn of(file: &File) -> io::Result<Self> {
        file.metadata().map(Self::from)
    }

    /// Renaming a file or taking its name away changes its stamp, and not its bytes.
    pub(crate) fn has_same_bytes_as(&self, other: &Self) -> bool {
        (self.id, self.length, self.modified) == (other.id, other.length, other.modified)
    }

    /// Whether a further write must give another stamp. Within one tick of the file system's
    /// clock it need not.
    pub(crate) fn is_settled(&self) -> bool {
        let (seconds, nanoseconds) = self.changed;
        let tick = if nanoseconds == 0 { Duration::from_secs(2) } else { Duration::from_millis(20) };
        let changed = Duration::new(seconds.max(0) as u64, nanoseconds as u32);
        SystemTime::UNIX_EPOCH.elapsed().is_ok_and(|now| now > changed + tick)
    }
}

impl From<Metadata> for Stamp {
    fn from(metadata: Metadata) -> Self {
        Self {
            id: id_of(&metadata),
            length: metadata.len(),
            modified: (metadata.mtime(), metadata.mtime_nsec()),
            changed: (metadata.ctime(), metadata.ctime_nsec()),
        }
    }
}

/// The id of a file's owner, and its permissions.
pub(crate) fn owner_and_mode(path: &Path) -> io::Result<(u32, u32)> {
    path.metadata().map(|metadata| (metadata.uid(), metadata.mode()))
}
