//! Keeps a component's machine code on disk.
//!
//! An entry is a CRC-32 followed by wasmtime's own format. Whoever can write one can run code in
//! this process, so only the user's own private files are trusted. Any fault costs a recompile.

use std::fs::{DirBuilder, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, Read, Write};
use std::os::unix::fs::{DirBuilderExt, MetadataExt};
use std::path::{Path, PathBuf};

use etcetera::BaseStrategy;
use sha2::{Digest, Sha256};
use wasmtime::Engine;
use wasmtime::component::Component;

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
    let (mut checksum, mut code) = ([0; 4], Vec::new());
    file.read_exact(&mut checksum)?;
    file.read_to_end(&mut code)?;
    wasmtime::ensure!(crc32fast::hash(&code).to_le_bytes() == checksum, "the entry is damaged");
    // SAFETY: only this user could have written the bytes, the checksum shows that they are whole,
    // and they are a copy in memory, which a later change to the file cannot reach.
    unsafe { Component::deserialize(engine, &code) }
}

fn store(code: &[u8], path: &Path) -> io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    DirBuilder::new().recursive(true).mode(0o700).create(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&crc32fast::hash(code).to_le_bytes())?;
    file.write_all(code)?;
    file.persist(path)?;
    Ok(())
}
