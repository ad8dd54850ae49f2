//! MCP over standard input and output.

use std::io;
use std::pin::Pin;
use std::sync::Arc;
use std::task::{Context, Poll, ready};
use std::time::Duration;

use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use tokio::io::{AsyncRead, ReadBuf};
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::Server;
use super::handler::Handler;

/// Lets quick calls that were piped in finish after the end of input, and lets cancelled calls be
/// answered after a shutdown. rmcp by itself would keep a runaway going for five seconds.
const GRACE: Duration = Duration::from_millis(250);

pub(super) async fn serve(server: Server, org: Arc<str>) -> io::Result<()> {
    let cordon = server.cordon.clone();
    let (input, output) = rmcp::transport::io::stdio_pipes();
    let ended = CancellationToken::new();
    let transport = (Watched { input, ended: ended.clone() }, output);

    let session = async {
        match (Handler { server, stdio_org: Some(org) }).serve(transport).await {
            Ok(service) => service.waiting().await.map(drop).map_err(io::Error::other),
            Err(ServerInitializeError::ConnectionClosed(_)) => Ok(()),
            Err(error) => Err(io::Error::other(error)),
        }
    };
    let wind_up = async {
        tokio::select! {
            () = ended.cancelled() => sleep(GRACE).await,
            () = cordon.closing() => {}
        }
        cordon.shutdown().await;
        sleep(GRACE).await;
    };
    let outcome = tokio::select! {
        outcome = session => outcome,
        () = wind_up => Ok(()),
    };
    cordon.shutdown().await;
    outcome
}

/// Says when its input has ended.
struct Watched<R> {
    input: R,
    ended: CancellationToken,
}

impl<R: AsyncRead + Unpin> AsyncRead for Watched<R> {
    fn poll_read(
        mut self: Pin<&mut Self>,
        context: &mut Context<'_>,
        buffer: &mut ReadBuf<'_>,
    ) -> Poll<io::Result<()>> {
        let room = buffer.remaining();
        let outcome = ready!(Pin::new(&mut self.input).poll_read(context, buffer));
        if room > 0 && buffer.remaining() == room {
            self.ended.cancel();
        }
        Poll::Ready(outcome)
    }
}
