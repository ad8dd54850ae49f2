//! Every runaway ends. How soon is for the benchmark to say.

use std::time::Duration;

use serde_json::json;
use sqlcordon::{Limit, Overrides, RefusalKind, Request};

use crate::support::*;

const MIB: u64 = 1 << 20;

/// 200,000 different rows of 200 bytes each, in no order.
const WIDE_ROWS: &str = "SELECT printf('%0200d', value * 7919 % 200003) AS k FROM generate_series(1, 200000)";

#[tokio::test]
async fn every_runaway_ends_at_the_deadline_or_the_memory_cap() {
    let cordon = shop(Overrides::new().timeout(Duration::from_millis(30)).max_concurrent(1));
    let patient = shop(Overrides::new()).pin("default").await;
    for sql in include_str!("../../fixtures/runaways.sql").lines() {
        let refusal = refusal(&cordon, sql).await;
        let expected = ["query exceeded 0.03s", "query exceeded 256MiB of memory"];
        assert!(expected.contains(&refusal.reason.as_str()), "{sql}: {refusal}");
        assert!(cordon.query(Request::new("SELECT 1").pinned(&patient)).await.data.is_some());
    }
}

#[tokio::test]
async fn the_deadline_interrupts_one_large_fill() {
    let fill = "SELECT length(zeroblob(900000000) || '')";
    let roomy = Overrides::new().max_memory(4000 * MIB);
    // Without chunks, fuel is charged for all of a fill before it starts.
    let stopped = query(&shop(roomy.timeout(Duration::from_millis(100))), fill).await;
    assert_eq!(stopped.refusal.unwrap().limit, Some(Limit::Timeout));
    assert!(stopped.usage.fuel.unwrap() < 900_000_000);
}

#[tokio::test]
async fn each_exhausted_resource_names_its_own_limit_and_leaves_the_host_usable() {
    let deep = "SELECT printf('%.*c', 25000, 'a') LIKE replace(printf('%.*c', 24000, 'a'), 'a', '%a')";
    let sort = format!("{WIDE_ROWS} ORDER BY k");
    for (limits, sql, limit, number) in [
        (Overrides::new().max_fuel(20_000_000), ENDLESS, Limit::Fuel, "20000000"),
        (Overrides::new().max_memory(16 * MIB), "SELECT length(hex(zeroblob(9000000)))", Limit::Memory, "16MiB"),
        (Overrides::new().max_scratch(MIB), &sort, Limit::Scratch, "1MiB"),
        (Overrides::new(), deep, Limit::Stack, "1024 KiB"),
    ] {
        let cordon = shop(limits);
        let refusal = refusal(&cordon, sql).await;
        assert_eq!(refusal.limit, Some(limit), "{refusal}");
        assert!(refusal.reason.contains(number), "{refusal}");
        assert_eq!(rows(&cordon, "SELECT count(*) FROM orders").await, json!([[200]]));
    }
}

#[tokio::test]
async fn fuel_is_reported_and_repeats_exactly() {
    let cordon = shop(Overrides::new());
    let fuel = async || query(&cordon, "SELECT sum(total) FROM order_totals").await.usage.fuel.unwrap();
    let cold = fuel().await;
    let other = query(&shop(Overrides::new()), "SELECT sum(total) FROM order_totals").await.usage.fuel.unwrap();
    assert_eq!(cold, other);
    assert!(fuel().await <= cold);
}

#[tokio::test]
async fn no_instance_passes_to_another_organisation_or_survives_a_trap() {
    let cordon = shop(Overrides::new().max_fuel(300_000_000));
    let memory = async |org, sql| cordon.query(Request::new(sql).org(org)).await.usage.memory_bytes.unwrap();
    // Memory never shrinks, so its size tells a used instance from a new one.
    let grown = memory("a", "SELECT length(hex(zeroblob(3000000)))").await;
    assert!(memory("b", "SELECT 1").await < grown);
    assert_eq!(memory("a", "SELECT 1").await, grown);
    assert_eq!(memory("a", ENDLESS).await, grown);
    assert!(memory("a", "SELECT 1").await < grown);
}

#[tokio::test]
async fn a_sort_or_distinct_larger_than_memory_spills_and_finishes() {
    let cordon = shop(Overrides::new().max_memory(12 * MIB).timeout(Duration::from_secs(120)));
    let sorted = format!("SELECT CAST(k AS INT) FROM ({WIDE_ROWS}) ORDER BY k DESC");
    assert_eq!(rows(&cordon, &sorted).await[0], json!([200_002]));
    let distinct = "SELECT count(DISTINCT printf('%0200d', value % 100000)) FROM generate_series(1, 200000)";
    assert_eq!(rows(&cordon, distinct).await, json!([[100_000]]));
}

#[tokio::test]
async fn cached_pages_do_not_cost_a_query_its_memory() {
    let database = Database::new(
        "CREATE TABLE t(x); WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 20000)
         INSERT INTO t SELECT zeroblob(1000) FROM n",
    );
    let cordon = host(&database.path, Overrides::new().max_memory(32 * MIB));
    // Pages are kept from their second scan on.
    let sql = "SELECT length(randomblob((SELECT sum(length(hex(x))) FROM t) / 4 + sum(length(hex(x))) / 4)) FROM t";
    assert_eq!(rows(&cordon, sql).await, json!([[20_000_000]]));
}

#[tokio::test]
async fn dropping_the_future_stops_the_guest() {
    let cordon = shop(Overrides::new().timeout(Duration::from_secs(3600)).max_concurrent(1));
    assert!(tokio::time::timeout(Duration::from_millis(200), query(&cordon, ENDLESS)).await.is_err());
    // The only slot is given up when the guest has stopped, and not before.
    let next = tokio::time::timeout(Duration::from_secs(60), rows(&cordon, "SELECT 1")).await;
    assert_eq!(next.unwrap(), json!([[1]]));
}

#[cfg(target_os = "linux")]
#[tokio::test]
async fn the_deadline_holds_while_the_runtime_is_blocked() {
    let database = Database::new("CREATE TABLE t(x)");
    let cordon = host(&database.path, Overrides::new().timeout(Duration::from_secs(1)));
    let call = tokio::spawn(async move { refusal(&cordon, ENDLESS).await });
    let is_running = || open_files(std::process::id()).contains(&database.path);
    while !is_running() && !call.is_finished() {
        tokio::task::yield_now().await;
    }
    eventually("the guest stops and its snapshot is released", || !is_running());
    assert_eq!(call.await.unwrap().limit, Some(Limit::Timeout));
}

#[tokio::test]
async fn shutting_down_cancels_running_and_later_calls() {
    let cordon = shop(Overrides::new());
    let (running, ()) = tokio::join!(refusal(&cordon, ENDLESS), cordon.shutdown());
    assert_eq!(running.kind, RefusalKind::Cancelled);
    assert_eq!(refusal(&cordon, "SELECT 1").await.kind, RefusalKind::Cancelled);
}

#[tokio::test]
async fn a_temporary_table_spills_whatever_the_order_of_its_keys() {
    let scattered = "SELECT count(DISTINCT printf('%d%.500c', value * 2654435761 % 4294967291, 'x')) FROM generate_series(1, 40000)";
    assert_eq!(rows(&shop(Overrides::new().max_memory(8 << 20)), scattered).await, serde_json::json!([[40_000]]));
}
