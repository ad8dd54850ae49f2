//! Byte-range locks that native SQLite respects, on Linux and macOS.
//!
//! They are open-file-description locks: each query has its own, they conflict with SQLite's
//! POSIX locks, and they end when the file closes. `flock` is another family, and would not do.
//! Nothing here blocks, because the deadline cannot interrupt a system call.

use std::fs::File;
use std::io;
use std::os::fd::AsRawFd;

use libc::{c_int, c_short};

/// The bytes of a file that stand for one lock.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Lock {
    start: i64,
    length: i64,
}

/// Who else holds a lock.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Holder {
    Nobody,
    Readers,
    Writer,
}

impl Lock {
    /// A length of zero reaches to the end of any file.
    pub(crate) const EVERYTHING: Self = Self { start: 0, length: 0 };

    pub(crate) const fn new(start: i64, length: i64) -> Self {
        Self { start, length }
    }

    /// Takes a read lock, unless a writer holds this one.
    pub(crate) fn try_share(self, file: &File) -> io::Result<bool> {
        match self.control(file, libc::F_OFD_SETLK, libc::F_RDLCK as c_short) {
            Ok(_) => Ok(true),
            Err(error) if matches!(error.raw_os_error(), Some(libc::EAGAIN | libc::EACCES)) => Ok(false),
            Err(error) => Err(error),
        }
    }

    pub(crate) fn release(self, file: &File) -> io::Result<()> {
        self.control(file, libc::F_OFD_SETLK, libc::F_UNLCK as c_short).map(drop)
    }

    pub(crate) fn holder(self, file: &File) -> io::Result<Holder> {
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
