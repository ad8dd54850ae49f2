//! A JSON Lines file for the rows that the store does not take, from which they go back when it does.
//!
//! Several processes can share the file, so each change holds its lock. So can several stores, so a line names its own.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering::Relaxed;
use std::sync::atomic::{AtomicBool, AtomicU64};

use serde::{Deserialize, Serialize};

use super::{AuditRecord, Store};
use crate::callback::BoxError;
use crate::os;

/// Short enough for one transaction, in which the host's new rows must wait.
const BYTES_IN_A_BATCH: usize = 1024 * 1024;

#[derive(Default)]
pub(super) struct Fallback {
    paths: Vec<PathBuf>,
    /// None for an embedder's sink.
    store: Option<String>,
    has_warned: AtomicBool,
    has_lost: AtomicBool,
    is_restored: AtomicBool,
    written_rows: AtomicU64,
    restored_rows: AtomicU64,
    lost_rows: AtomicU64,
}

#[derive(Serialize, Deserialize)]
struct Line<Record> {
    #[serde(flatten)]
    record: Record,
    #[serde(skip_serializing_if = "Option::is_none")]
    store: Option<String>,
}

impl Fallback {
    pub(super) fn new(paths: Vec<PathBuf>, store: Option<String>) -> Self {
        Self { paths, store, ..Self::default() }
    }

    /// The rows that were written here, that were restored, and that were lost.
    pub(super) fn counts(&self) -> [u64; 3] {
        [&self.written_rows, &self.restored_rows, &self.lost_rows].map(|count| count.load(Relaxed))
    }

    /// Warns once for each outage, however many rows it affects.
    pub(super) fn write(&self, records: &[AuditRecord], cause: &str) {
        let lines =
            records.iter().filter_map(|record| serde_json::to_string(&Line { record, store: self.store.clone() }).ok());
        let lines: String = lines.map(|line| line + "\n").collect();
        let path = self.paths.iter().find(|path| append(path, &lines).is_ok());
        if path.is_some() { &self.written_rows } else { &self.lost_rows }.fetch_add(records.len() as u64, Relaxed);
        self.is_restored.store(false, Relaxed);
        match path {
            Some(path) if !self.has_warned.swap(true, Relaxed) => {
                tracing::warn!(cause, file = ?path, "the audit store takes no rows; writing them to a file instead");
            }
            None if !self.has_lost.swap(true, Relaxed) => {
                tracing::error!(cause, "neither the audit store nor its fallback file takes rows; they are being lost");
            }
            _ => {}
        }
    }

    pub(super) fn end_outage(&self) {
        if self.has_warned.swap(false, Relaxed) | self.has_lost.swap(false, Relaxed) {
            tracing::info!("the audit store takes rows again");
        }
    }

    /// True once at the start, and once after each write, if a file has rows.
    pub(super) fn needs_restoring(&self) -> bool {
        !self.is_restored.swap(true, Relaxed) && self.files_with_rows().next().is_some()
    }

    pub(super) fn restore(&self, store: &dyn Store) {
        for path in self.files_with_rows() {
            match self.restore_from(path, store) {
                Ok(0) => {}
                Ok(rows) => {
                    self.restored_rows.fetch_add(rows, Relaxed);
                    tracing::info!(rows, file = ?path, "moved rows from the fallback file into the audit store");
                }
                Err(cause) => {
                    tracing::warn!(cause, file = ?path, "cannot move rows into the audit store; they stay in the file")
                }
            }
        }
    }

    fn files_with_rows(&self) -> impl Iterator<Item = &PathBuf> {
        self.paths.iter().filter(|path| path.metadata().is_ok_and(|file| file.is_file() && file.len() > 0))
    }

    /// No line is removed until all are stored, and storing a row twice does no harm.
    fn restore_from(&self, path: &Path, store: &dyn Store) -> Result<u64, BoxError> {
        let mut file = File::options().read(true).write(true).open(path)?;
        file.lock()?;
        let (mut batch, mut bytes, mut rows) = (Vec::new(), 0, 0);
        for line in BufReader::new(&file).split(b'\n') {
            let line = line?;
            let Some(record) = self.own_record(&line) else { continue };
            batch.push(record);
            (bytes, rows) = (bytes + line.len(), rows + 1);
            if bytes >= BYTES_IN_A_BATCH {
                store.restore(std::mem::take(&mut batch))?;
                bytes = 0;
            }
        }
        if rows > 0 {
            store.restore(batch)?;
            file.rewind()?;
            self.keep_only_other_lines(&file, path)?;
        }
        Ok(rows)
    }

    /// In place, since another process may have the file open and wait for its lock.
    fn keep_only_other_lines(&self, file: &File, path: &Path) -> io::Result<()> {
        let (mut reader, mut line, mut length) = (BufReader::new(file), Vec::new(), 0);
        let mut writer = File::options().write(true).open(path)?;
        while reader.read_until(b'\n', &mut line)? > 0 {
            if self.own_record(&line).is_none() {
                writer.write_all(&line)?;
                length += line.len() as u64;
            }
            line.clear();
        }
        file.set_len(length)
    }

    fn own_record(&self, line: &[u8]) -> Option<AuditRecord> {
        let Line { record, store } = serde_json::from_slice(line).ok()?;
        (store == self.store).then_some(record)
    }
}

fn append(path: &Path, lines: &str) -> io::Result<()> {
    os::create_private_parent(path)?;
    let mut file = os::private_file().read(true).append(true).create(true).open(path)?;
    // Where files cannot be locked, nothing is restored either.
    _ = file.lock();
    // A full disk can have left half a line, which must not spoil the next.
    let mut last = [b'\n'];
    _ = file.seek(SeekFrom::End(-1)).and_then(|_| file.read_exact(&mut last));
    file.write_all([if last == [b'\n'] { "" } else { "\n" }, lines].concat().as_bytes())
}
