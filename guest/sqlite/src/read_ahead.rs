//! Turns a scan's page reads into a few large host calls, and leaves look-ups small.

use std::cell::RefCell;

use crate::host::database;

/// A join walks several tables and indexes at once, each at its own place in the file.
const STREAMS: usize = 8;
const MAX_READ_BYTES: usize = 64 * 1024;

#[derive(Default)]
struct Window {
    start: u64,
    bytes: Vec<u8>,
}

impl Window {
    fn end(&self) -> u64 {
        self.start + self.bytes.len() as u64
    }
}

/// The latest reads, the most recently used first.
#[derive(Default)]
struct ReadAhead([Window; STREAMS]);

thread_local! {
    static WINDOWS: RefCell<ReadAhead> = RefCell::default();
}

/// Fills `buffer`, and says how much of it the snapshot covered.
pub fn read(buffer: &mut [u8], offset: u64) -> usize {
    WINDOWS.with_borrow_mut(|windows| windows.read(buffer, offset))
}

/// Drops what was read from an earlier snapshot.
pub fn forget() {
    WINDOWS.take();
}

impl ReadAhead {
    fn read(&mut self, buffer: &mut [u8], offset: u64) -> usize {
        let length = buffer.len();
        let holds = |window: &Window| window.start <= offset && offset + length as u64 <= window.end();
        let index = self.0.iter().position(holds).unwrap_or_else(|| self.fetch(offset, length));
        self.0[..=index].rotate_right(1);

        let available = &self.0[0].bytes[(offset - self.0[0].start) as usize..];
        let count = length.min(available.len());
        buffer[..count].copy_from_slice(&available[..count]);
        count
    }

    /// A read that continues a window doubles it. Any other replaces the least recently used.
    fn fetch(&mut self, offset: u64, length: usize) -> usize {
        // A scan steps over a page now and then: an interior node, or one that is cached.
        let continues = |window: &Window| (window.end()..=window.end() + 2 * length as u64).contains(&offset);
        let (index, wanted) = match self.0.iter().position(continues) {
            Some(index) => (index, (2 * self.0[index].bytes.len()).min(MAX_READ_BYTES).max(length)),
            None => (STREAMS - 1, length),
        };
        self.0[index] = Window { start: offset, bytes: database::read(offset, wanted as u32) };
        index
    }
}
