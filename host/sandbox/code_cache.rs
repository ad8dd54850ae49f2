//! Keeps a component's machine code on disk.
//!
//! An entry is wasmtime's own format followed by a CRC-32. Whoever can write one can run code in
//! this process, so only the user's own private files are trusted. Any fault costs a recompile.

use std::borrow::Cow;
use std::fs::{self, File};
use std::hash::{DefaultHasher, Hash, Hasher};
use std::io::{self, BufRead, BufReader, Read, Seek, Write};
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering};

use etcetera::BaseStrategy;
use sha2::{Digest, Sha256};
use wasmtime::Engine;
use wasmtime::component::Component;

use super::compiler::{self, CompileBounds};
use super::progress::Progress;
use crate::os;

const CHECKSUM_BYTES: u64 = 4;
const READ_BYTES: usize = 128 * 1024;
/// A smaller component compiles too quickly to be worth a message.
const SLOW_TO_COMPILE_BYTES: usize = 512 * 1024;

static HAS_FAILED_TO_STORE: AtomicBool = AtomicBool::new(false);

/// A component to compile.
pub(crate) struct Wasm<'a> {
    /// For messages.
    name: &'a str,
    /// The cache keeps one entry for each slot, so that a new version takes the place of the old.
    slot: &'a str,
    pub(super) bytes: &'a [u8],
    /// Makes the component from `bytes`, if its machine code is not cached.
    pub(crate) unpack: fn(&[u8]) -> io::Result<Cow<'_, [u8]>>,
    /// How long compiling takes, in words.
    pub(crate) takes: &'static str,
    /// None for our own guests, which are compiled in this process.
    bounds: Option<CompileBounds>,
}

impl<'a> Wasm<'a> {
    pub(crate) fn new(name: &'a str, slot: &'a str, bytes: &'a [u8]) -> Self {
        Self { name, slot, bytes, unpack: |bytes| Ok(bytes.into()), takes: "some seconds", bounds: None }
    }

    /// For a gate, which may also be a core module.
    pub(crate) fn untrusted(self, bounds: CompileBounds) -> Self {
        Self { bounds: Some(bounds), ..self }
    }

    pub(super) fn id(&self) -> String {
        format!("{}-{}", self.slot, hex::encode(Sha256::digest(self.bytes)))
    }
}

/// It is slow the first time, and takes milliseconds from then on.
pub(crate) fn compile(engine: &Engine, wasm: &Wasm<'_>) -> wasmtime::Result<Component> {
    let path = entry_path(engine, wasm);
    let path = path.as_deref();
    if let Some(component) = cached(engine, path) {
        return Ok(component);
    }
    let component = from_package(engine, wasm, path).or_else(|error| {
        tracing::debug!(%error, "no usable machine code beside the program");
        from_wasm(engine, wasm, path)
    });
    os::release_free_memory();
    component
}

fn cached(engine: &Engine, path: Option<&Path>) -> Option<Component> {
    load(engine, path?).inspect_err(|error| tracing::debug!(%error, "no usable machine code in the cache")).ok()
}

#[expect(unsafe_code, reason = "wasmtime cannot validate machine code")]
fn from_code(engine: &Engine, code: &[u8], wasm: &Wasm<'_>, path: Option<&Path>) -> wasmtime::Result<Component> {
    keep(code, wasm, path);
    // SAFETY: the code is whole. It comes from this program as its own child, or from a file whose writer could have
    // replaced the program.
    cached(engine, path).map_or_else(|| unsafe { Component::deserialize(engine, code) }, Ok)
}

#[cfg(feature = "cli")]
fn from_package(engine: &Engine, wasm: &Wasm<'_>, path: Option<&Path>) -> wasmtime::Result<Component> {
    from_code(engine, &super::shipped::read(wasm)?, wasm, path)
}

#[cfg(not(feature = "cli"))]
fn from_package(_: &Engine, _: &Wasm<'_>, _: Option<&Path>) -> wasmtime::Result<Component> {
    wasmtime::bail!("only the command comes in a package")
}

fn from_wasm(engine: &Engine, wasm: &Wasm<'_>, path: Option<&Path>) -> wasmtime::Result<Component> {
    let _progress = (wasm.bytes.len() >= SLOW_TO_COMPILE_BYTES).then(|| Progress::start(wasm.name, wasm.takes));
    // Of several processes that start together, one compiles, and the others find its entry.
    let _lock = path.map(|path| lock_slot(path, wasm.slot));
    if let Some(component) = cached(engine, path) {
        return Ok(component);
    }
    if let Some(bounds) = wasm.bounds {
        return from_code(engine, &compiler::machine_code(wasm.bytes, bounds)?, wasm, path);
    }
    // In a pool that all shared, a quick compile would wait behind a slow one.
    let (pool, bytes) = (rayon::ThreadPoolBuilder::new().build()?, (wasm.unpack)(wasm.bytes)?);
    let compiled = pool.install(|| Component::new(engine, &bytes))?;
    keep(&compiled.serialize()?, wasm, path);
    // Code that is mapped from the file takes memory only where it runs.
    Ok(cached(engine, path).unwrap_or(compiled))
}

fn keep(code: &[u8], wasm: &Wasm<'_>, path: Option<&Path>) {
    let path = path.ok_or_else(|| io::Error::other("no home folder"));
    if let Err(error) = path.and_then(|path| store(code, path).and_then(|()| remove_others(path, wasm.slot))) {
        note_failure_to_cache();
        tracing::warn!(%error, "cannot cache machine code, so each start is slower; set SQLCORDON_CACHE_DIR");
    }
}

fn lock_slot(entry: &Path, slot: &str) -> io::Result<File> {
    os::create_private_parent(entry)?;
    let file = os::private_file().create(true).append(true).open(entry.with_file_name(format!("{slot}.lock")))?;
    file.lock().map(|()| file)
}

/// Removes the slot's other entries, and those of releases whose entries had no slot.
fn remove_others(entry: &Path, slot: &str) -> io::Result<()> {
    for other in fs::read_dir(entry.parent().unwrap_or(entry))?.flatten().map(|other| other.path()) {
        let name = other.file_name().unwrap_or_default().to_string_lossy();
        let start = name.strip_suffix(".cwasm").and_then(|name| name.split_once('-')).map(|(start, _)| start);
        if other != entry
            && start.is_some_and(|start| start == slot || hex::decode(start).is_ok_and(|id| id.len() == 32))
        {
            _ = fs::remove_file(other);
        }
    }
    Ok(())
}

pub(crate) fn note_failure_to_cache() {
    HAS_FAILED_TO_STORE.store(true, Ordering::Relaxed);
}

/// Whether all that this process has compiled or pulled went into the cache.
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

fn entry_path(engine: &Engine, wasm: &Wasm<'_>) -> Option<PathBuf> {
    let folder = cache_folder()?;
    let mut compiler = DefaultHasher::new();
    engine.precompile_compatibility_hash().hash(&mut compiler);
    Some(folder.join(format!("{}-{:016x}.cwasm", wasm.id(), compiler.finish())))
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

fn store(code: &[u8], path: &Path) -> io::Result<()> {
    os::create_private_parent(path)?;
    let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
    file.write_all(code)?;
    let mut checksum = checksum_for(path);
    checksum.update(code);
    file.write_all(&checksum.finalize().to_le_bytes())?;
    file.persist(path)?;
    Ok(())
}
