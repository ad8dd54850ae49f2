//! A JSON Lines file for the rows that the store does not take.

use std::io::{self, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use super::AuditRecord;
use crate::os;

pub(super) struct Fallback {
    paths: Vec<PathBuf>,
    has_warned: AtomicBool,
    has_lost: AtomicBool,
}

impl Fallback {
    pub(super) fn new(paths: Vec<PathBuf>) -> Self {
        Self { paths, has_warned: AtomicBool::new(false), has_lost: AtomicBool::new(false) }
    }

    /// Warns once for each outage, however many rows it affects.
    pub(super) fn write(&self, records: &[AuditRecord], cause: &str) {
        let lines: String =
            records.iter().filter_map(|record| serde_json::to_string(record).ok()).map(|line| line + "\n").collect();
        match self.paths.iter().find(|path| append(path, &lines).is_ok()) {
            Some(path) if !self.has_warned.swap(true, Ordering::Relaxed) => {
                tracing::warn!(cause, file = ?path, "the audit store takes no rows; writing them to a file instead");
            }
            None if !self.has_lost.swap(true, Ordering::Relaxed) => {
                tracing::error!(cause, "neither the audit store nor its fallback file takes rows; they are being lost");
            }
            _ => {}
        }
    }

    pub(super) fn end_outage(&self) {
        if self.has_warned.swap(false, Ordering::Relaxed) | self.has_lost.swap(false, Ordering::Relaxed) {
            tracing::info!("the audit store takes rows again");
        }
    }
}

/// One appending write, so that lines of several processes do not interleave.
fn append(path: &Path, lines: &str) -> io::Result<()> {
    os::create_private_parent(path)?;
    os::private_file().append(true).create(true).open(path)?.write_all(lines.as_bytes())
}
