//! Standard input and output, coupled: a client that does not read its answers is not read from either.
//! Otherwise those answers would pile up in memory without end.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, Waker, ready};

use parking_lot::Mutex;
use tokio::io::{AsyncRead, AsyncWrite, ReadBuf};
use tokio_util::sync::CancellationToken;

/// A client may write this many messages ahead before it has to read.
const MOST_LINES_AHEAD: usize = 1024;

#[derive(Default)]
struct Backlog {
    /// Those read while the output was blocked, less those written since.
    lines: usize,
    is_blocked: bool,
    reader: Option<Waker>,
}

impl Backlog {
    fn note_output(&mut self, is_blocked: bool) {
        self.is_blocked = is_blocked;
        self.reader.take_if(|_| !is_blocked).into_iter().for_each(Waker::wake);
    }
}

pub(super) struct Input<R> {
    inner: R,
    backlog: Arc<Mutex<Backlog>>,
    ended: CancellationToken,
}

pub(super) struct Output<W> {
    inner: W,
    backlog: Arc<Mutex<Backlog>>,
}

/// `ended` is cancelled at the end of input.
pub(super) fn couple<R, W>(input: R, output: W, ended: CancellationToken) -> (Input<R>, Output<W>) {
    let backlog = Arc::<Mutex<Backlog>>::default();
    (Input { inner: input, backlog: backlog.clone(), ended }, Output { inner: output, backlog })
}

fn lines_in(bytes: &[u8]) -> usize {
    bytes.iter().filter(|byte| **byte == b'\n').count()
}

impl<R: AsyncRead + Unpin> AsyncRead for Input<R> {
    fn poll_read(mut self: Pin<&mut Self>, task: &mut Context<'_>, buffer: &mut ReadBuf<'_>) -> Poll<io::Result<()>> {
        let Self { inner, backlog, ended } = &mut *self;
        let mut backlog = backlog.lock();
        if backlog.is_blocked && backlog.lines > MOST_LINES_AHEAD {
            backlog.reader = Some(task.waker().clone());
            return Poll::Pending;
        }
        let (before, room) = (buffer.filled().len(), buffer.remaining());
        let outcome = ready!(Pin::new(inner).poll_read(task, buffer));
        if backlog.is_blocked {
            backlog.lines += lines_in(&buffer.filled()[before..]);
        }
        if room > 0 && buffer.remaining() == room {
            ended.cancel();
        }
        Poll::Ready(outcome)
    }
}

impl<W: AsyncWrite + Unpin> AsyncWrite for Output<W> {
    fn poll_write(mut self: Pin<&mut Self>, task: &mut Context<'_>, bytes: &[u8]) -> Poll<io::Result<usize>> {
        let outcome = Pin::new(&mut self.inner).poll_write(task, bytes);
        let mut backlog = self.backlog.lock();
        backlog.note_output(outcome.is_pending());
        if let Poll::Ready(Ok(count)) = outcome {
            backlog.lines = backlog.lines.saturating_sub(lines_in(&bytes[..count]));
        }
        outcome
    }

    /// Unless the output is a pipe on Linux, this is where it blocks.
    fn poll_flush(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        let outcome = Pin::new(&mut self.inner).poll_flush(task);
        self.backlog.lock().note_output(outcome.is_pending());
        outcome
    }

    fn poll_shutdown(mut self: Pin<&mut Self>, task: &mut Context<'_>) -> Poll<io::Result<()>> {
        Pin::new(&mut self.inner).poll_shutdown(task)
    }
}
