//! Accepts connections, and bounds what each can hold on to.

use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use hyper::server::conn::http1;
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::sync::Semaphore;
use tokio_io_timeout::TimeoutStream;

use crate::Cordon;

/// Of the request line and all headers together.
const MAX_HEAD_BYTES: usize = 32 * 1024;
/// Such as running out of descriptors, which passes.
const PAUSE_AFTER_ACCEPT_ERROR: Duration = Duration::from_millis(100);
const TIME_FOR_LAST_ANSWERS: Duration = Duration::from_secs(1);

/// Returns once the host has shut down.
pub(super) async fn serve(listener: TcpListener, routes: Router, cordon: &Cordon) {
    let places = Arc::new(Semaphore::new(cordon.deployment().http.max_connections.get() as usize));
    let connections = GracefulShutdown::new();
    let accept_all = async {
        while let Ok(place) = places.clone().acquire_owned().await {
            let stream = match listener.accept().await {
                Ok((stream, _)) => stream,
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(PAUSE_AFTER_ACCEPT_ERROR).await;
                    continue;
                }
            };
            _ = stream.set_nodelay(true);
            let idle_timeout = cordon.deployment().http.idle_timeout.0;
            let mut stream = TimeoutStream::new(stream);
            stream.set_write_timeout(Some(idle_timeout));
            let connection = http1::Builder::new()
                .timer(TokioTimer::new())
                // This also runs between requests, and so ends an idle connection.
                .header_read_timeout(idle_timeout)
                .max_buf_size(MAX_HEAD_BYTES)
                .serve_connection(TokioIo::new(Box::pin(stream)), TowerToHyperService::new(routes.clone()));
            let connection = connections.watch(connection);
            tokio::spawn(async move {
                _ = connection.await;
                drop(place);
            });
        }
    };
    tokio::select! {
        () = accept_all => {}
        () = cordon.closing() => {}
    }
    drop(listener);
    _ = tokio::time::timeout(TIME_FOR_LAST_ANSWERS, connections.shutdown()).await;
    cordon.shutdown().await;
}
