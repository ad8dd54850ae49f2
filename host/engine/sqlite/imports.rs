//! What SQLite's guest can reach, beside scratch files and randomness. An error here stops it.

use jiff::Timestamp;
use jiff::tz::TimeZone;
use wasmtime::Result;

use super::bindings::sqlcordon::engine::{clock, database};
use super::snapshot::Snapshot;
use crate::engine::guest::{self, short};

pub(super) type Imports = guest::Imports<Snapshot>;

impl database::Host for Imports {
    fn size(&mut self) -> Result<u64> {
        Ok(self.snapshot()?.len())
    }

    fn read(&mut self, offset: u64, length: u32) -> Result<Vec<u8>> {
        Ok(self.snapshot()?.read(offset, short(length as usize)?)?)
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
