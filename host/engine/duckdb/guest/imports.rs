//! What DuckDB's guest can reach, beside scratch files and randomness. An error here stops it.

use std::time::SystemTime;

use wasmtime::Result;

use super::bindings::sqlcordon::engine::{files, time};
use crate::engine::duckdb::source::Snapshot;
use crate::engine::guest::{self, short};

pub(super) type Imports = guest::Imports<Snapshot>;

impl files::Host for Imports {
    fn size(&mut self, path: String) -> Result<Option<u64>> {
        Ok(self.snapshot()?.size(&path))
    }

    fn read(&mut self, path: String, offset: u64, length: u32) -> Result<Vec<u8>> {
        Ok(self.snapshot()?.read(&path, offset, short(length as usize)?)?)
    }

    fn find(&mut self, pattern: String) -> Result<Vec<String>> {
        Ok(self.snapshot()?.find(&pattern))
    }
}

impl time::Host for Imports {
    fn now(&mut self) -> Result<u64> {
        Ok(SystemTime::UNIX_EPOCH.elapsed()?.as_nanos() as u64)
    }
}
