//! Clean copies of files. They have no names, so not even a crash leaves one behind.

use std::fs::File;
use std::io::{self, BufReader, BufWriter, Read, Write};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use tempfile::{SpooledData, SpooledTempFile};

use super::error::ReadError;
use super::input::Bytes;
use crate::limits::{Key, Stop};

/// A smaller copy stays in memory, and takes no descriptor.
const MOST_BYTES_IN_MEMORY: usize = 32 * 1024;
const PIECE_BYTES: u64 = 256 * 1024;

static LAST_ID: AtomicU64 = AtomicU64::new(0);

/// The bytes that all copies of a datasource's files take.
#[derive(Clone, Default)]
pub(super) struct Space(Arc<AtomicU64>);

/// One copy's part of that.
struct Share {
    space: Space,
    bytes: u64,
}

pub(in crate::engine::duckdb) struct CleanCopy {
    /// No other copy has it.
    pub(in crate::engine::duckdb) id: u64,
    pub(super) bytes: Bytes,
    share: Share,
}

pub(super) struct CopyWriter(BufWriter<Counted>);

struct Counted {
    file: SpooledTempFile,
    share: Share,
    max_scratch: u64,
}

impl Space {
    pub(super) fn left_of(&self, max_scratch: u64) -> u64 {
        max_scratch.saturating_sub(self.0.load(Relaxed))
    }
}

impl Drop for Share {
    fn drop(&mut self) {
        self.space.0.fetch_sub(self.bytes, Relaxed);
    }
}

impl CleanCopy {
    pub(in crate::engine::duckdb) fn length(&self) -> u64 {
        self.share.bytes
    }

    pub(in crate::engine::duckdb) fn read_exact_at(&self, buffer: &mut [u8], offset: u64) -> io::Result<()> {
        self.bytes.reader_from(offset).read_exact(buffer)
    }

    /// It ends early if `stop` fires.
    pub(in crate::engine::duckdb) fn write_to(&self, file: &mut File, stop: &Stop) -> io::Result<()> {
        let mut reader = BufReader::with_capacity(PIECE_BYTES as usize, self.bytes.reader_from(0));
        while stop.check().is_ok() && io::copy(&mut reader.by_ref().take(PIECE_BYTES), file)? > 0 {}
        Ok(())
    }
}

impl CopyWriter {
    pub(super) fn new(space: &Space, max_scratch: u64) -> Self {
        let (file, share) = (SpooledTempFile::new(MOST_BYTES_IN_MEMORY), Share { space: space.clone(), bytes: 0 });
        Self(BufWriter::new(Counted { file, share, max_scratch }))
    }

    pub(super) fn push(&mut self, text: impl AsRef<[u8]>) -> Result<(), ReadError> {
        Ok(self.0.write_all(text.as_ref())?)
    }

    pub(super) fn finish(self) -> Result<CleanCopy, ReadError> {
        let Counted { file, share, .. } = self.0.into_inner().map_err(|error| error.into_error())?;
        let bytes = match file.into_inner() {
            SpooledData::InMemory(cursor) => Bytes::Memory(cursor.into_inner()),
            SpooledData::OnDisk(file) => Bytes::File(file),
        };
        Ok(CleanCopy { id: LAST_ID.fetch_add(1, Relaxed), bytes, share })
    }
}

impl Write for Counted {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        let length = bytes.len() as u64;
        self.share.bytes += length;
        if self.share.space.0.fetch_add(length, Relaxed) + length > self.max_scratch {
            return Err(ReadError::TooLarge(Key::MaxScratch).into());
        }
        self.file.write_all(bytes).map(|()| bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
