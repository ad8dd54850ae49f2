//! MCP over standard input and output.
//!
//! rmcp opens the session and answers most messages. Plain tool calls are answered [directly](direct).

mod direct;
mod outbox;

use std::io;
use std::sync::Arc;
use std::time::Duration;

use futures_util::FutureExt;
use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use tokio::io::{AsyncBufReadExt, AsyncRead, AsyncReadExt, AsyncWriteExt, BufReader, DuplexStream, duplex};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;
use tokio_util::task::AbortOnDropHandle;

use super::Server;
use super::handler::Handler;
use direct::Direct;
use outbox::Outbox;

/// Lets quick calls that were piped in finish after the end of input, and lets cancelled calls be
/// answered after a shutdown. rmcp by itself would keep a runaway going for five seconds.
const GRACE: Duration = Duration::from_millis(250);
/// A longer line goes to rmcp in pieces of this size, and rmcp bounds the whole.
const PIECE_BYTES: usize = 64 * 1024;

pub(super) async fn serve(server: Server, org: Arc<str>) -> io::Result<()> {
    let cordon = server.cordon.clone();
    let ended = CancellationToken::new();
    // Waking a task is cheaper than waking the future that a runtime blocks on.
    let session = AbortOnDropHandle::new(tokio::spawn(converse(server, org, ended.clone())));

    let wind_up = async {
        tokio::select! {
            () = ended.cancelled() => sleep(GRACE).await,
            () = cordon.closing() => {}
        }
        cordon.shutdown().await;
        sleep(GRACE).await;
    };
    let outcome = tokio::select! {
        outcome = session => outcome.unwrap_or_else(|panic| Err(panic.into())),
        () = wind_up => Ok(()),
    };
    cordon.shutdown().await;
    outcome
}

/// Cancels `ended` at the end of input, and ends when all of that is answered.
async fn converse(server: Server, org: Arc<str>, ended: CancellationToken) -> io::Result<()> {
    let (input, output) = rmcp::transport::io::stdio_pipes();
    let (outbox, write) = Outbox::to(output);
    let ((to_rmcp, rmcp_input), (rmcp_output, from_rmcp)) = (duplex(PIECE_BYTES), duplex(PIECE_BYTES));
    let direct = Direct::new(server.clone(), org.clone(), outbox.clone());
    let peer = direct.peer();
    let session = async move {
        match (Handler { server, stdio_org: Some(org) }).serve((rmcp_input, rmcp_output)).await {
            Ok(service) => {
                peer.get_or_init(|| service.peer().clone());
                service.waiting().await.map(drop).map_err(io::Error::other)
            }
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(io::Error::other(error)),
        }
    };
    let ending = ended.drop_guard();
    let read = read_requests(input, direct, to_rmcp, outbox.clone()).inspect(move |_| drop(ending));
    let listen = async move { tokio::try_join!(biased; read, session).map(drop) };
    // Writing goes first, since a client is waiting for it. It outlasts an error, so that no answer is lost.
    let ((), outcome, ()) = tokio::join!(biased; write, listen, collect_lines(from_rmcp, outbox));
    outcome
}

async fn read_requests(
    input: impl AsyncRead + Unpin,
    direct: Direct,
    mut to_rmcp: DuplexStream,
    outbox: Outbox,
) -> io::Result<()> {
    let (mut input, mut piece, mut starts_a_line) = (BufReader::new(input), Vec::new(), true);
    while (&mut input).take(PIECE_BYTES as u64).read_until(b'\n', &mut piece).await? > 0 {
        let ends_a_line = piece.ends_with(b"\n");
        if !(starts_a_line && ends_a_line && direct.takes(&piece)) {
            to_rmcp.write_all(&piece).await?;
        }
        starts_a_line = ends_a_line;
        piece.clear();
        // The call starts before the next line is looked for.
        tokio::task::yield_now().await;
        // A client that does not read is not read from either. Its answers would pile up without end.
        outbox.has_room().await;
    }
    Ok(())
}

async fn collect_lines(from_rmcp: DuplexStream, outbox: Outbox) {
    let (mut from_rmcp, mut line) = (BufReader::new(from_rmcp), Vec::new());
    while let Ok(1..) = from_rmcp.read_until(b'\n', &mut line).await {
        outbox.send(std::mem::take(&mut line)).await;
    }
}
