//! The locks of SQLite's protocol: <https://sqlite.org/walformat.html#locks>.

use crate::os::Lock;

// In the database file.
pub(super) const PENDING: Lock = Lock::new(0x4000_0000, 1);
pub(super) const RESERVED: Lock = Lock::new(0x4000_0001, 1);
pub(super) const SHARED: Lock = Lock::new(0x4000_0002, 510);

/// In the WAL index: held by every connection that keeps the index current.
pub(super) const ATTACHED: Lock = Lock::new(128, 1);

/// In the WAL index. Slot 0 blocks checkpoints; the others block a restart of the log, and checkpoints past their mark.
pub(super) const fn read_slot(slot: usize) -> Lock {
    Lock::new(123 + slot as i64, 1)
}
