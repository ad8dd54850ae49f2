//! WASI with nothing granted. Runtimes such as Python's import it whether or not they use it.

use std::sync::Arc;
use std::thread;
use std::time::{Duration, Instant};

use async_trait::async_trait;
use bytes::Bytes;
use parking_lot::Mutex;
use tokio::io::AsyncWrite;
use wasmtime::Result;
use wasmtime::component::{HasSelf, Linker, Resource};
use wasmtime_wasi::cli::{IsTerminal, StdoutStream};
use wasmtime_wasi::clocks::WasiClocksView;
use wasmtime_wasi::p2::bindings::clocks::monotonic_clock;
use wasmtime_wasi::p2::{DynPollable, OutputStream, Pollable, StreamResult, subscribe};
use wasmtime_wasi::{WasiCtx, WasiCtxView, WasiView};

use super::imports::Imports;
use crate::limits::Stop;

/// Of standard error, in one call.
const LOGGED_BYTES: usize = 4096;
/// The deadline cannot interrupt a host call, so each must be short.
const MOST_BYTES_AT_ONCE: usize = 64 * 1024;
const NAP: Duration = Duration::from_millis(1);

pub(super) fn add_to_linker(linker: &mut Linker<Imports>) -> Result<()> {
    wasmtime_wasi::p2::add_to_linker_sync(linker)?;
    monotonic_clock::add_to_linker::<_, HasSelf<_>>(linker.allow_shadowing(true), |imports| imports)
}

/// No files, arguments, environment or input, as by default; and no sockets, which is not the default.
pub(super) fn with_nothing_granted(stderr: &Stderr) -> WasiCtx {
    let mut builder = WasiCtx::builder();
    builder.allow_tcp(false).allow_udp(false).allow_ip_name_lookup(false);
    builder.stderr(stderr.clone()).max_random_size(MOST_BYTES_AT_ONCE as u64).build()
}

impl WasiView for Imports {
    fn ctx(&mut self) -> WasiCtxView<'_> {
        WasiCtxView { ctx: &mut self.wasi, table: &mut self.handles }
    }
}

/// WASI's own clock, with timers that end at the deadline. Nothing else in it can block.
impl monotonic_clock::Host for Imports {
    fn now(&mut self) -> Result<u64> {
        self.clocks().now()
    }

    fn resolution(&mut self) -> Result<u64> {
        self.clocks().resolution()
    }

    fn subscribe_instant(&mut self, when: u64) -> Result<Resource<DynPollable>> {
        let now = self.now()?;
        self.subscribe_duration(when.saturating_sub(now))
    }

    fn subscribe_duration(&mut self, nanoseconds: u64) -> Result<Resource<DynPollable>> {
        let timer = Timer {
            started: Instant::now(),
            length: Duration::from_nanos(nanoseconds),
            stop: self.limiter.stop().clone(),
        };
        let timer = self.handles.push(timer)?;
        subscribe(&mut self.handles, timer)
    }
}

struct Timer {
    started: Instant,
    length: Duration,
    stop: Stop,
}

#[async_trait]
impl Pollable for Timer {
    /// The caller's runtime may be blocked, and its timers with it. So this sleeps briefly and looks again.
    async fn ready(&mut self) {
        while self.started.elapsed() < self.length && self.stop.check().is_ok() {
            tokio::task::yield_now().await;
            // A gate can wait on hundreds of timers, which then nap in turn.
            if self.stop.check().is_ok() {
                thread::sleep(NAP);
            }
        }
    }
}

/// Keeps the start of what is written, and takes the rest without complaint.
#[derive(Clone, Default)]
pub(super) struct Stderr(Arc<Mutex<Vec<u8>>>);

impl Stderr {
    pub(super) fn append(&self, bytes: &[u8]) {
        let mut kept = self.0.lock();
        let room = LOGGED_BYTES - kept.len();
        kept.extend_from_slice(&bytes[..bytes.len().min(room)]);
    }

    /// As one field of one event, which the log's format escapes.
    pub(super) fn log(&self, gate: &str) {
        let bytes = std::mem::take(&mut *self.0.lock());
        if !bytes.is_empty() {
            tracing::warn!(gate, text = String::from_utf8_lossy(&bytes).trim_end(), "a gate wrote to standard error");
        }
    }
}

impl IsTerminal for Stderr {
    fn is_terminal(&self) -> bool {
        false
    }
}

impl StdoutStream for Stderr {
    fn p2_stream(&self) -> Box<dyn OutputStream> {
        Box::new(self.clone())
    }

    /// Only WASI 0.3 uses this, which is not linked.
    fn async_stream(&self) -> Box<dyn AsyncWrite + Send + Sync> {
        Box::new(tokio::io::sink())
    }
}

#[async_trait]
impl Pollable for Stderr {
    async fn ready(&mut self) {}
}

impl OutputStream for Stderr {
    fn write(&mut self, bytes: Bytes) -> StreamResult<()> {
        self.append(&bytes);
        Ok(())
    }

    fn flush(&mut self) -> StreamResult<()> {
        Ok(())
    }

    fn check_write(&mut self) -> StreamResult<usize> {
        Ok(MOST_BYTES_AT_ONCE)
    }
}
