//! All that the guest can reach. An error here stops it.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use wasmtime::component::Resource;
use wasmtime::error::Context as _;
use wasmtime::{Result, ensure};

use super::bindings::sqlcordon::engine::{clock, database, random, scratch};
use super::scratch::Scratch;
use super::snapshot::Snapshot;
use crate::sandbox::{Fence, Fenced};

/// The deadline cannot interrupt a host call, so each must be short.
const MOST_BYTES_IN_A_CALL: usize = 256 * 1024;

pub(super) struct Imports {
    pub(super) fence: Fence,
    snapshot: Option<Snapshot>,
    scratch: Scratch,
}

impl Imports {
    pub(super) fn new(fence: Fence) -> Self {
        Self { fence, snapshot: None, scratch: Scratch::new(0) }
    }

    pub(super) fn begin(&mut self, snapshot: Snapshot, max_scratch: u64) {
        self.snapshot = Some(snapshot);
        self.scratch = Scratch::new(max_scratch);
    }

    pub(super) fn end(&mut self) -> Option<Snapshot> {
        self.scratch = Scratch::new(0);
        self.snapshot.take()
    }

    fn snapshot(&self) -> Result<&Snapshot> {
        self.snapshot.as_ref().context("the guest read outside a query")
    }
}

impl Fenced for Imports {
    fn fence(&mut self) -> &mut Fence {
        &mut self.fence
    }
}

fn short(length: usize) -> Result<usize> {
    ensure!(length <= MOST_BYTES_IN_A_CALL, "the guest asked to move {length} bytes in one call");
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
