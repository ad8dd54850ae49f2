//! Reads a write-ahead log: <https://sqlite.org/fileformat.html#the_write_ahead_log>.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek};

use super::SnapshotError;
use super::files::word;
use crate::limits::Stop;

const HEADER_BYTES: usize = 32;
const FRAME_HEADER_BYTES: usize = 24;
/// The lowest bit says that checksums read big-endian words.
const MAGIC: u32 = 0x377f_0682;
pub(super) const FORMAT_VERSION: u32 = 3_007_000;
/// A 16 GiB log at the usual page size. The map of that many frames takes about 70 MB.
const MOST_FRAMES: u32 = 4 * 1024 * 1024;

/// The committed part of a log.
#[derive(Debug)]
pub(super) struct Frames {
    pub(super) page_size: u64,
    /// The length of the database after the last commit.
    pub(super) page_count: u32,
    /// For each page, the newest frame that holds it. Both count from 1.
    pub(super) newest: HashMap<u32, u32>,
}

impl Frames {
    /// Where the page's content starts in the log, if it is there.
    pub(super) fn locate(&self, page: u64) -> Option<u64> {
        let earlier_frames = u64::from(*self.newest.get(&page.try_into().ok()?)? - 1);
        Some((HEADER_BYTES + FRAME_HEADER_BYTES) as u64 + earlier_frames * (FRAME_HEADER_BYTES as u64 + self.page_size))
    }
}

pub(super) fn is_page_size(bytes: u32) -> bool {
    bytes.is_power_of_two() && (512..=65_536).contains(&bytes)
}

pub(super) fn check_frame_count(frames: u32) -> Result<(), SnapshotError> {
    if frames <= MOST_FRAMES { Ok(()) } else { Err(SnapshotError::BadLog("it is too long, and needs a checkpoint")) }
}

/// SQLite's running checksum, over a multiple of eight bytes.
pub(super) fn checksum([mut first, mut second]: [u32; 2], bytes: &[u8], big_endian: bool) -> [u32; 2] {
    let decode = |word| if big_endian { u32::from_be_bytes(word) } else { u32::from_le_bytes(word) };
    for pair in bytes.as_chunks::<8>().0 {
        first = first.wrapping_add(decode(word(pair, 0))).wrapping_add(second);
        second = second.wrapping_add(decode(word(pair, 4))).wrapping_add(first);
    }
    [first, second]
}

/// Finds the last commit as recovery would. A log without one, or with a bad header, is an empty log.
pub(super) fn scan(mut log: &File, stop: &Stop) -> Result<Option<Frames>, SnapshotError> {
    log.rewind()?;
    let mut log = BufReader::with_capacity(256 * 1024, log);
    let number = |bytes: &[u8], offset| u32::from_be_bytes(word(bytes, offset));

    let mut header = [0; HEADER_BYTES];
    if !fill(&mut log, &mut header)? {
        return Ok(None);
    }
    let (magic, page_size) = (number(&header, 0), number(&header, 8));
    let big_endian = magic & 1 == 1;
    let mut sum = checksum([0, 0], &header[..24], big_endian);
    if magic & !1 != MAGIC || !is_page_size(page_size) || sum != [number(&header, 24), number(&header, 28)] {
        return Ok(None);
    }
    if number(&header, 4) != FORMAT_VERSION {
        return Err(SnapshotError::BadLog("its format is unknown"));
    }

    let mut frames = Frames { page_size: page_size.into(), page_count: 0, newest: HashMap::new() };
    let mut uncommitted = Vec::new();
    let mut frame = vec![0; FRAME_HEADER_BYTES + page_size as usize];
    let mut count = 0;
    while fill(&mut log, &mut frame)? {
        stop.check()?;
        sum = checksum(checksum(sum, &frame[..8], big_endian), &frame[FRAME_HEADER_BYTES..], big_endian);
        let (page, page_count_at_commit) = (number(&frame, 0), number(&frame, 4));
        let same_salts = frame[8..16] == header[16..24];
        if page == 0 || !same_salts || sum != [number(&frame, 16), number(&frame, 20)] {
            break;
        }
        count += 1;
        check_frame_count(count)?;
        uncommitted.push((page, count));
        if page_count_at_commit != 0 {
            frames.page_count = page_count_at_commit;
            frames.newest.extend(uncommitted.drain(..));
        }
    }
    Ok((frames.page_count != 0).then_some(frames))
}

/// False at the end of the log.
fn fill(log: &mut impl Read, buffer: &mut [u8]) -> io::Result<bool> {
    match log.read_exact(buffer) {
        Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => Ok(false),
        other => other.map(|()| true),
    }
}

/// The checksums are mended, or next to no damage would get past them.
#[test]
fn fuzz_logs() {
    use crate::os::FileExt;

    let words = |words: &[u32]| words.iter().flat_map(|word| word.to_be_bytes()).collect::<Vec<u8>>();
    let frame = |page, page_count| [words(&[page, page_count, 7, 8, 0, 0]), vec![0; 512]].concat();
    let sample = [words(&[MAGIC, FORMAT_VERSION, 512, 0, 7, 8, 0, 0]), frame(2, 0), frame(1, 2), frame(2, 3)].concat();
    let (file, stop, mut commits) =
        (tempfile::tempfile().unwrap(), Stop::after(std::time::Duration::from_secs(86_400)), 0);
    crate::fuzzing::feed(&[sample], |bytes| {
        let mut log = bytes.to_vec();
        if let Some((header, frames)) = log.split_at_mut_checked(HEADER_BYTES) {
            let (big_endian, page_size) = (header[3] & 1 == 1, u32::from_be_bytes(word(header, 8)) as usize);
            let mut sum = checksum([0, 0], &header[..24], big_endian);
            header[24..].copy_from_slice(&words(&sum));
            for frame in frames.chunks_exact_mut(FRAME_HEADER_BYTES + page_size) {
                sum = checksum(checksum(sum, &frame[..8], big_endian), &frame[FRAME_HEADER_BYTES..], big_endian);
                frame[16..24].copy_from_slice(&words(&sum));
            }
        }
        file.write_all_at(&log, 0).and_then(|()| file.set_len(log.len() as u64)).unwrap();
        if let Ok(Some(frames)) = scan(&file, &stop) {
            let lies_in_log =
                |page: &u32| frames.locate((*page).into()).unwrap() + frames.page_size <= log.len() as u64;
            assert!(frames.newest.keys().all(lies_in_log));
            commits += 1;
        }
    });
    assert!(commits > 100);
}
