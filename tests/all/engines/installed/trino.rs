//! Trino.

use super::server::Server;
use crate::engines::conformance::{self, tls_follows_the_url};
use crate::engines::subject::*;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the servers"]
async fn conforms() {
    let server = Server::start(Kind::Trino);
    let viewer = format!("viewer:{PASSWORD_IN_URL}@");
    let cases =
        server.tls_cases("SSL=true").into_iter().map(|(url, is_trusted)| (url.replace("admin@", &viewer), is_trusted));
    tls_follows_the_url(&cases.collect::<Vec<_>>()).await;
    conformance::in_full(server).await;
}
