//! One query's temporary files. They have no names, so not even a crash leaves one behind.

use crate::os::FileExt;
use std::collections::HashMap;
use std::fs::File;
use std::io;

use crate::threads::BACKGROUND;

/// Each takes a descriptor. A sort needs two, and a temporary table one.
const MOST_FILES: usize = 64;

#[derive(Debug, thiserror::Error)]
pub(super) enum ScratchError {
    #[error("the query's scratch allowance is spent")]
    Spent,
    #[error("the query needs more than {MOST_FILES} scratch files at once")]
    TooManyFiles,
    #[error("scratch space is unusable: {0}")]
    Io(#[from] io::Error),
}

pub(super) struct Scratch {
    /// Each with its length.
    files: HashMap<u32, (File, u64)>,
    last_id: u32,
    bytes_left: u64,
}

impl Scratch {
    pub(super) fn new(max_bytes: u64) -> Self {
        Self { files: HashMap::new(), last_id: 0, bytes_left: max_bytes }
    }

    pub(super) fn create(&mut self) -> Result<u32, ScratchError> {
        if self.files.len() >= MOST_FILES {
            return Err(ScratchError::TooManyFiles);
        }
        self.last_id = self.last_id.wrapping_add(1);
        self.files.insert(self.last_id, (tempfile::tempfile()?, 0));
        Ok(self.last_id)
    }

    pub(super) fn read(&mut self, id: u32, offset: u64, length: usize) -> Result<Vec<u8>, ScratchError> {
        let (file, end) = self.file(id)?;
        let mut bytes = vec![0; end.saturating_sub(offset).min(length as u64) as usize];
        file.read_exact_at(&mut bytes, offset)?;
        Ok(bytes)
    }

    pub(super) fn write(&mut self, id: u32, offset: u64, bytes: &[u8]) -> Result<(), ScratchError> {
        let length = offset.saturating_add(bytes.len() as u64).max(self.file(id)?.1);
        Ok(self.resize(id, length)?.write_all_at(bytes, offset)?)
    }

    pub(super) fn truncate(&mut self, id: u32, length: u64) -> Result<(), ScratchError> {
        Ok(self.resize(id, length)?.set_len(length)?)
    }

    /// Closing a large file takes the kernel a while, which the deadline must not wait for.
    pub(super) fn remove(&mut self, id: u32) {
        if let Some((file, length)) = self.files.remove(&id) {
            self.bytes_left += length;
            BACKGROUND.discard(file);
        }
    }

    fn resize(&mut self, id: u32, length: u64) -> Result<&File, ScratchError> {
        self.bytes_left = (self.bytes_left + self.file(id)?.1).checked_sub(length).ok_or(ScratchError::Spent)?;
        let (file, end) = self.file(id)?;
        *end = length;
        Ok(file)
    }

    fn file(&mut self, id: u32) -> io::Result<&mut (File, u64)> {
        self.files.get_mut(&id).ok_or_else(|| io::Error::other("the guest used a file of an earlier query"))
    }
}

impl Drop for Scratch {
    fn drop(&mut self) {
        if !self.files.is_empty() {
            BACKGROUND.discard(std::mem::take(&mut self.files));
        }
    }
}
