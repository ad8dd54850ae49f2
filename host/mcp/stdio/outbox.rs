//! Lines on their way to standard output. The room for them is bounded, for the sake of a client that never reads.

use std::sync::Arc;

use bytes::Bytes;
use tokio::io::{AsyncWrite, AsyncWriteExt};
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender, unbounded_channel};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

const ROOM_BYTES: usize = 16 * 1024 * 1024;
/// Each line counts as at least this long, so that no more than 1,024 wait.
const SHORTEST_LINE_BYTES: usize = ROOM_BYTES / 1024;

/// With the room that it takes.
type Line = (Bytes, OwnedSemaphorePermit);

#[derive(Clone)]
pub(super) struct Outbox {
    lines: UnboundedSender<Line>,
    room: Arc<Semaphore>,
}

impl Outbox {
    /// The future writes what is sent, and ends after the last clone is dropped.
    pub(super) fn to(output: impl AsyncWrite + Unpin) -> (Self, impl Future<Output = ()>) {
        let (lines, outgoing) = unbounded_channel();
        (Self { lines, room: Arc::new(Semaphore::new(ROOM_BYTES)) }, write_lines(outgoing, output))
    }

    pub(super) async fn send(&self, line: Option<Bytes>) {
        let Some(line) = line else { return };
        if let Ok(room) = self.room.clone().acquire_many_owned(room_for(&line)).await {
            _ = self.lines.send((line, room));
        }
    }

    pub(super) async fn wait_for_room(&self) {
        drop(self.room.acquire().await);
    }
}

/// A line that is longer than all the room waits alone.
fn room_for(line: &[u8]) -> u32 {
    line.len().clamp(SHORTEST_LINE_BYTES, ROOM_BYTES) as u32
}

async fn write_lines(mut outgoing: UnboundedReceiver<Line>, mut output: impl AsyncWrite + Unpin) {
    while let Some((line, _room)) = outgoing.recv().await {
        // A client that has closed its end is about to end the input too.
        _ = output.write_all(&line).await.and(output.flush().await);
    }
}
