//! Accepts connections, and bounds what each can hold on to.

use std::time::Duration;

use axum::Router;
use axum::http::{HeaderValue, Request, header};
use futures_util::TryFutureExt;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::{Service, service_fn};
use hyper_util::rt::{TokioIo, TokioTimer};
use hyper_util::server::graceful::GracefulShutdown;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio_io_timeout::TimeoutStream;

use super::registry::Registry;
use crate::Cordon;

/// Of the request line and all headers together.
const MAX_HEAD_BYTES: usize = 32 * 1024;
/// An error such as running out of descriptors passes after a while.
const PAUSE_AFTER_ACCEPT_ERROR: Duration = Duration::from_millis(100);
const PAUSE_WHILE_FULL: Duration = Duration::from_millis(5);
const TIME_FOR_LAST_ANSWERS: Duration = Duration::from_secs(1);

/// Returns once the host has shut down.
pub(crate) async fn serve(listener: TcpListener, routes: Router, cordon: &Cordon) {
    let registry = Registry::new(cordon.deployment().http.max_connections.get());
    let connections = GracefulShutdown::new();
    let accept_all = async {
        loop {
            let stream = match listener.accept().await {
                Ok((stream, _)) => stream,
                Err(error) => {
                    tracing::warn!(%error, "cannot accept a connection");
                    tokio::time::sleep(PAUSE_AFTER_ACCEPT_ERROR).await;
                    continue;
                }
            };
            let entry = loop {
                match registry.try_add() {
                    Some(entry) => break entry,
                    None => tokio::time::sleep(PAUSE_WHILE_FULL).await,
                }
            };
            let (routes, registry, handle, host) =
                (TowerToHyperService::new(routes.clone()), registry.clone(), entry.clone(), cordon.clone());
            let service = service_fn(move |mut request: Request<Incoming>| {
                request.extensions_mut().insert(handle.clone());
                let (registry, host) = (registry.clone(), host.clone());
                routes.call(request).map_ok(move |mut response| {
                    // A connection that is never idle for long must give up its place too.
                    if registry.is_full() || host.is_draining() {
                        response.headers_mut().insert(header::CONNECTION, HeaderValue::from_static("close"));
                    }
                    response
                })
            });
            _ = stream.set_nodelay(true);
            let idle_timeout = cordon.deployment().http.idle_timeout.0;
            let mut stream = TimeoutStream::new(stream);
            stream.set_write_timeout(Some(idle_timeout));
            let connection = http1::Builder::new()
                .timer(TokioTimer::new())
                // This also runs between requests, and so ends an idle connection.
                .header_read_timeout(idle_timeout)
                // hyper then keeps a body until it is written, and does not copy it.
                .writev(true)
                .max_buf_size(MAX_HEAD_BYTES)
                .serve_connection(TokioIo::new(Box::pin(stream)), service);
            let connection = connections.watch(connection);
            tokio::spawn(async move {
                entry.close.run_until_cancelled(connection).await;
                entry.remove();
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
