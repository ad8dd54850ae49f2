//! MCP over standard input and output.
//!
//! rmcp speaks the protocol. Each line is checked on its way to rmcp, and queued on its way out.

mod batches;
mod outbox;

use std::io;
use std::time::Duration;

use bytes::Bytes;
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream, duplex};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::handler::Handler;
use super::{Server, batch, incoming, reply};
use crate::caller::Caller;
use batches::Batches;
use outbox::Outbox;

/// Lets quick calls that were piped in finish after the end of input, and lets cancelled calls be
/// answered after a shutdown. rmcp by itself would keep a runaway going for five seconds.
const GRACE: Duration = Duration::from_millis(250);
/// After the end of input, a client has this long to read the last answers.
const TIME_TO_READ: Duration = Duration::from_secs(5);
/// rmcp's own bound. It skips a longer line, and answers it with an error.
const LONGEST_LINE: u64 = 16 * 1024 * 1024;
const PIPE_BYTES: usize = 64 * 1024;
const BYTE_ORDER_MARK: &[u8] = "\u{feff}".as_bytes();

pub(super) async fn serve(server: Server, caller: Caller) -> io::Result<()> {
    let (cordon, ended) = (server.cordon.clone(), CancellationToken::new());
    let wind_up = async {
        tokio::select! {
            () = ended.cancelled() => sleep(GRACE).await,
            () = cordon.closing() => {}
        }
        cordon.shutdown().await;
        sleep(if ended.is_cancelled() { TIME_TO_READ } else { GRACE }).await;
    };
    let outcome = tokio::select! {
        outcome = run_session(server, caller, ended.clone()) => outcome,
        () = wind_up => Ok(()),
    };
    cordon.shutdown().await;
    outcome
}

/// Cancels `ended` at the end of input, and ends when all of that is answered.
async fn run_session(server: Server, caller: Caller, ended: CancellationToken) -> io::Result<()> {
    let (input, output) = rmcp::transport::io::stdio_pipes();
    let (outbox, write) = Outbox::to(output);
    let ((to_rmcp, rmcp_input), (rmcp_output, from_rmcp)) = (duplex(PIPE_BYTES), duplex(PIPE_BYTES));
    let cordon = server.cordon.clone();
    let session = async move {
        match (Handler { server, stdio_caller: Some(caller) }).serve((rmcp_input, rmcp_output)).await {
            Ok(service) => service.waiting().await.map(drop).map_err(io::Error::other),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(io::Error::other(error)),
        }
    };
    let (replies, batches) = (outbox.clone(), &Batches::default());
    let read = async move {
        let (_ending, mut to_rmcp) = (ended.drop_guard(), to_rmcp);
        read_requests(input, &mut to_rmcp, replies, batches).await?;
        // Calls that were piped in at a first start have yet to begin.
        cordon.wait_until_loaded().await;
        Ok(())
    };
    let listen = async move { tokio::try_join!(biased; read, session).map(drop) };
    // Writing goes on after an error, so that no answer is lost.
    let ((), outcome, ()) = tokio::join!(biased; write, listen, collect_lines(from_rmcp, outbox, batches));
    outcome
}

async fn read_requests(
    input: impl AsyncRead + Unpin,
    to_rmcp: &mut DuplexStream,
    outbox: Outbox,
    batches: &Batches,
) -> io::Result<()> {
    let (mut input, mut is_in_long_line) = (BufReader::new(input), false);
    loop {
        // A client that does not read is not read from either. Its answers would pile up without end.
        outbox.wait_for_room().await;
        // Without this, a burst of lines could all be read before the first answer takes any room.
        tokio::task::yield_now().await;
        let mut line = Vec::new();
        if (&mut input).take(LONGEST_LINE + 1).read_until(b'\n', &mut line).await? == 0 {
            return Ok(());
        }
        let message = line.strip_prefix(BYTE_ORDER_MARK).unwrap_or(&line).trim_ascii();
        if is_in_long_line || line.len() as u64 > LONGEST_LINE {
            is_in_long_line = !line.ends_with(b"\n");
            to_rmcp.write_all(&line).await?;
        } else if !message.is_empty() {
            let (messages, answer) = check(message, batches);
            outbox.send(answer).await;
            for message in messages {
                outbox.send(batches.notice(&message)).await;
                to_rmcp.write_all(&as_line(message.into())).await?;
            }
        }
    }
}

/// Gives the messages for rmcp, and any line to answer with at once.
fn check(message: &[u8], batches: &Batches) -> (Vec<Bytes>, Option<Bytes>) {
    if batch::is_batch(message) {
        return batches.begin(message);
    }
    match incoming::shrink_or_reject(message) {
        Ok(message) => (vec![message.into()], None),
        Err(error) => (Vec::new(), Some(as_line(error).into())),
    }
}

fn as_line(mut message: Vec<u8>) -> Vec<u8> {
    message.push(b'\n');
    message
}

async fn collect_lines(from_rmcp: DuplexStream, outbox: Outbox, batches: &Batches) {
    let (mut from_rmcp, mut line) = (BufReader::new(from_rmcp), Vec::new());
    while let Ok(1..) = from_rmcp.read_until(b'\n', &mut line).await {
        outbox.send(batches.gather(reply::fill_in(std::mem::take(&mut line).into()))).await;
    }
}
