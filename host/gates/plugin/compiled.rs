//! Links a gate once, and runs each call to it in an instance of its own.

use std::time::{Duration, Instant};

use bytesize::MIB;
use serde::Serialize;
use wasmtime::component::{Component, HasSelf, InstancePre, Linker};
use wasmtime::{CallHook, Store, UpdateDeadline};

use super::bindings::ResultGate;
use super::bindings::exports::sqlcordon::gate::{results, rules};
use super::imports::Imports;
use super::{source, wasi};
use crate::gates::{GateFailure, Plugin};
use crate::limits::{Deadline, Setting, Stop};
use crate::sandbox::{Halt, Limited, Limiter, Sandbox};
use crate::text::cut;

/// All that a gate may hand over in one call. A rewritten statement can take a quarter of it.
const LARGEST_OUTPUT: usize = MIB as usize;
const TIME_TO_LOAD: Duration = Duration::from_secs(5);

pub(crate) struct CompiledGate {
    pub(crate) about: About,
    sandbox: &'static Sandbox,
    linked: InstancePre<Imports>,
    rules: rules::GuestIndices,
    results: Option<results::GuestIndices>,
    plugin: Plugin,
}

/// What one instance provides.
pub(super) struct Exports {
    pub(super) rules: rules::Guest,
    pub(super) results: Option<results::Guest>,
}

#[derive(Debug, Default, Serialize)]
pub(crate) struct About {
    pub(crate) name: String,
    pub(crate) version: String,
    pub(crate) description: String,
    pub(crate) sha256: String,
    pub(crate) imports: Vec<String>,
    pub(crate) checks_results: bool,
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
        let sandbox = Sandbox::get().map_err(|error| format!("{error:#}"))?;
        let (component, sha256) = source::load(plugin, sandbox)?;
        let mut gate = Self::link(&component, sandbox, plugin).map_err(source::not_a_gate)?;

        let metadata = gate.run(Allowance::to_load(), |exports, store| exports.rules.call_describe(store));
        let rules::Metadata { name, version, description } =
            metadata.map_err(|GateFailure(how)| format!("asked to describe itself, {how}"))?;
        if !(1..=64).contains(&name.len()) || !name.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c)) {
            return Err("its name must be 1 to 64 letters, digits, -, _ or .".to_owned());
        }
        gate.about = About { name, version, description, sha256, ..gate.about };
        Ok(gate)
    }

    fn link(component: &Component, sandbox: &'static Sandbox, plugin: &Plugin) -> wasmtime::Result<Self> {
        let mut linker = Linker::new(&sandbox.for_gates);
        wasi::add_to_linker(&mut linker)?;
        ResultGate::add_to_linker::<_, HasSelf<_>>(&mut linker, |imports| imports)?;
        let imports = component.component_type().imports(&sandbox.for_gates).map(|(name, _)| name.to_owned()).collect();
        // Both lookups also find an earlier version of the same interface.
        let linked = linker.instantiate_pre(component)?;
        let (rules, results) = (rules::GuestIndices::new(&linked)?, results::GuestIndices::new(&linked).ok());
        let (name, checks_results) = (plugin.path.display().to_string(), results.is_some());
        let about = About { name, imports, checks_results, ..About::default() };
        Ok(Self { about, sandbox, linked, rules, results, plugin: plugin.clone() })
    }

    pub(super) fn validate(&self, settings: &str) -> Result<(), String> {
        let verdict = self.run(Allowance::to_load(), |exports, store| exports.rules.call_validate(store, settings));
        let verdict = verdict.map_err(|GateFailure(how)| format!("asked to validate its settings, {how}"))?;
        verdict.map_err(|words| format!("it refuses its settings: {:?}", cut(&words, 1024)))
    }

    pub(super) fn max_memory(&self) -> u64 {
        self.plugin.max_memory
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
        call: impl FnOnce(&Exports, &mut Store<Imports>) -> wasmtime::Result<T>,
    ) -> Result<T, GateFailure> {
        let _ticking = self.sandbox.keep_ticking(stop.deadline.at);
        let mut store = self.new_store(&stop);
        let outcome = store.set_fuel(self.plugin.max_fuel).and_then(|()| {
            let instance = self.linked.instantiate(&mut store)?;
            let results = self.results.as_ref().map(|results| results.load(&mut store, &instance)).transpose()?;
            let exports = Exports { rules: self.rules.load(&mut store, &instance)?, results };
            store.set_fuel(self.plugin.max_fuel)?;
            let output = call(&exports, &mut store)?;
            // A sleep that the deadline cut short can return without meeting another check.
            Ok(stop.check().map(|()| output)?)
        });
        store.data().stderr.log(&self.about.name);
        outcome.map_err(|error| self.explain(error, time))
    }

    fn new_store(&self, stop: &Stop) -> Store<Imports> {
        let mut store = Imports::new(Limiter::new(stop, self.plugin.max_memory)).into_store(&self.sandbox.for_gates);
        store.set_hostcall_fuel(LARGEST_OUTPUT);
        // The epoch is shared, so a tick may be meant for another guest.
        store.epoch_deadline_callback(|store| {
            Ok(store.data().limiter.stop().check().map(|()| UpdateDeadline::Continue(1))?)
        });
        store.set_epoch_deadline(1);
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
