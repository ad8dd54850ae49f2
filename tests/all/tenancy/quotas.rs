//! Rates and quotas.

use std::time::Duration;

use futures_util::future::join_all;
use serde_json::json;
use sqlcordon::{Cordon, Datasource, Org, Overrides, Per, Quota, Rate, RefusalKind, Request, Scope};

use super::saas;
use crate::support::admin::*;
use crate::support::server::*;
use crate::support::*;

fn host_of(org: Org) -> Cordon {
    let shop = Datasource::sqlite("shop", SHOP).scope(Scope::new().rows("*", "id > 0"));
    builder().datasource(shop).org(org.datasource("shop")).org(Org::new("other").datasource("shop")).build().unwrap()
}

fn ask(sql: &str) -> Request {
    Request::new(sql).org("acme")
}

#[tokio::test]
async fn a_rate_lets_its_burst_through_and_says_when_to_come_back() {
    let quota = Quota::per(Per::Month).calls(10);
    let cordon = host_of(Org::new("acme").rate(Rate::per_minute(2.try_into().unwrap())).quota(quota));
    let answers = join_all((0..5).map(|_| cordon.query(ask("SELECT 1")))).await;
    let refusals = Vec::from_iter(answers.into_iter().filter_map(|answer| answer.refusal));
    assert_eq!(refusals.len(), 3);
    for refusal in refusals {
        assert!(refusal.kind == RefusalKind::RateLimited && refusal.reason.contains("2/min") && refusal.is_retryable());
        assert!((1..=30_000).contains(&refusal.retry_after_ms.unwrap()));
    }
    assert_eq!(cordon.datasources("acme").await.data.unwrap().quota.unwrap().calls_left, Some(8));
    assert!(cordon.query(Request::new("SELECT 1").org("other")).await.refusal.is_none());
}

#[tokio::test(flavor = "multi_thread")]
async fn calls_that_come_at_once_do_not_pass_the_quota() {
    let cordon = host_of(Org::new("acme").quota(Quota::per(Per::Month).calls(7)));
    let answers = join_all((0..40).map(|_| cordon.query(ask("SELECT 1")))).await;
    assert_eq!(answers.iter().filter(|answer| answer.refusal.is_none()).count(), 7);
}

#[tokio::test]
async fn fuel_is_the_same_for_the_call_that_reads_the_catalog_and_runs_out() {
    let sql = "SELECT sum(id) FROM orders";
    let fuel_of = async |cordon: &Cordon, org: &str| cordon.query(ask(sql).org(org)).await.usage.fuel.unwrap();
    let unbounded = host_of(Org::new("acme"));
    let (first, second) = (fuel_of(&unbounded, "acme").await, fuel_of(&unbounded, "other").await);
    // The first finds its instance's cache warmed by the filter's probe.
    assert!(first <= second, "{first} {second}");

    let cordon = host_of(Org::new("acme").quota(Quota::per(Per::Month).fuel(first + 1)));
    assert_eq!(fuel_of(&cordon, "acme").await, first);
    assert_eq!(cordon.datasources("acme").await.data.unwrap().quota.unwrap().fuel_left, Some(1));
    fuel_of(&cordon, "acme").await;
    let refusal = cordon.query(ask(sql)).await.refusal.unwrap();
    assert!(refusal.kind == RefusalKind::QuotaExceeded && refusal.reason.contains("units of fuel for this month"));
}

#[tokio::test]
async fn time_in_the_queue_is_not_charged() {
    let limits = Overrides::new().max_concurrent(1).timeout(Duration::from_secs(600));
    let cordon =
        host_of(Org::new("acme").limits(limits).quota(Quota::per(Per::Month).run_time(Duration::from_secs(3600))));
    let hold_the_slot = tokio::time::timeout(Duration::from_millis(500), cordon.query(ask(ENDLESS)));
    let (_, waiting) = tokio::join!(biased; hold_the_slot, cordon.query(ask("SELECT 1")));
    assert!(waiting.refusal.is_none() && waiting.usage.elapsed_ms - waiting.usage.run_ms >= 400.0, "{waiting:?}");
}

#[test]
fn usage_survives_a_restart_and_a_kill_in_the_middle_of_a_call() {
    let site = Site::new(&saas(""));
    let mut host = Operated::start(&site);
    let free = host.sign_up("free", json!({"plan": "free"}));
    let timed = host.sign_up("timed", json!({"plan": "free", "quota": {"per": "month", "run_time": "300ms"}}));
    assert_eq!([host.outcome(&free), host.outcome(&free)], ["ok"; 2]);
    signal(host.mcp.process.0.id(), "TERM");
    assert_eq!(host.mcp.process.exit_code(), Some(0));

    let host = Operated::start(&site);
    assert_eq!(host.listing(&free)["quota"]["calls_left"], 1);
    assert_eq!(site.run(&["query", "app", "SELECT 1", "--org=free"]).code, Some(0));
    let _running = host.mcp.begin(&timed, execute(ENDLESS, "app"));
    let store = rusqlite::Connection::open(site.path("store.sqlite")).unwrap();
    let sql = "SELECT count(*) FROM sqlcordon_usage WHERE org = 'timed' AND run_us > 300000 AND fuel > 0";
    eventually("the running call is charged", || store.query_row(sql, [], |row| row.get(0)).unwrap_or(0) == 3);
    drop(host);

    let host = Operated::start(&site);
    for (token, amount) in [(&free, "3 calls"), (&timed, "300ms of run time")] {
        let (refusal, left) = (host.query(token, "SELECT 1")["refusal"].clone(), host.listing(token)["quota"].clone());
        assert!(
            refusal["kind"] == "quota_exceeded" && refusal["reason"].as_str().unwrap().contains(amount),
            "{refusal}"
        );
        assert!(refusal["remediation"].as_str().unwrap().contains(left["resets_at"].as_str().unwrap()));
        assert!(refusal["retry_after_ms"].as_u64().unwrap() <= 31 * 86_400_000);
    }
}
