//! Keeps a component's machine code on disk.
//!
//! An entry is wasmtime's own format followed by a CRC-32. Whoever can write one can run code in
//! this process, so only the user's own private files are trusted. Any fault costs a recompile.

use std::fs::{DirBuilder, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use sha2::{Digest, Sha256};
use wasmtime::Engine;
use wasmtime::component::Component;

const CHECKSUM_BYTES: u64 = 4;
const READ_BYTES: usize = 128 * 1024;

/// Takes seconds the first time, and milliseconds from then on.
pub(crate) fn compile(engine: &Engine, wasm: &[u8]) -> wasmtime::Result<Component> {
    let Some(path) = entry_path(engine, wasm) else { return Component::new(engine, wasm) };
    match load(engine, &path) {
        Ok(component) => return Ok(component),
        Err(error) => tracing::debug!(%error, "no usable machine code in the cache; compiling"),
    }
    let component = Component::new(engine, wasm)?;
    if let Err(error) = store(&component.serialize()?, &path) {
        tracing::warn!(%error, "cannot cache machine code, so each start compiles it; set SQLCORDON_CACHE_DIR");
    }
    Ok(component)
}

fn entry_path(engine: &Engine, wasm: &[u8]) -> Option<PathBuf> {
    let folder = match std::env::var_os("SQLCORDON_CACHE_DIR").filter(|folder| !folder.is_empty()) {
        Some(folder) => PathBuf::from(folder),
        None => etcetera::choose_base_strategy().ok()?.cache_dir().join("sqlcordon"),
    };
    let mut compiler = DefaultHasher::new();
    engine.precompile_compatibility_hash().hash(&mut compiler);
    Some(folder.join(format!("{}-{:016x}.cwasm", hex::encode(Sha256::digest(wasm)), compiler.finish())))
}

#[expect(unsafe_code, reason = "wasmtime cannot validate machine code")]
fn load(engine: &Engine, path: &Path) -> wasmtime::Result<Component> {
    let mut file = File::open(path)?;
    let metadata = file.metadata()?;
    let private = metadata.uid() == rustix::process::geteuid().as_raw() && metadata.mode() & 0o077 == 0;
    wasmtime::ensure!(private, "the entry is not private to this user");
    // In pieces, since new memory for all of it would take most of the start.
    let mut code = BufReader::with_capacity(READ_BYTES, (&file).take(metadata.len().saturating_sub(CHECKSUM_BYTES)));
    let (mut actual, mut expected) = (checksum_for(path), [0; CHECKSUM_BYTES as usize]);
    while let piece @ [_, ..] = code.fill_buf()? {
        actual.update(piece);
        code.consume(code.buffer().len());
    }
    file.read_exact(&mut expected)?;
    wasmtime::ensure!(actual.finalize().to_le_bytes() == expected, "the entry is damaged");
    // SAFETY: only this user could have written the file, the checksum shows that it is whole, and an
    // entry is replaced or deleted, never changed.
    unsafe { Component::deserialize_file(engine, format!("/dev/fd/{}", file.as_raw_fd())) }.or_else(|_| {
        // Its file system may forbid execution.
        let mut code = Vec::new();
        file.rewind().and_then(|()| file.read_to_end(&mut code))?;
        // SAFETY: these are the same bytes.
        unsafe { Component::deserialize(engine, code) }
    })
}

/// It covers the entry's name, so that one entry cannot be renamed to stand in for another.
fn checksum_for(path: &Path) -> crc32fast::Hasher {
    let mut checksum = crc32fast::Hasher::new();
    checksum.update(path.file_name().unwrap_or_default().as_encoded_bytes());
    checksum
}

fn store(code: &[u8], path: &Path) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(code)?;
    let mut checksum = checksum_for(path);
    checksum.update(code);
    file.write_all(&checksum.finalize().to_le_bytes())?;
    file.persist(path)?;
    Ok(())
}
