//! Machine code that comes with a package, so that its first start compiles nothing.
//!
//! Beside `bin/sqlcordon`, it is in `share/sqlcordon`, compressed.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use wasmtime::Engine;

use super::Wasm;
use crate::os;

/// Higher levels take minutes, and gain little.
const LEVEL: i32 = 7;

/// `engine` is one of [`Sandbox::portable`](super::Sandbox::portable).
pub(crate) fn export(engine: &Engine, wasm: &Wasm<'_>, folder: &Path) -> wasmtime::Result<()> {
    let code = engine.precompile_component(&(wasm.unpack)(wasm.bytes)?)?;
    fs::create_dir_all(folder)?;
    let mut encoder = zstd::Encoder::new(File::create(folder.join(file_name(wasm)))?, LEVEL)?;
    encoder.include_checksum(true)?;
    encoder.write_all(&code)?;
    Ok(encoder.finish().map(drop)?)
}

/// It is whole, and as trustworthy as this program's own file. It may not fit this processor.
pub(super) fn read(wasm: &Wasm<'_>) -> wasmtime::Result<Vec<u8>> {
    let program = std::env::current_exe()?.canonicalize()?;
    let file = File::open(program.with_file_name("../share/sqlcordon").join(file_name(wasm)))?;
    wasmtime::ensure!(os::is_as_safe_as(&file.metadata()?, &program.metadata()?), "others could have written it");
    Ok(zstd::decode_all(file)?)
}

fn file_name(wasm: &Wasm<'_>) -> String {
    format!("{}.cwasm.zst", wasm.id())
}
