//! Reads, compiles and links a gate once, and runs each call to it in an instance of its own.

use std::fs::File;
use std::io::Read;
use std::time::{Duration, Instant};

use bytesize::MIB;
use serde::Serialize;
use sha2::{Digest, Sha256};
use wasmtime::component::{HasSelf, Linker};
use wasmtime::{CallHook, Store};

use super::bindings::exports::sqlcordon::gate::rules;
use super::bindings::{Gate, GatePre};
use super::imports::Imports;
use super::wasi;
use crate::gates::{GateFailure, Plugin};
use crate::limits::{Deadline, Setting, Stop};
use crate::sandbox::{self, Halt, Limited, Limiter, Sandbox};
use crate::text::cut;

/// A gate in Python takes about 20 MiB.
const LARGEST_FILE: u64 = 64 * MIB;
/// All that a gate may hand over in one call. A rewritten statement can take a quarter of it.
const LARGEST_OUTPUT: usize = MIB as usize;
const TIME_TO_LOAD: Duration = Duration::from_secs(5);
/// A core module has version 1 after the magic number, and a component has another.
const CORE_MODULE: &[u8] = b"\0asm\x01\0\0\0";

pub(crate) struct CompiledGate {
    pub(crate) about: About,
    sandbox: &'static Sandbox,
    linked: GatePre<Imports>,
    plugin: Plugin,
}

#[derive(Debug, Default, Serialize)]
pub(crate) struct About {
    pub(crate) name: String,
    pub(crate) version: String,
    pub(crate) description: String,
    pub(crate) sha256: String,
    pub(crate) imports: Vec<String>,
}

/// When one run of a gate must end.
pub(super) struct Allowance {
    stop: Stop,
    /// What a gate that ran past it is said to have had.
    time: Duration,
}

impl Allowance {
    /// For `describe` and `validate`, which no caller is waiting for.
    fn to_load() -> Self {
        Self { stop: Stop::after(TIME_TO_LOAD), time: TIME_TO_LOAD }
    }
}

