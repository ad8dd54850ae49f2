//! Gets a gate's bytes, checks them against what is pinned, and compiles them.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use bytesize::MIB;
use sha2::{Digest, Sha256};
use wasmtime::component::Component;

#[cfg(feature = "oci")]
use super::oci::pull;
use crate::gates::Plugin;
use crate::limits::Setting;
use crate::sandbox::{self, CompileError, Sandbox, Wasm};

/// A gate in Python takes about 20 MiB.
const LARGEST_FILE: u64 = 64 * MIB;
const MAGIC_NUMBER: &[u8] = b"\0asm";

/// Also gives the SHA-256 of its bytes, in hex.
pub(super) fn load(plugin: &Plugin, sandbox: &Sandbox) -> Result<(Component, String), String> {
    let bytes = match plugin.reference() {
        Some(reference) => pull(reference, plugin)?,
        None => read(&plugin.path)?,
    };
    let sha256 = sha256_of(&bytes);
    check_pin(&sha256, plugin)?;
    Ok((compile(&bytes, plugin, sandbox)?, sha256))
}

#[cfg(not(feature = "oci"))]
fn pull(_: &str, _: &Plugin) -> Result<Vec<u8>, String> {
    Err("this build of sqlcordon cannot use a registry: it lacks the feature `oci`".to_owned())
}

pub(super) fn read(path: &Path) -> Result<Vec<u8>, String> {
    let mut bytes = Vec::new();
    let read = File::open(path).and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes));
    check_size(read.map_err(|error| format!("cannot read it: {error}"))? as u64).map(|()| bytes)
}

pub(super) fn check_size(bytes: u64) -> Result<(), String> {
    if bytes > LARGEST_FILE { Err(format!("it is larger than {}", Setting::Bytes(LARGEST_FILE))) } else { Ok(()) }
}

/// In hex.
pub(super) fn sha256_of(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

pub(super) fn check_pin(sha256: &str, plugin: &Plugin) -> Result<(), String> {
    match plugin.pin().is_none_or(|pinned| pinned == sha256) {
        true => Ok(()),
        false => Err(format!("its sha256 is {sha256}, which is not the one that is pinned")),
    }
}

pub(super) fn compile(bytes: &[u8], plugin: &Plugin, sandbox: &Sandbox) -> Result<Component, String> {
    if !bytes.starts_with(MAGIC_NUMBER) {
        return Err("it is not a WebAssembly file".to_owned());
    }
    // Each version of a gate has its own slot, since hosts that share the cache may run different ones.
    let (name, slot) = (format!("the gate {:?}", plugin.path), format!("gate{:08x}", crc32fast::hash(bytes)));
    let wasm = Wasm::new(&name, &slot, bytes).untrusted(plugin.compile_bounds);
    sandbox::compile(&sandbox.for_gates, &wasm).map_err(|error| match error.downcast_ref() {
        Some(CompileError::Invalid(_)) => not_a_gate(error),
        _ => format!("{error:#}"),
    })
}

pub(super) fn not_a_gate(error: wasmtime::Error) -> String {
    format!("it is not a gate of the world sqlcordon:gate@1: {error:#}")
}
