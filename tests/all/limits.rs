//! Where limits come from, and that a call keeps the ones it began with.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use serde_json::json;
use sqlcordon::{BoxError, Cordon, Datasource, Limits, LimitsProvider, Org, Overrides, Request};

use crate::support::*;

const ORDERS: &str = "SELECT id FROM orders";

struct Provider<F>(F);

impl<F: Fn(&str) -> Result<Overrides, BoxError> + Send + Sync + 'static> LimitsProvider for Provider<F> {
    async fn limits(&self, org: &str) -> Result<Overrides, BoxError> {
        if org == "hangs" {
            std::future::pending::<()>().await;
        }
        self.0(org)
    }
}

fn provided(answer: impl Fn(&str) -> Result<Overrides, BoxError> + Send + Sync + 'static) -> Cordon {
    let builder = builder().datasource(Datasource::sqlite("shop", SHOP)).limits(Overrides::new().max_rows(7));
    builder.limits_provider(Provider(answer)).build().unwrap()
}

#[tokio::test]
async fn each_call_asks_once_and_takes_all_its_numbers_from_that_answer() {
    let asked = Arc::new(AtomicU64::new(0));
    let counter = asked.clone();
    let cordon = provided(move |org| {
        let n = counter.fetch_add(1, Ordering::SeqCst) + 1;
        let timeout = Duration::from_millis(if org == "hasty" { 10 * n } else { 60_000 });
        Ok(Overrides::new().max_rows(n).timeout(timeout))
    });
    for n in 1..=3 {
        let envelope = json(query(&cordon, ORDERS).await);
        assert_eq!((&envelope["data"]["row_count"], &envelope["applied"][0]["limit"]), (&json!(n), &json!(n)));
    }
    for expected in ["query exceeded 0.04s", "query exceeded 0.05s"] {
        assert_eq!(cordon.query(Request::new(ENDLESS).org("hasty")).await.refusal.unwrap().reason, expected);
    }
    let pinned = cordon.pin("acme").await;
    for _ in 0..2 {
        assert_eq!(cordon.query(Request::new(ORDERS).pinned(&pinned)).await.data.unwrap().row_count, 6);
    }
    assert_eq!(asked.load(Ordering::SeqCst), 6);
}

#[tokio::test]
async fn an_unusable_value_falls_back_for_its_key_alone() {
    for (key, value) in [
        ("timeout", json!(0)),
        ("timeout", json!(-1)),
        ("timeout", json!(604_796)),
        ("timeout", json!("NaN")),
        ("max_rows", json!(2_147_483_647)),
        ("max_rows", json!(1.5)),
        ("max_rows", json!(true)),
        ("max_memory", json!("5GiB")),
        ("max_scratch", json!(-4)),
        ("max_fuel", json!([])),
        ("on_row_limit", json!("explode")),
        ("no_such_key", json!(1)),
    ] {
        let cordon = provided(move |_| Ok(Overrides::new().set(key, value.clone()).max_concurrent(99)));
        let mut expected = json(cordon.deployment_limits());
        expected["max_concurrent"] = json!(99);
        assert_eq!(json(cordon.pin("acme").await.limits()), expected, "{key}");
    }
}

#[tokio::test]
async fn a_provider_that_fails_panics_hangs_or_blocks_costs_only_its_limits() {
    let cordon = provided(|org| match org {
        "fails" => Err("no database".into()),
        "blocks" => loop {
            std::thread::park();
        },
        _ => panic!("a provider's bug"),
    });
    for org in ["fails", "panics", "hangs", "blocks"] {
        assert_eq!(cordon.query(Request::new(ORDERS).org(org)).await.data.unwrap().row_count, 7, "{org}");
    }
}

#[tokio::test]
async fn organisation_and_datasource_replace_the_deployment_and_the_smaller_wins() {
    let rows = |count| Overrides::new().max_rows(count);
    let cordon = builder()
        .limits(rows(10))
        .datasource(Datasource::sqlite("plain", SHOP))
        .datasource(Datasource::sqlite("own", SHOP).limits(rows(50)))
        .org(Org::new("small").datasource("own").limits(rows(5)))
        .org(Org::new("large").datasource("own").datasource("plain").limits(rows(100)))
        .build()
        .unwrap();
    for (org, datasource, expected) in [
        ("default", "plain", 10),
        ("default", "own", 50),
        ("small", "own", 5),
        ("large", "own", 50),
        ("large", "plain", 100),
    ] {
        let envelope = cordon.query(Request::new(ORDERS).org(org).datasource(datasource)).await;
        assert_eq!(envelope.data.unwrap().row_count, expected, "{org} on {datasource}");
    }
}

#[test]
fn the_recommended_limits_are_the_documented_ones() {
    let expected = json!({
        "timeout": "30s", "max_rows": 1000, "on_row_limit": "truncate", "max_result_bytes": "1MiB",
        "max_memory": "256MiB", "max_scratch": "1GiB", "max_fuel": null, "max_concurrent": 8, "max_cell_bytes": null,
    });
    assert_eq!(json(Limits::recommended()), expected);
}

#[test]
fn a_flag_beats_the_environment_which_beats_the_file() {
    let database = Database::new("");
    let config = database.write("c.toml", "[limits]\ntimeout = 1\nmax_rows = 1\nmax_fuel = 1\nmax_scratch = '2MiB'");
    let mut command = command(&["limits", "--config", &config, "--timeout", "2.5", "--format", "json"]);
    let run =
        Run::of(command.env("SQLCORDON_TIMEOUT", "9").env("SQLCORDON_MAX_ROWS", "9").env("SQLCORDON_MAX_FUEL", "0"));
    let report = run.json();
    for (key, value, origin) in [
        ("timeout", json!("2.5s"), "flag"),
        ("max_rows", json!(9), "environment"),
        ("max_fuel", json!(1), "config"),
        ("max_scratch", json!("2MiB"), "config"),
        ("max_memory", json!("256MiB"), "default"),
    ] {
        assert_eq!((&report["limits"][key], &report["origins"][key]), (&value, &json!(origin)));
    }
    assert!(run.stderr.contains("max_fuel must be"), "{}", run.stderr);
}

#[test]
fn a_typed_flag_caps_organisation_and_datasource_but_does_not_lift_them() {
    let database = Database::new("");
    let config = format!("datasources.shop.url = {SHOP:?}\n[orgs.acme]\ndatasources = ['shop']\nlimits.max_rows = 20");
    let config = database.write("c.toml", &config);
    for (flag, expected) in [("3", 3), ("100", 20)] {
        let run =
            run(&["query", "shop", ORDERS, "--config", &config, "--org", "acme", "--max-rows", flag, "--format=json"]);
        assert_eq!(run.json()["data"]["row_count"], expected);
    }
}
