//! Joins the readers of a WAL database through its `-shm` file, without writing to it.
//!
//! This follows `walTryBeginRead` in SQLite's `wal.c`; the layout is at
//! <https://sqlite.org/walformat.html#the_wal_index_file_format>.

use crate::os::FileExt;
use std::collections::HashMap;
use std::fs::File;

use super::SnapshotError::{self, Busy};
use super::files::{read_start, word};
use super::lock;
use super::wal::{self, Frames};
use crate::limits::Stop;
use crate::os::Holder;

const HEADER_BYTES: usize = 48;
/// Two copies of the header, then the checkpoint's state.
const PREAMBLE_BYTES: usize = 136;
const READ_SLOTS: std::ops::RangeInclusive<usize> = 1..=4;
const REGION_BYTES: u64 = 32 * 1024;
/// Each region starts with this many page numbers. The preamble displaces the first few.
const ENTRIES_IN_REGION: u32 = 4096;
const DISPLACED_ENTRIES: u32 = PREAMBLE_BYTES as u32 / 4;

/// One committed state of the log.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Commit([u8; HEADER_BYTES]);

/// What the locks that were taken protect.
pub(super) enum Reading {
    /// The database file holds every commit, and no checkpoint can change it.
    Checkpointed(Commit),
    /// The log cannot restart. Frames after `backfilled` have to be read from it.
    Indexed { commit: Commit, backfilled: u32 },
    /// The index is not to be trusted, so the log has to be scanned. Neither file can be overwritten.
    Unindexed,
}

/// The locks last as long as `index` is open. With `distrust`, its content is not looked at.
pub(super) fn begin_reading(index: &File, distrust: bool) -> Result<Reading, SnapshotError> {
    match lock::ATTACHED.holder(index)? {
        Holder::Writer => Err(Busy),
        Holder::Readers if !distrust => begin_indexed(index),
        // Taking ATTACHED here would vouch for an index that the next writer has to rebuild.
        Holder::Readers | Holder::Nobody => begin_unindexed(index),
    }
}

fn begin_indexed(index: &File) -> Result<Reading, SnapshotError> {
    if !lock::ATTACHED.try_share(index)? {
        return Err(Busy);
    }
    let before = Preamble::read(index)?;
    let commit = before.commit()?;
    if before.backfilled() == commit.last_frame() && lock::read_slot(0).try_share(index)? {
        return if Preamble::read(index)?.commit()? == commit { Ok(Reading::Checkpointed(commit)) } else { Err(Busy) };
    }
    // Any mark up to the last frame keeps checkpoints from passing our snapshot.
    let usable = READ_SLOTS.filter(|slot| before.mark(*slot) <= commit.last_frame());
    let Some(slot) = usable.max_by_key(|slot| before.mark(*slot)) else { return begin_unindexed(index) };
    if !lock::read_slot(slot).try_share(index)? {
        return Err(Busy);
    }
    // In this order: an unchanged header then shows that the count belongs to our commit.
    let backfilled = Preamble::read(index)?.backfilled();
    let after = Preamble::read(index)?;
    let unchanged = after.commit()? == commit && after.mark(slot) == before.mark(slot);
    if unchanged { Ok(Reading::Indexed { commit, backfilled }) } else { Err(Busy) }
}

fn begin_unindexed(index: &File) -> Result<Reading, SnapshotError> {
    if lock::read_slot(0).try_share(index)? {
        for slot in READ_SLOTS.rev() {
            if lock::read_slot(slot).try_share(index)? {
                return Ok(Reading::Unindexed);
            }
        }
    }
    Err(Busy)
}

