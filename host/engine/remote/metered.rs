//! A socket that fails once it has read its allowance. Drivers buffer each row whole, however large.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::task::{Context, Poll, ready};

use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};

use super::reach::Socket;

/// The bytes that may still be read.
#[derive(Clone)]
pub(in crate::engine) struct Meter(Arc<AtomicU64>);

impl Meter {
    pub(in crate::engine) fn allow(&self, bytes: u64) {
        self.0.store(bytes, Relaxed);
    }

    pub(in crate::engine) fn left(&self) -> u64 {
        self.0.load(Relaxed)
    }
}

pub(in crate::engine) struct Metered {
    socket: Box<dyn Socket>,
    pub(in crate::engine) meter: Meter,
}

impl Metered {
    /// It starts without a bound.
    pub(in crate::engine) fn new(socket: Box<dyn Socket>) -> Self {
        Self { socket, meter: Meter(Arc::new(u64::MAX.into())) }
    }
}

impl AsyncRead for Metered {
    fn poll_read(mut self: Pin<&mut Self>, task: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        if self.meter.left() == 0 {
            return Poll::Ready(Err(io::Error::other("a row is too large")));
        }
        let before = buffer.filled().len();
        ready!(Pin::new(&mut self.socket).poll_read(task, buffer))?;
        let count = (buffer.filled().len() - before) as u64;
        self.meter.0.update(Relaxed, Relaxed, |left| left.saturating_sub(count));
        Poll::Ready(Ok(()))
    }
}

impl AsyncWrite for Metered {
    fn poll_write(mut self: Pin<&mut Self>, task: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        Pin::new(&mut self.socket).poll_write(task, bytes)
    }

    fn poll_flush(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_flush(task)
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.socket).poll_shutdown(task)
    }
}
