//! Servers that lack some of what we send. These are stand-ins: real PostgreSQL and MySQL, behind a proxy that
//! swaps words.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use serde_json::json;
use sqlcordon::{Datasource, Limit, Overrides, RefusalKind, Request, Scope};

use super::server::Server;
use crate::engines::conformance::until_runaways_are;
use crate::engines::connect;
use crate::engines::dialects::Sql;
use crate::engines::proxy::Proxy;
use crate::engines::subject::*;
use crate::support::*;

async fn with_swap(server: &Server, swap: [&str; 2]) -> (std::sync::Arc<Proxy>, String) {
    let proxy = Proxy::to(server.port, Some(swap)).await;
    let url = server.through(proxy.port, &server.url());
    (proxy, url)
}

fn doctor(url: &str) -> String {
    tokio::task::block_in_place(|| run(&["doctor", url]).stdout)
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the servers"]
async fn a_stand_in_for_a_relative_of_postgres_is_used_only_as_far_as_is_safe() {
    let server = Server::start(Kind::Postgres);
    for swap in
        [["cursor_tuple", "cursor_other"], ["DEALLOCATE ALL", "DEALLOCATE ()!"], ["PostgreSQL 1", "CockroachDB "]]
    {
        let (proxy, url) = with_swap(&server, swap).await;
        let datasource = Datasource::new("db", &*url).scope(Scope::new().table("parts").sensitive("parts.label"));
        let cordon =
            builder().datasource(datasource).limits(Overrides::new().timeout(Duration::from_secs(2))).build().unwrap();
        let data = cordon.query(Request::new("SELECT * FROM parts WHERE id = $1").param(1)).await.into_result();
        assert_eq!(json(data.unwrap().rows), json!([[1, "***"]]));
        assert_eq!(refusal(&cordon, Sql::of(Kind::Postgres).runaway).await.limit, Some(Limit::Timeout));
        until_runaways_are(&server, 0).await;
        assert!(proxy.has_swapped.load(Relaxed));
        assert_eq!(doctor(&url).contains("CockroachDB is untested"), swap[1].contains("Cockroach"));
    }

    let (_proxy, url) = with_swap(&server, ["LOCAL standard_", "LOCAL nonesuch_"]).await;
    let cordon = connect(&url, Overrides::new());
    assert_eq!(rows(&cordon, "SELECT 'a'").await, json!([["a"]]));
    assert_eq!(refusal(&cordon, r"SELECT '\'").await.kind, RefusalKind::UnscopableSql);
    for swap in [["statement_timeout", "statement_nothing"], ["BEGIN READ ONLY", "BEGIN READ NONE"]] {
        let (_proxy, url) = with_swap(&server, swap).await;
        assert_eq!(refusal(&connect(&url, Overrides::new()), "SELECT 1").await.kind, RefusalKind::Dsn);
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the servers"]
async fn a_stand_in_for_a_relative_of_mysql_never_runs_without_a_word() {
    let server = Server::start(Kind::Mysql);
    let (_proxy, url) = with_swap(&server, ["VERSION()", "'8-TiDB' "]).await;
    assert!(doctor(&url).contains("has no read-only mode"));
    // MySQL lacks the setting that stands for Vitess's timeout, and so plays one that is too old.
    for swap in [["VERSION()", "'Vitess' "], ["TRANSACTION READ ONLY", "TRANSACTION READ NONE"]] {
        let (_proxy, url) = with_swap(&server, swap).await;
        assert!(query(&connect(&url, Overrides::new()), "SELECT 1").await.refusal.is_some(), "{swap:?}");
    }
}
