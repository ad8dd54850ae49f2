//! Byte-range locks that native SQLite respects, on Linux and macOS.
//!
//! They are open-file-description locks: each query has its own, they conflict with SQLite's
//! POSIX locks, and they end when the file closes. `flock` is another family, and would not do.
//! Nothing here blocks, because the deadline cannot interrupt a system call.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use libc::{c_int, c_short};

#[cfg(not(any(target_os = "linux", target_os = "macos")))]
compile_error!("sqlcordon needs open-file-description locks, which it knows on Linux and macOS only");

/// The bytes that stand for one lock: <https://sqlite.org/walformat.html#locks>.
#[derive(Clone, Copy, Debug)]
pub(super) struct Lock {
    start: i64,
    length: i64,
}

/// Who else holds a lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Holder {
    Nobody,
    Readers,
    Writer,
}

impl Lock {
    /// A length of zero reaches to the end of any file.
    pub(super) const EVERYTHING: Self = Self { start: 0, length: 0 };

    // In the database file.
    pub(super) const PENDING: Self = Self { start: 0x4000_0000, length: 1 };
    pub(super) const RESERVED: Self = Self { start: 0x4000_0001, length: 1 };
    pub(super) const SHARED: Self = Self { start: 0x4000_0002, length: 510 };

    /// In the WAL index: held by every connection that keeps the index current.
    pub(super) const ATTACHED: Self = Self { start: 128, length: 1 };

    /// In the WAL index. Slot 0 blocks checkpoints; the others block a restart of the log, and
    /// checkpoints past their mark.
    pub(super) const fn read_slot(slot: usize) -> Self {
        Self { start: 123 + slot as i64, length: 1 }
    }

    /// Takes a read lock, unless a writer holds this one.
    pub(super) fn try_share(self, file: &File) -> io::Result<bool> {
        match self.control(file, libc::F_OFD_SETLK, libc::F_RDLCK as c_short) {
            Ok(_) => Ok(true),
            Err(error) if matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::EACCES)) => Ok(false),
            Err(error) => Err(error),
        }
    }

    pub(super) fn release(self, file: &File) -> io::Result<()> {
        self.control(file, libc::F_OFD_SETLK, libc::F_UNLCK as c_short).map(drop)
    }

    pub(super) fn holder(self, file: &File) -> io::Result<Holder> {
        Ok(match self.control(file, libc::F_OFD_GETLK, libc::F_WRLCK as c_short)? {
            kind if kind == libc::F_UNLCK as c_short => Holder::Nobody,
            kind if kind == libc::F_RDLCK as c_short => Holder::Readers,
            _ => Holder::Writer,
        })
    }

    #[expect(unsafe_code, reason = "neither std nor rustix has open-file-description locks")]
    fn control(self, file: &File, command: c_int, kind: c_short) -> io::Result<c_short> {
        let mut request = libc::flock {
            l_type: kind,
            l_whence: libc::SEEK_SET as c_short,
            l_start: self.start,
            l_len: self.length,
            l_pid: 0,
        };
        // SAFETY: the descriptor is open, and both commands take a pointer to one `flock`.
        match unsafe { libc::fcntl(file.as_raw_fd(), command, &raw mut request) } {
            -1 => Err(io::Error::last_os_error()),
            _ => Ok(request.l_type),
        }
    }
}
