//! Keeps what was pulled, under its SHA-256. Each read checks that, so the folder need not be trusted.

use std::io::{self, Write};
use std::path::PathBuf;

use crate::gates::plugin::source::{self, sha256_of};
use crate::{os, sandbox};

/// None if the entry is missing or damaged.
pub(super) fn read(sha256: &str) -> Option<Vec<u8>> {
    source::read(&path_of(sha256)?).ok().filter(|bytes| sha256_of(bytes) == sha256)
}

pub(super) fn keep(entries: &[&[u8]]) {
    if let Err(error) = entries.iter().copied().try_for_each(store) {
        sandbox::note_failure_to_cache();
        tracing::warn!(%error, "cannot cache a gate, so each start and reload needs its registry; set SQLCORDON_CACHE_DIR");
    }
}

fn store(bytes: &[u8]) -> io::Result<()> {
    let path = path_of(&sha256_of(bytes)).ok_or_else(|| io::Error::other("no home folder"))?;
    os::create_private_parent(&path)?;
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(&path))?;
    file.write_all(bytes)?;
    // The registry may be out of reach at the start that follows a crash.
    file.as_file().sync_all()?;
    Ok(file.persist(path).map(drop)?)
}

fn path_of(sha256: &str) -> Option<PathBuf> {
    // A pin can be any text, and must not lead out of the folder.
    hex::decode(sha256).ok()?;
    Some(sandbox::cache_folder()?.join("oci").join(sha256))
}
