//! Descriptors that are safe to let go of.
//!
//! Closing any descriptor of a file drops every POSIX lock that the process holds on it. The audit
//! store is native SQLite in this process, and can also be queried as a datasource. So descriptors
//! of its files are unlocked and parked for the next query, and never closed.

use std::collections::BTreeMap;
use std::fs::File;
use std::ops::Deref;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use parking_lot::{Mutex, RwLock};

use crate::os::{self, FileId, Lock};

static SHARED: RwLock<BTreeMap<PathBuf, Parking>> = RwLock::new(BTreeMap::new());

/// Declares that native SQLite in this process uses the database at this canonical path.
pub(crate) fn share_with_native_sqlite(path: &Path) {
    SHARED.write().entry(path.to_owned()).or_default();
}

#[derive(Clone, Default)]
pub(super) struct Parking(Arc<Mutex<Vec<File>>>);

impl Parking {
    pub(super) fn of(path: &Path) -> Option<Self> {
        SHARED.read().get(path).cloned()
    }

    pub(super) fn take(&self, id: FileId) -> Option<File> {
        let mut files = self.0.lock();
        files.retain(|file| file.metadata().is_ok_and(|metadata| !os::is_deleted(&metadata)));
        let index = files.iter().position(|file| file.metadata().is_ok_and(|metadata| os::id_of(&metadata) == id))?;
        Some(files.swap_remove(index))
    }
}

/// An open file. Dropping it releases its locks.
pub(super) struct Descriptor {
    file: Option<File>,
    parking: Option<Parking>,
}

impl Descriptor {
    pub(super) fn new(file: File, parking: Option<Parking>) -> Self {
        Self { file: Some(file), parking }
    }
}

impl Deref for Descriptor {
    type Target = File;

    fn deref(&self) -> &File {
        self.file.as_ref().expect("only `drop` takes the file")
    }
}

impl Drop for Descriptor {
    fn drop(&mut self) {
        if let Some((file, parking)) = self.file.take().zip(self.parking.as_ref())
            && Lock::EVERYTHING.release(&file).is_ok()
        {
            parking.0.lock().push(file);
        }
    }
}
