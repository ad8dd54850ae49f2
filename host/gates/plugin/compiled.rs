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
use crate::gates::{Breakdown, Plugin};
use crate::limits::{Ladder, Setting, Stop};
use crate::sandbox::{self, Fence, Fenced, Halt, Sandbox};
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
    terms: Plugin,
}

#[derive(Debug, Default, Serialize)]
pub(crate) struct About {
    pub(crate) name: String,
    pub(crate) version: String,
    pub(crate) description: String,
    pub(crate) sha256: String,
    pub(crate) imports: Vec<String>,
}

pub(super) struct Instance {
    store: Store<Imports>,
    exports: Gate,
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

impl Instance {
    pub(super) fn memory_bytes(&self) -> u64 {
        self.store.data().fence.memory_bytes()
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

        let (metadata, _) = gate.run(None, Allowance::to_load(), |rules, store| rules.call_describe(store));
        let rules::Metadata { name, version, description } =
            metadata.map_err(|Breakdown(how)| format!("asked to describe itself, {how}"))?;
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
        let component = sandbox::compile(&sandbox.for_gates, &bytes)?;
        let mut linker = Linker::new(&sandbox.for_gates);
        wasi::add_to_linker(&mut linker)?;
        Gate::add_to_linker::<_, HasSelf<_>>(&mut linker, |imports| imports)?;
        let imports = component.component_type().imports(&sandbox.for_gates).map(|(name, _)| name.to_owned()).collect();
        let about = About { name: plugin.path.display().to_string(), imports, ..About::default() };
        Ok(Self { about, sandbox, linked: GatePre::new(linker.instantiate_pre(&component)?)?, terms: plugin.clone() })
    }

    pub(super) fn validate(&self, settings: &str) -> Result<(), String> {
        let (verdict, _) = self.run(None, Allowance::to_load(), |rules, store| rules.call_validate(store, settings));
        let verdict = verdict.map_err(|Breakdown(how)| format!("asked to validate its settings, {how}"))?;
        verdict.map_err(|words| format!("it refuses its settings: {:?}", cut(&words, 1024)))
    }

    /// An instance for a later call. If that fails, the call will try again and report why.
    /// Describing itself makes it grow and touch its memory, which is most of what a first call costs.
    pub(super) fn prepare(&self) -> Option<Instance> {
        let (outcome, instance) = self.run(None, Allowance::to_load(), |rules, store| rules.call_describe(store));
        instance.filter(|_| outcome.is_ok())
    }

    /// The gate's own time, or what is left of the call's.
    pub(super) fn allowance_within(&self, call: &Stop) -> Allowance {
        let (time, now) = (self.terms.timeout, Instant::now());
        let deadline = now + time.min(call.ladder.deadline.saturating_duration_since(now));
        Allowance { stop: Stop { ladder: Ladder { deadline }, cancel: call.cancel.clone() }, time }
    }

    /// Gives the instance back, so that the caller can choose when to pay for freeing it.
    pub(super) fn run<T>(
        &self,
        prepared: Option<Instance>,
        Allowance { stop, time }: Allowance,
        call: impl FnOnce(&rules::Guest, &mut Store<Imports>) -> wasmtime::Result<T>,
    ) -> (Result<T, Breakdown>, Option<Instance>) {
        let _armed = self.sandbox.arm(&stop);
        let mut instance = match prepared.map_or_else(|| self.instantiate(&stop), Ok) {
            Ok(instance) => instance,
            Err(error) => return (Err(self.explain(error, time)), None),
        };
        let Instance { store, exports } = &mut instance;
        let outcome =
            Fence::arm(store, &stop, self.terms.max_fuel).and_then(|()| call(exports.sqlcordon_gate_rules(), store));
        // A sleep that the deadline cut short can return without meeting another check.
        let outcome = outcome.and_then(|output| Ok(stop.check().map(|()| output)?));
        store.data().stderr.log(&self.about.name);
        (outcome.map_err(|error| self.explain(error, time)), Some(instance))
    }

    fn instantiate(&self, stop: &Stop) -> wasmtime::Result<Instance> {
        let mut store = Imports::new(Fence::new(stop, self.terms.max_memory)).into_store(&self.sandbox.for_gates);
        store.set_hostcall_fuel(LARGEST_OUTPUT);
        // Host calls in a straight line would meet neither a fuel nor an epoch check.
        store.call_hook(|store, moment| match moment {
            CallHook::CallingHost => Ok(store.data().fence.stop().check()?),
            _ => Ok(()),
        });
        Fence::arm(&mut store, stop, self.terms.max_fuel)?;
        Ok(Instance { exports: self.linked.instantiate(&mut store)?, store })
    }

    fn explain(&self, error: wasmtime::Error, allowed: Duration) -> Breakdown {
        Breakdown(match error.into() {
            Halt::Stopped(_) => format!("it ran past its time of {}", Setting::Time(allowed)),
            Halt::Fuel => format!("it spent its {} units of fuel", self.terms.max_fuel),
            Halt::Memory => format!("it asked for more than its {} of memory", Setting::Bytes(self.terms.max_memory)),
            Halt::Stack => "it overflowed its stack".to_owned(),
            Halt::Other(error) => {
                tracing::warn!(gate = self.about.name, cause = format!("{error:#}"), "a gate trapped");
                "it crashed, or broke a bound on what it may hold or return".to_owned()
            }
        })
    }
}