impl CompiledGate {
    pub(crate) fn load(plugin: &Plugin) -> Result<Self, String> {
        let mut bytes = Vec::new();
        let read = File::open(&plugin.path).and_then(|file| file.take(LARGEST_FILE + 1).read_to_end(&mut bytes));
        if read.map_err(|error| format!("cannot read it: {error}"))? as u64 > LARGEST_FILE {
            return Err(format!("it is larger than {}", Setting::Bytes(LARGEST_FILE)));
        }
        let sha256 = hex::encode(Sha256::digest(&bytes));
        if plugin
            .sha256
            .as_ref()
            .is_some_and(|pinned| !pinned.trim_start_matches("sha256:").eq_ignore_ascii_case(&sha256))
        {
            return Err(format!("its sha256 is {sha256}, which is not the one that is pinned"));
        }
        if !bytes.starts_with(&CORE_MODULE[..4]) {
            return Err("it is not a WebAssembly file".to_owned());
        }
        let mut gate = Self::link(bytes, plugin)
            .map_err(|error| format!("it is not a gate of the world sqlcordon:gate@1: {error:#}"))?;

        let metadata = gate.run(Allowance::to_load(), |rules, store| rules.call_describe(store));
        let rules::Metadata { name, version, description } =
            metadata.map_err(|GateFailure(how)| format!("asked to describe itself, {how}"))?;
        if !(1..=64).contains(&name.len()) || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) {
            return Err("its name must be 1 to 64 letters, digits, -, _ or .".to_owned());
        }
        gate.about = About { name, version, description, sha256, ..gate.about };
        Ok(gate)
    }

    fn link(mut bytes: Vec<u8>, plugin: &Plugin) -> wasmtime::Result<Self> {
        // This spares Rust authors a tool: wit-bindgen leaves all that is needed in the module.
        if bytes.starts_with(CORE_MODULE) {
            let wrapped =
                wit_component::ComponentEncoder::default().module(&bytes).and_then(|mut encoder| encoder.encode());
            bytes = wrapped.map_err(|error| wasmtime::format_err!("{error:#}"))?;
        }
        let sandbox = Sandbox::get()?;
        // Each version of a gate has its own slot, since hosts that share the cache may run different ones.
        let (name, slot) = (format!("the gate {:?}", plugin.path), format!("gate{:08x}", crc32fast::hash(&bytes)));
        let component = sandbox::compile(&sandbox.for_gates, &sandbox::Wasm::new(&name, &slot, &bytes))?;
        let mut linker = Linker::new(&sandbox.for_gates);
        wasi::add_to_linker(&mut linker)?;
        Gate::add_to_linker::<_, HasSelf<_>>(&mut linker, |imports| imports)?;
        let imports = component.component_type().imports(&sandbox.for_gates).map(|(name, _)| name.to_owned()).collect();
        let about = About { name: plugin.path.display().to_string(), imports, ..About::default() };
        Ok(Self { about, sandbox, linked: GatePre::new(linker.instantiate_pre(&component)?)?, plugin: plugin.clone() })
    }

    pub(super) fn validate(&self, settings: &str) -> Result<(), String> {
        let verdict = self.run(Allowance::to_load(), |rules, store| rules.call_validate(store, settings));
        let verdict = verdict.map_err(|GateFailure(how)| format!("asked to validate its settings, {how}"))?;
        verdict.map_err(|words| format!("it refuses its settings: {:?}", cut(&words, 1024)))
    }

    /// The gate's own time, or what is left of the call's.
    pub(super) fn allowance_within(&self, call: &Stop) -> Allowance {
        let (time, now) = (self.plugin.timeout, Instant::now());
        let deadline = Deadline { at: now + time.min(call.deadline.at.saturating_duration_since(now)) };
        Allowance { stop: Stop { deadline, cancel: call.cancel.clone() }, time }
    }

    /// Each run has a new instance, so that no state passes between calls.
    pub(super) fn run<T>(
        &self,
        Allowance { stop, time }: Allowance,
        call: impl FnOnce(&rules::Guest, &mut Store<Imports>) -> wasmtime::Result<T>,
    ) -> Result<T, GateFailure> {
        let _ticking = self.sandbox.keep_ticking(stop.deadline.at);
        let mut store = self.new_store(&stop);
        let outcome = Limiter::start(&mut store, &stop, self.plugin.max_fuel).and_then(|()| {
            let exports = self.linked.instantiate(&mut store)?;
            store.set_fuel(self.plugin.max_fuel)?;
            let output = call(exports.sqlcordon_gate_rules(), &mut store)?;
            // A sleep that the deadline cut short can return without meeting another check.
            Ok(stop.check().map(|()| output)?)
        });
        store.data().stderr.log(&self.about.name);
        outcome.map_err(|error| self.explain(error, time))
    }

    fn new_store(&self, stop: &Stop) -> Store<Imports> {
        let mut store = Imports::new(Limiter::new(stop, self.plugin.max_memory)).into_store(&self.sandbox.for_gates);
        store.set_hostcall_fuel(LARGEST_OUTPUT);
        // Host calls in a straight line would meet neither a fuel nor an epoch check.
        store.call_hook(|store, moment| match moment {
            CallHook::CallingHost => Ok(store.data().limiter.stop().check()?),
            _ => Ok(()),
        });
        store
    }

    fn explain(&self, error: wasmtime::Error, allowed: Duration) -> GateFailure {
        GateFailure(match error.into() {
            Halt::Stopped(_) => format!("it ran past its time of {}", Setting::Time(allowed)),
            Halt::Fuel => format!("it spent its {} units of fuel", self.plugin.max_fuel),
            Halt::Memory | Halt::HostMemory(_) => {
                format!("it asked for more than its {} of memory", Setting::Bytes(self.plugin.max_memory))
            }
            Halt::Stack => "it overflowed its stack".to_owned(),
            Halt::Other(error) => {
                tracing::warn!(gate = self.about.name, cause = format!("{error:#}"), "a gate trapped");
                "it crashed, or broke a bound on what it may hold or return".to_owned()
            }
        })
    }
}
