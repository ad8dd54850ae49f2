//! Trino.

use serde_json::json;
use sqlcordon::{Datasource, Request};

use super::server::Server;
use crate::engines::conformance::{self, tls_follows_the_url};
use crate::engines::subject::*;
use crate::gates::plugin;
use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the servers"]
async fn conforms() {
    let server = Server::start(Kind::Trino);
    let viewer = format!("viewer:{PASSWORD_IN_URL}@");
    let cases =
        server.tls_cases("SSL=true").into_iter().map(|(url, is_trusted)| (url.replace("admin@", &viewer), is_trusted));
    tls_follows_the_url(&cases.collect::<Vec<_>>()).await;
    estimates_follow_the_connectors_statistics(&server).await;
    conformance::in_full(server).await;
}

async fn estimates_follow_the_connectors_statistics(server: &Server) {
    let gate = plugin("max-cost", json!({"max_cost": 100_000}));
    let cordon = builder().datasource(Datasource::new("db", server.url())).plugin(gate).build().unwrap();
    for (sql, is_costly) in [
        ("SELECT name FROM tpch.tiny.nation WHERE nationkey = ?", false),
        ("SELECT a.name FROM tpch.tiny.nation a, tpch.tiny.lineitem b WHERE a.nationkey > ?", true),
    ] {
        let envelope = cordon.check(Request::new(sql).param(1)).await;
        let details = Vec::from_iter(envelope.warnings.iter().map(|warning| warning.detail.contains("cost more")));
        assert_eq!((envelope.refusal, details), (None, Vec::from_iter(is_costly.then_some(true))), "{sql}");
    }
}
