//! A file's bytes as text, read on a core that is shared like a guest's.

use std::cell::RefCell;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read};
use std::rc::Rc;
use std::sync::Arc;

use encoding_rs::{Encoding, UTF_8};
use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;

use super::copy::{CopyWriter, Space};
use super::error::ReadError;
use super::options::Options;
use crate::call::Call;
use crate::os::{FileExt, Stamp};
use crate::sandbox::Job;

/// The stop is checked after this much, which takes well under a millisecond.
const PIECE_BYTES: usize = 32 * 1024;

pub(super) enum Bytes {
    Memory(Vec<u8>),
    File(File),
}

#[derive(Clone, Copy)]
pub(super) struct Input<'a> {
    pub(super) call: &'a Arc<Call>,
    pub(super) bytes: &'a Bytes,
    pub(super) is_gzip: bool,
    pub(super) options: &'a Options,
    pub(super) space: &'a Space,
}

/// UTF-8 without a byte-order mark, unless the file is not valid.
pub(super) struct Text<'a> {
    pub(super) reader: BufReader<Box<dyn Read + 'a>>,
    /// If so, U+FFFD stands for what could not be decoded.
    pub(super) is_transcoded: bool,
    pub(super) had_mark: bool,
    /// The reader takes one for each piece that it reads.
    pub(super) turns: Rc<Turns<'a>>,
}

pub(super) struct Turns<'a> {
    call: &'a Call,
    job: RefCell<Job>,
}

impl Turns<'_> {
    /// Fails if the call has been stopped, and waits if another is due to have the core.
    pub(super) fn take(&self) -> Result<(), ReadError> {
        Ok(self.call.stop.check().and_then(|()| self.job.borrow_mut().take_turn(&self.call.stop))?)
    }
}

impl Bytes {
    pub(super) fn reader_from(&self, offset: u64) -> impl Read {
        Cursor { bytes: self, offset }
    }

    pub(super) fn is_as_of(&self, stamp: &Stamp) -> bool {
        matches!(self, Self::File(file) if Stamp::of(file).is_ok_and(|now| now.has_same_bytes_as(stamp)))
    }
}

impl<'a> Input<'a> {
    pub(super) fn text(&self) -> io::Result<Text<'a>> {
        let bytes = self.bytes.reader_from(0);
        let unpacked: Box<dyn Read> = if self.is_gzip { Box::new(MultiGzDecoder::new(bytes)) } else { Box::new(bytes) };
        let job = self.call.resources.cores.add_job(&self.call.caller.org);
        let turns = Rc::new(Turns { call: self.call, job: job.into() });
        let mut unpacked = BufReader::with_capacity(PIECE_BYTES, Scheduled { inner: unpacked, turns: turns.clone() });
        // DuckDB can read the file in place only if decoding changes nothing.
        let marked = Encoding::for_bom(unpacked.fill_buf()?).map(|(encoding, _)| encoding);
        let named = self.options.encoding.filter(|encoding| *encoding != UTF_8);
        let mut decoding = DecodeReaderBytesBuilder::new();
        let decoded = decoding.encoding(named).bom_override(true).strip_bom(true).utf8_passthru(true).build(unpacked);
        Ok(Text {
            reader: BufReader::with_capacity(PIECE_BYTES, Box::new(decoded)),
            is_transcoded: marked.or(named).is_some_and(|encoding| encoding != UTF_8),
            had_mark: marked.is_some(),
            turns,
        })
    }

    pub(super) fn start_copy(&self) -> CopyWriter {
        CopyWriter::new(self.space, self.call.limits.max_scratch())
    }

    /// As DuckDB's readers name it.
    pub(super) fn compression(&self) -> &'static str {
        if self.is_gzip { "gzip" } else { "uncompressed" }
    }
}

struct Cursor<'a> {
    bytes: &'a Bytes,
    offset: u64,
}

impl Read for Cursor<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = match self.bytes {
            Bytes::Memory(bytes) => bytes.get(self.offset as usize..).unwrap_or_default().read(buffer)?,
            Bytes::File(file) => file.read_at(buffer, self.offset)?,
        };
        self.offset += count as u64;
        Ok(count)
    }
}

struct Scheduled<'a, R> {
    inner: R,
    turns: Rc<Turns<'a>>,
}

impl<R: Read> Read for Scheduled<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.turns.take()?;
        self.inner.read(buffer)
    }
}

/// Runs `read` on a stand-in for a file.
#[cfg(test)]
pub(super) fn with_input<T>(bytes: &[u8], options: &str, read: impl FnOnce(&Input<'_>) -> T) -> T {
    let call = Arc::new(Call::for_tests("org", std::time::Duration::from_secs(600)));
    let pairs: Vec<_> = url::form_urlencoded::parse(options.as_bytes()).into_owned().collect();
    let (bytes, options) = (Bytes::Memory(bytes.to_vec()), Options::parse(&pairs).unwrap());
    read(&Input { call: &call, bytes: &bytes, is_gzip: false, options: &options, space: &Space::default() })
}
