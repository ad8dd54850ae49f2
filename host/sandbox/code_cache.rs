//! Keeps a component's machine code on disk.
//!
//! An entry is wasmtime's own format followed by a CRC-32. Whoever can write one can run code in
//! this process, so only the user's own private files are trusted. Any fault costs a recompile.

use std::fs::File;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use etcetera::BaseStrategy;
use sha2::{Digest, Sha256};
use wasmtime::Engine;
use wasmtime::component::Component;

use crate::os;

const CHECKSUM_BYTES: u64 = 4;
const READ_BYTES: usize = 128 * 1024;
/// A smaller component compiles too quickly to be worth a message.
const SLOW_TO_COMPILE_BYTES: usize = 512 * 1024;

static HAS_FAILED_TO_STORE: AtomicBool = AtomicBool::new(false);

/// Takes seconds the first time, and milliseconds from then on. `name` is for the log.
pub(crate) fn compile(engine: &Engine, wasm: &[u8], name: &str) -> wasmtime::Result<Component> {
    let path = entry_path(engine, wasm);
    let cached = || {
        let loaded = load(engine, path.as_ref()?);
        loaded.inspect_err(|error| tracing::debug!(%error, "no usable machine code in the cache")).ok()
    };
    if let Some(component) = cached() {
        return Ok(component);
    }
    if wasm.len() >= SLOW_TO_COMPILE_BYTES {
        tracing::info!(target: "sqlcordon::compile", "compiling {name} to machine code; this takes some seconds, once");
    }
    // Of several processes that start together, one compiles, and the others find its entry.
    let _lock = path.as_deref().map(lock_folder_of);
    if let Some(component) = cached() {
        return Ok(component);
    }
    let component = Component::new(engine, wasm)?;
    let code = component.serialize()?;
    if let Err(error) = path.ok_or_else(|| io::Error::other("no home folder")).and_then(|path| store(code, &path)) {
        HAS_FAILED_TO_STORE.store(true, Ordering::Relaxed);
        tracing::warn!(%error, "cannot cache machine code, so each start compiles it; set SQLCORDON_CACHE_DIR");
    }
    os::release_free_memory();
    Ok(component)
}

fn lock_folder_of(entry: &Path) -> io::Result<File> {
    let folder = entry.parent().unwrap_or(entry);
    os::create_private_folders(folder)?;
    let folder = File::open(folder)?;
    folder.lock().map(|()| folder)
}

/// Whether all that this process has compiled went into the cache.
pub(crate) fn is_all_cached() -> bool {
    !HAS_FAILED_TO_STORE.load(Ordering::Relaxed)
}

/// None if this user has no home folder.
pub(crate) fn cache_folder() -> Option<PathBuf> {
    match std::env::var_os("SQLCORDON_CACHE_DIR").filter(|folder| !folder.is_empty()) {
        Some(folder) => Some(folder.into()),
        None => Some(etcetera::choose_base_strategy().ok()?.cache_dir().join("sqlcordon")),
    }
}

fn entry_path(engine: &Engine, wasm: &[u8]) -> Option<PathBuf> {
    let folder = cache_folder()?;
    let mut compiler = DefaultHasher::new();
    engine.precompile_compatibility_hash().hash(&mut compiler);
    Some(folder.join(format!("{}-{:016x}.cwasm", hex::encode(Sha256::digest(wasm)), compiler.finish())))
}

#[expect(unsafe_code, reason = "wasmtime cannot validate machine code")]
fn load(engine: &Engine, path: &Path) -> wasmtime::Result<Component> {
    let mut file = File::open(path)?;
    let metadata = file.metadata()?;
    wasmtime::ensure!(os::is_private(&metadata), "the entry is not private to this user");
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
    unsafe { Component::deserialize_file(engine, os::path_to_open_file(&file)) }.or_else(|_| {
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

fn store(code: Vec<u8>, path: &Path) -> io::Result<()> {
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.write_all(&code)?;
    let mut checksum = checksum_for(path);
    checksum.update(&code);
    file.write_all(&checksum.finalize().to_le_bytes())?;
    file.persist(path)?;
    Ok(())
}
