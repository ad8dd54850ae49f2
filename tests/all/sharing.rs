//! Organisations share the host's cores and memory.

use std::num::NonZero;
use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::time::Duration;

use bytesize::MIB;
use futures_util::future::join_all;
use sqlcordon::{
    BoxError, Capacity, Cordon, Datasource, Envelope, Gate, GateInput, Limit, LimitsProvider, Overrides, Request,
    Verdict,
};
use tokio::task::JoinSet;

use crate::support::*;

/// An organisation whose name starts with `quick` has a short timeout.
struct Timeouts;

impl LimitsProvider for Timeouts {
    async fn limits(&self, org: &str) -> Result<Overrides, BoxError> {
        let timeout = Duration::from_secs(if org.starts_with("quick") { 1 } else { 600 });
        Ok(Overrides::new().timeout(timeout).max_concurrent(1000).max_memory(4096 * MIB))
    }
}

fn host_with(capacity: Capacity) -> Cordon {
    builder().datasource(Datasource::sqlite("db", SHOP)).limits_provider(Timeouts).capacity(capacity).build().unwrap()
}

async fn ask(cordon: &Cordon, org: &str, sql: &str) -> Envelope {
    cordon.query(Request::new(sql).org(org)).await
}

/// Dropping the result cancels them.
async fn runaways(cordon: &Cordon, orgs: impl IntoIterator<Item = String>, sql: &str) -> JoinSet<Envelope> {
    let mut tasks = JoinSet::new();
    for org in orgs {
        let (cordon, request) = (cordon.clone(), Request::new(sql).pinned(&cordon.pin(&org).await));
        tasks.spawn(async move { cordon.query(request).await });
    }
    tokio::time::sleep(Duration::from_millis(500)).await;
    tasks
}

fn cores() -> usize {
    std::thread::available_parallelism().unwrap().get()
}

fn blames(envelope: Envelope) -> &'static str {
    let refusal = envelope.refusal.unwrap();
    assert_eq!(refusal.limit, Some(Limit::Timeout));
    let words = ["your organisation's other calls", "busy with other organisations"];
    let found = words.iter().position(|words| refusal.remediation.contains(words));
    found.map_or("the query", |place| ["itself", "the host"][place])
}

#[tokio::test]
async fn fifty_organisations_with_runaways_and_large_allowances_lock_nobody_out() {
    let cordon = host_with(Capacity::default());
    let mut pending = runaways(&cordon, (0..200).map(|number| format!("noisy{}", number % 50)), ENDLESS).await;
    for org in ["quiet", "noisy7"] {
        assert!(ask(&cordon, org, "SELECT count(*) FROM orders").await.data.is_some());
    }
    assert!(pending.try_join_next().is_none());
}

#[tokio::test]
async fn a_paused_guest_stops_at_its_deadline_with_its_fuel_and_says_whose_load_it_was() {
    let cordon = host_with(Capacity::default());
    assert_eq!(blames(ask(&cordon, "quick", ENDLESS).await), "the query");
    for envelope in join_all((0..8 * cores()).map(|_| ask(&cordon, "quick", ENDLESS))).await {
        assert!(envelope.usage.fuel > Some(0));
        assert_eq!(blames(envelope), "itself");
    }
    let _pending = runaways(&cordon, (0..8 * cores()).map(|number| format!("noisy{number}")), ENDLESS).await;
    assert_eq!(blames(ask(&cordon, "quick", ENDLESS).await), "the host");
}

#[tokio::test]
async fn a_wait_for_a_guest_says_whose_load_it_was() {
    let cordon = host_with(Capacity::default().max_guests(NonZero::new(1).unwrap()));
    let _pending = runaways(&cordon, ["noisy".to_owned()], ENDLESS).await;
    assert_eq!(blames(ask(&cordon, "quick", "SELECT 1").await), "the host");
    let short = shop(Overrides::new().timeout(Duration::from_secs(1))).pin("noisy").await;
    assert_eq!(blames(cordon.query(Request::new("SELECT 1").pinned(&short)).await), "itself");
}

#[tokio::test]
async fn a_query_waits_for_memory_that_others_hold_delays_nobody_and_uses_the_same_fuel() {
    let large = "SELECT length(zeroblob(30000000) || '')";
    let new_host = || host_with(Capacity::default().max_guest_memory(NonZero::new(160 * MIB).unwrap()));
    let (alone, cordon) = (ask(&new_host(), "large", large).await, new_host());
    let holder = "WITH RECURSIVE c(x) AS (SELECT length(zeroblob(40000000) || '') UNION ALL SELECT x + 1 FROM c) SELECT count(*) FROM c";
    let holding = runaways(&cordon, ["holder".to_owned()], holder).await;
    // Its guest has its memory once another call cannot get as much.
    while ask(&cordon, "quick", large).await.data.is_some() {}
    assert_eq!(blames(ask(&cordon, "quick", large).await), "the host");

    let mut waiting = runaways(&cordon, ["large".to_owned()], large).await;
    assert!(ask(&cordon, "small", "SELECT count(*) FROM orders").await.data.is_some());
    assert!(waiting.try_join_next().is_none());
    drop(holding);
    let late = waiting.join_next().await.unwrap().unwrap();
    assert_eq!(late.data, alone.data);
    assert!(late.usage.fuel.unwrap().abs_diff(alone.usage.fuel.unwrap()) < 100_000);
}

#[tokio::test(flavor = "multi_thread")]
async fn a_burst_on_a_slow_provider_takes_few_threads_and_no_organisation_loses_its_limits() {
    struct Slow(Arc<AtomicUsize>);

    impl LimitsProvider for Slow {
        async fn limits(&self, _org: &str) -> Result<Overrides, BoxError> {
            self.0.fetch_add(1, Ordering::Relaxed);
            std::thread::sleep(Duration::from_millis(300));
            Ok(Overrides::new().max_rows(7))
        }
    }

    let asked = Arc::new(AtomicUsize::new(0));
    let cordon = builder().limits_provider(Slow(asked.clone())).build().unwrap();
    let pins = join_all(std::iter::repeat_n("burst", 2000).chain(["other"]).map(|org| cordon.pin(org))).await;
    assert!(pins.iter().all(|pinned| pinned.limits().max_rows() == 7));
    assert!(asked.load(Ordering::Relaxed) < 100);
}

#[tokio::test]
async fn an_embedders_gate_can_use_the_callers_runtime() {
    struct Async;

    impl Gate for Async {
        fn name(&self) -> &str {
            "async"
        }

        fn check(&self, _: &GateInput<'_>) -> Result<Vec<Verdict>, BoxError> {
            let task = tokio::spawn(tokio::time::sleep(Duration::from_millis(1)));
            tokio::runtime::Handle::current().block_on(task)?;
            Ok(Vec::new())
        }
    }

    let cordon = builder().datasource(Datasource::sqlite("db", SHOP)).gate(Async).build().unwrap();
    assert_eq!(rows(&cordon, "SELECT 1").await, serde_json::json!([[1]]));
}
