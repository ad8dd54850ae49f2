//! The clock and randomness, for the VFS and for the C library that SQLite is linked with.

use std::time::Duration;

use rsqlite_vfs::{OsCallback, VfsResult};

use crate::host::{clock, random};

pub struct System;

impl OsCallback for System {
    /// SQLite sleeps only while it waits for a lock, and the guest takes none.
    fn sleep(&self, _duration: Duration) {}

    fn random(&self, buffer: &mut [u8]) -> usize {
        buffer.copy_from_slice(&random::bytes(buffer.len() as u32));
        buffer.len()
    }

    fn epoch_timestamp_in_ms(&self) -> VfsResult<i64> {
        Ok(clock::now())
    }
}

const SUCCESS: i32 = 0;

#[unsafe(no_mangle)]
extern "C" fn sqlite_wasm_sleep(_microseconds: u32) {}

#[unsafe(no_mangle)]
extern "C" fn sqlite_wasm_now_ms(now: &mut i64) -> i32 {
    *now = clock::now();
    SUCCESS
}

#[unsafe(no_mangle)]
extern "C" fn sqlite_wasm_tz_offset(unix_seconds: i64, offset: &mut i32) -> i32 {
    *offset = clock::utc_offset(unix_seconds);
    SUCCESS
}

#[unsafe(no_mangle)]
unsafe extern "C" fn sqlite_wasm_random(start: *mut u8, length: usize) -> i32 {
    // SAFETY: sqlite-wasm-rs passes the parts of a mutable slice.
    System.random(unsafe { std::slice::from_raw_parts_mut(start, length) });
    SUCCESS
}
