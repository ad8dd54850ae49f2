//! SQLite's file system: the snapshot, and scratch files. No name leads anywhere else.

use rsqlite_vfs::{
    AccessMode, FileKind, LockLevel, OpenAccess, OpenOptions, OpenRequest, OpenedFile, SQLiteIoMethods, SQLiteVfs,
    SyncOptions, VfsError, VfsErrorCode, VfsFile, VfsResult, VfsStore,
};

use crate::host::{database, scratch};
use crate::read_ahead;
use crate::system::System;

pub fn install() {
    // SAFETY: the guest has one thread, and the traits' own callbacks agree with each other.
    let registration = unsafe { rsqlite_vfs::register_vfs::<Storage, Storage>("host", (), true) };
    registration.expect("the name is not taken").into_raw();
}

struct Storage;

enum File {
    Snapshot,
    Scratch { file: scratch::File, length: u64 },
}

impl SQLiteIoMethods for Storage {
    type Store = Self;
}

impl SQLiteVfs<Self> for Storage {
    type Os = System;

    fn os((): &()) -> &System {
        &System
    }
}

impl VfsStore for Storage {
    type File = File;
    type AppData = ();

    fn open_file((): &(), request: OpenRequest<'_>) -> VfsResult<OpenedFile<File>> {
        match (request.options.kind(), request.filename) {
            (Some(FileKind::MainDb), _) => Ok(OpenedFile { file: File::Snapshot, access: OpenAccess::ReadOnly }),
            (_, None) => {
                let file = File::Scratch { file: scratch::File::new(), length: 0 };
                Ok(OpenedFile { file, access: OpenAccess::ReadWrite })
            }
            (_, Some(_)) => Err(read_only()),
        }
    }

    fn close_file((): &(), _name: Option<&str>, _file: File, _options: OpenOptions) -> VfsResult<()> {
        Ok(())
    }

    fn access((): &(), _name: &str, _mode: AccessMode) -> VfsResult<bool> {
        Ok(false)
    }

    fn full_pathname((): &(), name: &str) -> VfsResult<String> {
        Ok(name.to_owned())
    }

    fn delete_file((): &(), _name: &str, _sync_dir: bool) -> VfsResult<()> {
        Err(read_only())
    }
}

impl VfsFile for File {
    fn read(&mut self, buffer: &mut [u8], offset: u64) -> VfsResult<usize> {
        Ok(match self {
            Self::Snapshot => read_ahead::read(buffer, offset),
            Self::Scratch { file, .. } => {
                let bytes = file.read(offset, buffer.len() as u32);
                buffer[..bytes.len()].copy_from_slice(&bytes);
                bytes.len()
            }
        })
    }

    fn write(&mut self, bytes: &[u8], offset: u64) -> VfsResult<()> {
        let Self::Scratch { file, length } = self else { return Err(read_only()) };
        file.write(offset, bytes);
        *length = (offset + bytes.len() as u64).max(*length);
        Ok(())
    }

    fn truncate(&mut self, size: u64) -> VfsResult<()> {
        let Self::Scratch { file, length } = self else { return Err(read_only()) };
        file.truncate(size);
        *length = size;
        Ok(())
    }

    fn size(&self) -> VfsResult<u64> {
        Ok(match self {
            Self::Snapshot => database::size(),
            Self::Scratch { length, .. } => *length,
        })
    }

    fn sync(&mut self, _options: SyncOptions) -> VfsResult<()> {
        Ok(())
    }

    // The host holds the real locks, for as long as the snapshot lives.
    fn lock(&mut self, _level: LockLevel) -> VfsResult<()> {
        Ok(())
    }

    fn unlock(&mut self, _level: LockLevel) -> VfsResult<()> {
        Ok(())
    }

    fn check_reserved_lock(&self) -> VfsResult<bool> {
        Ok(false)
    }
}

fn read_only() -> VfsError {
    VfsError::new(VfsErrorCode::ReadOnly, "the database is read-only".into())
}
