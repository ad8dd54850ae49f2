//! All that the guest can reach. An error here stops it.

use std::sync::Arc;

use jiff::Timestamp;
use jiff::tz::TimeZone;
use wasmtime::component::Resource;
use wasmtime::error::Context as _;
use wasmtime::{Result, ensure};

use super::bindings::sqlcordon::engine::{clock, database, random, scratch};
use super::scratch::Scratch;
use super::snapshot::Snapshot;
use crate::call::Call;
use crate::limits::Stopped;
use crate::sandbox::{Job, Limited, Limiter};
use crate::semaphore::Permit;

/// The deadline cannot interrupt these functions, so each must be short.
const MOST_BYTES_AT_ONCE: usize = 256 * 1024;

pub(super) struct Imports {
    pub(super) limiter: Limiter,
    running: Option<Running>,
    scratch: Scratch,
}

/// The call that a guest is working for.
pub(super) struct Running {
    call: Arc<Call>,
    snapshot: Snapshot,
    job: Job,
    /// What was left when the call's usage was last brought up to date.
    fuel_left: u64,
}

impl Running {
    /// Waits for a core.
    pub(super) fn start(call: &Arc<Call>, snapshot: Snapshot, fuel: u64) -> Result<Self, Stopped> {
        let job = call.resources.cores.add_job(&call.caller.org);
        let mut running = Self { call: call.clone(), snapshot, job, fuel_left: fuel };
        running.take_turn(fuel).map(|()| running)
    }

    fn take_turn(&mut self, fuel_left: u64) -> Result<(), Stopped> {
        self.report_fuel(fuel_left);
        let outcome = self.job.take_turn(&self.call.stop);
        let paused = &mut self.call.progress.lock().paused;
        let earlier = paused.map(|(time, _)| time).unwrap_or_default();
        *paused = Some((earlier + std::mem::take(&mut self.job.paused), self.job.paused_by));
        outcome
    }

    /// This is done as the guest runs, since under load the caller may be answered before the guest has ended.
    fn report_fuel(&mut self, fuel_left: u64) {
        let spent = std::mem::replace(&mut self.fuel_left, fuel_left).saturating_sub(fuel_left);
        *self.call.progress.lock().usage.fuel.get_or_insert(0) += spent;
    }
}

impl Imports {
    pub(super) fn new(limiter: Limiter) -> Self {
        Self { limiter, running: None, scratch: Scratch::new(0) }
    }

    pub(super) fn begin(&mut self, running: Running, host_memory: Option<Permit>) {
        self.scratch = Scratch::new(running.call.limits.max_scratch());
        (self.running, self.limiter.host_memory) = (Some(running), host_memory);
    }

    /// Reports the usage, frees the core, and gives back what [`Self::begin`] was given.
    pub(super) fn end(&mut self, fuel_left: u64) -> (Option<Snapshot>, Option<Permit>) {
        self.scratch = Scratch::new(0);
        let snapshot = self.running.take().map(|mut running| {
            running.report_fuel(fuel_left);
            let usage = &mut running.call.progress.lock().usage;
            usage.memory_bytes = usage.memory_bytes.max(Some(self.limiter.memory_bytes()));
            running.snapshot
        });
        (snapshot, self.limiter.host_memory.take())
    }

    fn snapshot(&self) -> Result<&Snapshot> {
        Ok(&self.running.as_ref().context("the guest read outside a query")?.snapshot)
    }
}

impl Limited for Imports {
    fn limiter(&mut self) -> &mut Limiter {
        &mut self.limiter
    }

    fn on_tick(&mut self, fuel_left: u64) -> Result<(), Stopped> {
        self.running.as_mut().map_or(Ok(()), |running| running.take_turn(fuel_left))
    }
}

fn short(length: usize) -> Result<usize> {
    ensure!(length <= MOST_BYTES_AT_ONCE, "the guest asked to move {length} bytes in one call");
    Ok(length)
}

impl database::Host for Imports {
    fn size(&mut self) -> Result<u64> {
        Ok(self.snapshot()?.len())
    }

    fn read(&mut self, offset: u64, length: u32) -> Result<Vec<u8>> {
        Ok(self.snapshot()?.read(offset, short(length as usize)?)?)
    }
}

impl scratch::Host for Imports {}

impl scratch::HostFile for Imports {
    fn new(&mut self) -> Result<Resource<scratch::File>> {
        Ok(Resource::new_own(self.scratch.create()?))
    }

    fn read(&mut self, file: Resource<scratch::File>, offset: u64, length: u32) -> Result<Vec<u8>> {
        Ok(self.scratch.read(file.rep(), offset, short(length as usize)?)?)
    }

    fn write(&mut self, file: Resource<scratch::File>, offset: u64, bytes: Vec<u8>) -> Result<()> {
        short(bytes.len())?;
        Ok(self.scratch.write(file.rep(), offset, &bytes)?)
    }

    fn truncate(&mut self, file: Resource<scratch::File>, length: u64) -> Result<()> {
        Ok(self.scratch.truncate(file.rep(), length)?)
    }

    fn drop(&mut self, file: Resource<scratch::File>) -> Result<()> {
        self.scratch.remove(file.rep());
        Ok(())
    }
}

impl clock::Host for Imports {
    fn now(&mut self) -> Result<i64> {
        Ok(Timestamp::now().as_millisecond())
    }

    fn utc_offset(&mut self, unix_seconds: i64) -> Result<i32> {
        Ok(TimeZone::system().to_offset(Timestamp::from_second(unix_seconds)?).seconds())
    }
}

impl random::Host for Imports {
    fn bytes(&mut self, length: u32) -> Result<Vec<u8>> {
        let mut bytes = vec![0; short(length as usize)?];
        getrandom::fill(&mut bytes).map_err(|error| wasmtime::format_err!("no randomness: {error}"))?;
        Ok(bytes)
    }
}