/// Maps the frames after `backfilled`, up to `commit`.
pub(super) fn frames(index: &File, commit: Commit, backfilled: u32, stop: &Stop) -> Result<Frames, SnapshotError> {
    let (last, page_size) = (commit.last_frame(), commit.page_size());
    wal::check_frame_count(last)?;
    if !wal::is_page_size(page_size) {
        return Err(SnapshotError::BadLog("its index gives an impossible page size"));
    }
    let mut newest = HashMap::new();
    let mut done = backfilled;
    while done < last {
        stop.check()?;
        let (region, entry) =
            ((done + DISPLACED_ENTRIES) / ENTRIES_IN_REGION, (done + DISPLACED_ENTRIES) % ENTRIES_IN_REGION);
        let count = (ENTRIES_IN_REGION - entry).min(last - done);
        let mut pages = vec![0; 4 * count as usize];
        index.read_exact_at(&mut pages, u64::from(region) * REGION_BYTES + 4 * u64::from(entry)).map_err(|_| Busy)?;
        newest.extend(pages.as_chunks().0.iter().map(|page| u32::from_ne_bytes(*page)).zip(done + 1..));
        done += count;
    }
    Ok(Frames { page_size: page_size.into(), page_count: number(&commit.0, 20), newest })
}

impl Commit {
    fn last_frame(&self) -> u32 {
        number(&self.0, 16)
    }

    fn page_size(&self) -> u32 {
        match u16::from_ne_bytes([self.0[14], self.0[15]]) {
            1 => 65_536,
            size => size.into(),
        }
    }
}

struct Preamble([u8; PREAMBLE_BYTES]);

impl Preamble {
    /// Reads twice, because a read is not atomic against a writer's stores to its mapping.
    fn read(index: &File) -> Result<Self, SnapshotError> {
        match (read_start(index)?, read_start(index)?) {
            (Some(first), Some(second)) if first == second => Ok(Self(first)),
            _ => Err(Busy),
        }
    }

    fn commit(&self) -> Result<Commit, SnapshotError> {
        let [header, copy, ..] = self.0.as_chunks::<HEADER_BYTES>().0 else { return Err(Busy) };
        let sum = wal::checksum([0, 0], &header[..40], cfg!(target_endian = "big"));
        let initialised = header[12] != 0;
        if header != copy || !initialised || sum != [number(header, 40), number(header, 44)] {
            return Err(Busy);
        }
        match number(header, 0) {
            wal::FORMAT_VERSION => Ok(Commit(*header)),
            _ => Err(SnapshotError::BadLog("the format of its index is unknown")),
        }
    }

    fn backfilled(&self) -> u32 {
        number(&self.0, 96)
    }

    fn mark(&self, slot: usize) -> u32 {
        number(&self.0, 100 + 4 * slot)
    }
}

fn number(bytes: &[u8], offset: usize) -> u32 {
    u32::from_ne_bytes(word(bytes, offset))
}

/// The header's checksum and its copy are mended, or next to no damage would get past them.
#[test]
fn fuzz_indexes() {
    let mut sample = [0; 48];
    sample[..6].copy_from_slice(&[wal::FORMAT_VERSION, 0, 1, u32::from_ne_bytes([1, 0, 1, 0]), 9, 4]);
    let (file, stop, mut maps) =
        (tempfile::tempfile().unwrap(), Stop::after(std::time::Duration::from_secs(86_400)), 0);
    crate::fuzzing::feed(&[sample.map(u32::to_ne_bytes).concat()], |bytes| {
        let mut index = bytes.to_vec();
        if index.len() >= 2 * HEADER_BYTES {
            let sum = wal::checksum([0, 0], &index[..40], cfg!(target_endian = "big"));
            index[40..HEADER_BYTES].copy_from_slice(&sum.map(u32::to_ne_bytes).concat());
            index.copy_within(..HEADER_BYTES, HEADER_BYTES);
        }
        file.write_all_at(&index, 0).and_then(|()| file.set_len(index.len() as u64)).unwrap();
        if let Ok(Reading::Indexed { commit, backfilled }) = begin_indexed(&file)
            && let Ok(frames) = frames(&file, commit, backfilled, &stop)
        {
            assert!(frames.newest.len() <= index.len() / 4);
            assert!(frames.newest.keys().all(|page| frames.locate((*page).into()).is_some()));
            maps += 1;
        }
    });
    assert!(maps > 100);
}
