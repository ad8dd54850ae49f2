//! The engine's estimate, as the example gate `max-cost` uses it.

use serde_json::json;
use sqlcordon::{Overrides, RefusalKind, Tier};

use super::*;

async fn outcome(cordon: &Cordon, request: Request) -> String {
    cordon.query(request).await.refusal.map_or("ok".to_owned(), |refusal| refusal.to_string())
}

const TOO_COSTLY: &str = "governance: the engine expects this query to cost more than is allowed";
const UNKNOWN: &str = "governance: there is no estimate of this statement's cost";

/// The database has the table `parts`, and `placeholder` is for an integer.
pub async fn estimates_tell_cheap_from_costly(url: &str, placeholder: &str, max_cost: u64) {
    let sources = Vec::from_iter((0..40).map(|n| format!("parts p{n}")));
    // It would never end, so its refusal also shows that it did not run.
    let costly = format!("SELECT max(p0.id + p39.id) FROM {} WHERE p0.id > {placeholder}", sources.join(", "));
    for scope in [None, Some(Scope::new().rows("parts", "id < 1000"))] {
        let datasource = scope.into_iter().fold(Datasource::new("db", url), Datasource::scope);
        let gate = plugin("max-cost", json!({"max_cost": max_cost})).tier(Tier::Enforce);
        let limits = Overrides::new().timeout(Duration::from_secs(120)).max_result_bytes(100);
        let cordon = builder().datasource(datasource).plugin(gate).limits(limits).build().unwrap();
        let cheap = format!("SELECT label FROM parts WHERE id = {placeholder} AND label <> 'copy';");
        assert_eq!(outcome(&cordon, Request::new(cheap).param(1)).await, "ok");
        assert_eq!(outcome(&cordon, Request::new(&costly).param(0)).await, TOO_COSTLY);
        let mistyped = refusal(&cordon, "SELECT lable FROM parts").await;
        assert!(mistyped.reason.starts_with("no such column: lable; did you mean label?"), "{mistyped}");
    }
}

#[tokio::test]
async fn sqlites_estimate_follows_its_loops_and_the_sizes_of_its_tables() {
    let database = Database::new(
        "CREATE TABLE parts (id INTEGER PRIMARY KEY, label); INSERT INTO parts VALUES (1, 'bolt'), (2, 'nut');
         CREATE TABLE events (id INTEGER PRIMARY KEY, day, kind); CREATE INDEX by_day ON events (day);
         WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 120000) INSERT INTO events SELECT i, i / 9, i FROM n;
         CREATE TABLE keyed (id PRIMARY KEY, kind) WITHOUT ROWID; INSERT INTO keyed SELECT id, kind FROM events;
         CREATE TABLE sparse (id INTEGER PRIMARY KEY); INSERT INTO sparse VALUES (1), (2), (1700000000000);
         CREATE VIEW pairs AS SELECT a.kind FROM events a, events b",
    );
    estimates_tell_cheap_from_costly(database.arg(), "?", 1000).await;

    let gate = plugin("max-cost", json!({"max_cost": 1000}));
    let cordon =
        builder().datasource(Datasource::new("db", database.arg())).plugin(gate).tier(Tier::Enforce).build().unwrap();
    for (sql, expected) in [
        ("SELECT * FROM events WHERE day IN (1, 2)", "ok"),
        ("SELECT * FROM parts JOIN events USING (id)", "ok"),
        ("SELECT * FROM events WHERE kind = 1", TOO_COSTLY),
        ("SELECT * FROM events WHERE day > 1", TOO_COSTLY),
        ("SELECT * FROM keyed WHERE kind = 1", TOO_COSTLY),
        ("SELECT (SELECT max(kind) FROM events) FROM parts", TOO_COSTLY),
        ("SELECT count(*) FROM events", TOO_COSTLY),
        ("SELECT * FROM sparse", "ok"),
        ("SELECT max(kind) FROM pairs", TOO_COSTLY),
        (ENDLESS, UNKNOWN),
    ] {
        assert_eq!(outcome(&cordon, Request::new(sql)).await, expected, "{sql}");
    }
}

#[tokio::test]
async fn a_mistake_keeps_its_place_and_fuel_is_that_of_the_query_alone() {
    let [plain, gated] = [shop(Overrides::new()), with(plugin("max-cost", json!({"max_cost": 1e9}))).build().unwrap()];
    let mistaken = "SELECT id FROM orders WHERE count(*) > 1";
    let (expected, found) = (refusal(&plain, mistaken).await, refusal(&gated, mistaken).await);
    assert_eq!((found.kind, found.reason), (RefusalKind::Syntax, expected.reason));
    let mut fuel = Vec::new();
    for cordon in [&plain, &plain, &gated, &gated] {
        fuel.push(query(cordon, "SELECT sum(quantity) FROM order_items").await.usage.fuel.unwrap());
    }
    assert!(fuel[3] <= fuel[0].max(fuel[1]), "{fuel:?}");
}
