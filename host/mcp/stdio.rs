//! MCP over standard input and output.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use rmcp::ServiceExt;
use rmcp::service::ServerInitializeError;
use tokio::time::sleep;
use tokio_util::sync::CancellationToken;

use super::Server;
use super::handler::Handler;
use super::pipes;

/// Lets quick calls that were piped in finish after the end of input, and lets cancelled calls be
/// answered after a shutdown. rmcp by itself would keep a runaway going for five seconds.
const GRACE: Duration = Duration::from_millis(250);

pub(super) async fn serve(server: Server, org: Arc<str>) -> io::Result<()> {
    let cordon = server.cordon.clone();
    let (input, output) = rmcp::transport::io::stdio_pipes();
    let ended = CancellationToken::new();
    let transport = pipes::couple(input, output, ended.clone());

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
