//! The host's side of a running guest, and the imports that every engine has. An error here stops the guest.

use std::sync::Arc;

use wasmtime::component::Resource;
use wasmtime::error::Context as _;
use wasmtime::{Result, Trap, ensure};

use super::bindings::sqlcordon::engine::{fuel, random, scratch};
use super::scratch::Scratch;
use crate::call::Call;
use crate::limits::Stopped;
use crate::sandbox::{Job, Limited, Limiter, Sandbox};
use crate::semaphore::Permit;

/// The deadline cannot interrupt an import, so each must be short.
const MOST_BYTES_AT_ONCE: usize = 256 * 1024;

pub(in crate::engine) struct Imports<S> {
    pub(super) limiter: Limiter,
    running: Option<Running<S>>,
    scratch: Scratch,
    sandbox: &'static Sandbox,
    /// The one in which it last asked whether it may go on.
    epoch: u64,
}

/// The call that a guest is working for.
pub(super) struct Running<S> {
    call: Arc<Call>,
    snapshot: S,
    job: Job,
    fuel_left: u64,
    /// Since the call's usage was last brought up to date.
    fuel_spent: u64,
}

impl<S> Running<S> {
    /// Waits for a core.
    pub(super) fn start(call: &Arc<Call>, snapshot: S, fuel: u64) -> Result<Self, Stopped> {
        let job = call.resources.cores.add_job(&call.caller.org);
        let mut running = Self { call: call.clone(), snapshot, job, fuel_left: fuel, fuel_spent: 0 };
        running.take_turn().map(|()| running)
    }

    fn take_turn(&mut self) -> Result<(), Stopped> {
        self.report_fuel();
        let outcome = self.job.take_turn(&self.call.stop);
        let paused = &mut self.call.progress.lock().paused;
        let earlier = paused.map(|(time, _)| time).unwrap_or_default();
        *paused = Some((earlier + std::mem::take(&mut self.job.paused), self.job.paused_by));
        outcome
    }

    /// This is done as the guest runs, since under load the caller may be answered before the guest has ended.
    fn report_fuel(&mut self) {
        *self.call.progress.lock().usage.fuel.get_or_insert(0) += std::mem::take(&mut self.fuel_spent);
    }

    fn spend(&mut self, units: u64) -> Result<(), Trap> {
        let granted = units.min(self.fuel_left);
        (self.fuel_left, self.fuel_spent) = (self.fuel_left - granted, self.fuel_spent + granted);
        if granted == units { Ok(()) } else { Err(Trap::OutOfFuel) }
    }

    fn report_memory(&self, limiter: &Limiter) {
        let usage = &mut self.call.progress.lock().usage;
        usage.memory_bytes = usage.memory_bytes.max(Some(limiter.memory_bytes()));
    }
}

impl<S> Imports<S> {
    pub(super) fn new(limiter: Limiter, sandbox: &'static Sandbox) -> Self {
        Self { limiter, running: None, scratch: Scratch::new(0), sandbox, epoch: sandbox.epoch() }
    }

    pub(super) fn begin(&mut self, running: Running<S>, host_memory: Option<Permit>) {
        self.limiter.set_stop(&running.call.stop);
        self.scratch = Scratch::new(running.call.limits.max_scratch());
        (self.running, self.limiter.host_memory) = (Some(running), host_memory);
    }

    /// Reports the usage, frees the core, and gives back what [`Self::begin`] was given, with the fuel that is left.
    pub(super) fn end(&mut self) -> Result<(S, Option<Permit>, u64)> {
        self.scratch = Scratch::new(0);
        let mut running = self.running.take().context("the guest was not running")?;
        running.report_fuel();
        running.report_memory(&self.limiter);
        Ok((running.snapshot, self.limiter.host_memory.take(), running.fuel_left))
    }

    pub(in crate::engine) fn snapshot(&mut self) -> Result<&mut S> {
        self.check_epoch()?;
        Ok(&mut self.running.as_mut().context("the guest read outside a query")?.snapshot)
    }

    fn scratch(&mut self) -> Result<&mut Scratch> {
        self.check_epoch()?;
        Ok(&mut self.scratch)
    }

    /// Once in each epoch, it stops the guest if that is due, and lets it wait for its turn. An import that can be slow
    /// calls this too, since it costs no fuel.
    fn check_epoch(&mut self) -> Result<(), Stopped> {
        let epoch = self.sandbox.epoch();
        if std::mem::replace(&mut self.epoch, epoch) == epoch {
            return Ok(());
        }
        self.limiter.stop().check()?;
        let Some(running) = &mut self.running else { return Ok(()) };
        running.report_memory(&self.limiter);
        running.take_turn()
    }
}

impl<S: Send + 'static> Limited for Imports<S> {
    fn limiter(&mut self) -> &mut Limiter {
        &mut self.limiter
    }
}

impl<S> fuel::Host for Imports<S> {
    fn spend(&mut self, units: u32) -> Result<()> {
        self.running.iter_mut().try_for_each(|running| running.spend(units.into()))?;
        Ok(self.check_epoch()?)
    }
}

pub(in crate::engine) fn short(length: usize) -> Result<usize> {
    ensure!(length <= MOST_BYTES_AT_ONCE, "the guest asked to move {length} bytes in one call");
    Ok(length)
}

impl<S> scratch::Host for Imports<S> {}

impl<S> scratch::HostFile for Imports<S> {
    fn new(&mut self) -> Result<Resource<scratch::File>> {
        Ok(Resource::new_own(self.scratch()?.create()?))
    }

    fn read(&mut self, file: Resource<scratch::File>, offset: u64, length: u32) -> Result<Vec<u8>> {
        Ok(self.scratch()?.read(file.rep(), offset, short(length as usize)?)?)
    }

    fn write(&mut self, file: Resource<scratch::File>, offset: u64, bytes: Vec<u8>) -> Result<()> {
        short(bytes.len())?;
        Ok(self.scratch()?.write(file.rep(), offset, &bytes)?)
    }

    fn truncate(&mut self, file: Resource<scratch::File>, length: u64) -> Result<()> {
        Ok(self.scratch()?.truncate(file.rep(), length)?)
    }

    fn drop(&mut self, file: Resource<scratch::File>) -> Result<()> {
        self.scratch.remove(file.rep());
        Ok(())
    }
}

impl<S> random::Host for Imports<S> {
    fn bytes(&mut self, length: u32) -> Result<Vec<u8>> {
        self.check_epoch()?;
        let mut bytes = vec![0; short(length as usize)?];
        getrandom::fill(&mut bytes).map_err(|error| wasmtime::format_err!("no randomness: {error}"))?;
        Ok(bytes)
    }
}
