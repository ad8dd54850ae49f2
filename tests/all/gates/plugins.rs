//! Real wasm gates, well and badly behaved.

use std::time::Duration;

use serde_json::json;
use sha2::{Digest, Sha256};
use sqlcordon::{Limit, Overrides, Plugin, RefusalKind, Tier};

use super::*;
use crate::support::server::*;

const ORDERS: &str = "SELECT id FROM orders";

fn misbehaving(by: &str) -> Plugin {
    plugin("misbehave", json!({"by": by}))
}

fn site(gate: &str, rest: &str) -> Site {
    Site::new(&format!("{}[[gates]]\npath = {:?}\n{rest}", two_tenants(), fixture(gate)))
}

#[tokio::test]
async fn a_gate_that_breaks_down_refuses_that_call_and_the_host_goes_on() {
    let brief = Duration::from_millis(200);
    for (plugin, how) in [
        (misbehaving("panicking"), "it crashed"),
        (misbehaving("exiting"), "it crashed"),
        (misbehaving("hoarding"), "it asked for more than its 64MiB of memory"),
        (misbehaving("hoarding").max_memory(4 << 20), "it asked for more than its 4MiB of memory"),
        (misbehaving("recursing"), "it overflowed its stack"),
        (misbehaving("sleeping").timeout(brief), "it ran past its time of 0.2s"),
        (misbehaving("leaking handles"), "it crashed, or broke a bound"),
        (misbehaving("draining randomness"), "it crashed, or broke a bound"),
        (misbehaving("flooding"), "it crashed, or broke a bound"),
        (misbehaving("rambling"), "it gave a verdict with too long a text"),
        (misbehaving("repeating"), "it gave more than 32 verdicts"),
        (misbehaving("mumbling"), "it gave a verdict without"),
        (misbehaving("masking thin air"), "it masks a column that the result does not have"),
    ] {
        let cordon = with(plugin).build().unwrap();
        let refusal = refusal(&cordon, ORDERS).await.to_string();
        assert!(refusal.starts_with(&format!("gate_error: the gate misbehave could not decide: {how}")), "{refusal}");
        assert_eq!(rows(&cordon, "SELECT 0").await, json!([[0]]));
    }
}

#[tokio::test]
async fn a_spinning_gate_is_stopped_by_its_time_its_fuel_the_calls_deadline_or_a_cancel() {
    let spin = || Plugin::new(fixture("spin")).max_fuel(u64::MAX);
    let hour = Duration::from_secs(3600);
    let reason = async |builder: sqlcordon::Builder| refusal(&builder.build().unwrap(), ORDERS).await;
    assert_eq!(reason(with(spin())).await.reason, "the gate spin could not decide: it ran past its time of 0.25s");
    assert!(reason(with(spin().timeout(hour).max_fuel(1_000_000))).await.reason.ends_with("1000000 units of fuel"));
    let hurried = with(spin().timeout(hour)).limits(Overrides::new().timeout(Duration::from_millis(200)));
    assert_eq!(reason(hurried).await.limit, Some(Limit::Timeout));

    let cordon = with(spin().timeout(hour)).limits(Overrides::new().timeout(hour).max_concurrent(1)).build().unwrap();
    assert!(tokio::time::timeout(Duration::from_millis(200), query(&cordon, ORDERS)).await.is_err());
    let next = tokio::time::timeout(Duration::from_secs(60), refusal(&cordon, "DELETE FROM orders")).await;
    assert_eq!(next.unwrap().kind, RefusalKind::Permission);
}

#[tokio::test]
async fn a_gate_is_granted_nothing_remembers_nothing_and_is_told_the_facts() {
    let report = async |cordon: &Cordon, sql| query(cordon, sql).await.warnings.remove(0).detail;
    let host = |by| with(misbehaving(by)).tier(Tier::Recommend).limits(Overrides::new().max_rows(7)).build().unwrap();
    assert_eq!(report(&host("prying"), ORDERS).await, format!("{:?}", [false; 6]));
    assert!(query(&host("napping"), ORDERS).await.data.is_some());
    let remembering = host("remembering");
    for _ in 0..20 {
        assert_eq!(report(&remembering, ORDERS).await, "call 1");
    }
    let echo = report(&host("echoing"), "SELECT abs(id) AS n FROM ORDERS WHERE status = '' LIMIT 1").await;
    for fact in [
        r#"dialect: "sqlite", org: "default", datasource: "shop", tier: "recommend""#,
        "timeout-ms: 30000, max-rows: 7",
        r#"name: "orders", is-filtered: true"#,
        r#"column: "status" }, clause: "where", role: "evaluated""#,
        r#"functions: ["abs"]"#,
        r#"name: Some("n"), sources: [ColumnName { table: "orders", column: "id" }], copies: []"#,
        "has_star: false, has_limit: true",
    ] {
        assert!(echo.contains(fact), "{fact} in {echo}");
    }
}

#[test]
fn standard_error_reaches_the_log_bounded_and_escaped() {
    let shouted = site("misbehave", "timeout = '20s'\nsettings.by = 'shouting'").run(&["query", "shop", ORDERS]);
    assert_eq!((shouted.code, shouted.stderr.lines().count()), (Some(0), 1), "{}", shouted.stderr);
    assert!(shouted.stderr.contains(r"\u{1b}[2Jforged line\n") && shouted.stderr.len() < 8192);
    let panicked = site("misbehave", "timeout = '20s'\nsettings.by = 'panicking'").run(&["query", "shop", ORDERS]);
    assert!(panicked.stderr.contains("on purpose"), "{}", panicked.stderr);
}

#[test]
fn a_rewrite_shows_in_the_envelope_and_the_trail_and_passes_the_gates_again() {
    let site = site("add-limit", "timeout = '20s'\nsettings.rows = 2\n");
    site.configure(&format!("tier = 'enforce'\n{}", std::fs::read_to_string(site.path("sqlcordon.toml")).unwrap()));
    let envelope = site.run(&["query", "shop", ORDERS, "--format=json"]).json();
    let rewrite =
        json!([{"kind": "rewrite", "gate": "add-limit", "rule": "add-limit", "sql": "SELECT id FROM orders\nLIMIT 2"}]);
    assert_eq!((&envelope["data"]["row_count"], &envelope["applied"]), (&json!(2), &rewrite));
    let row = &site.audit(&[])[0];
    assert_eq!(
        (&row["sql"], &row["applied"], &row["verdicts"][0]["gate"]),
        (&json!(ORDERS), &rewrite, &json!("add-limit"))
    );

    let cordon = with(misbehaving("rewriting to a write")).tier(Tier::Enforce).build().unwrap();
    let refused = tokio::runtime::Runtime::new().unwrap().block_on(refusal(&cordon, ORDERS));
    assert_eq!(refused.kind, RefusalKind::Permission);
}

#[test]
fn a_gate_that_cannot_be_used_is_a_start_up_error() {
    let folder = tempfile::tempdir().unwrap();
    let [huge, bare, text] = ["huge", "bare", "text"].map(|name| folder.path().join(name).display().to_string());
    std::fs::File::create(&huge).unwrap().set_len((64 << 20) + 1).unwrap();
    std::fs::write(&bare, b"\0asm\x01\0\0\0").unwrap();
    std::fs::write(&text, "fn main() {}").unwrap();
    let (gate, engine) =
        (fixture("require-where"), concat!(env!("CARGO_MANIFEST_DIR"), "/host/engine/sqlite/guest.wasm"));
    for (path, rest, problem) in [
        ("absent.wasm", "", "absent.wasm: cannot read it"),
        (&huge, "", "it is larger than 64MiB"),
        (&text, "", "it is not a WebAssembly file"),
        (&bare, "", "it is not a gate of the world"),
        (engine, "", "it is not a gate of the world"),
        (&gate, "", "it refuses its settings: \"missing field `tables`"),
        (&gate, "settings.tables = 'orders'", "it refuses its settings"),
        (&gate, "settings.tables = []\nsha256 = '00'", "not the one that is pinned"),
        (&gate, "settings.tables = []\norgs = ['acne']", "no organisation is named acne"),
        (&gate, "settings.tables = []\ndatasources = ['ship']", "no datasource is named ship"),
    ] {
        let run = Site::new(&format!("{}[[gates]]\npath = {path:?}\n{rest}", two_tenants())).run(&["serve"]);
        assert!(run.code == Some(2) && run.stderr.contains(problem), "{}", run.stderr);
    }
}

#[test]
fn a_pinned_gate_applies_to_whom_it_names_and_reloads_with_the_config() {
    let digest = hex::encode(Sha256::digest(std::fs::read(fixture("require-where")).unwrap()));
    let terms = format!(
        "timeout = '20s'\nsha256 = {digest:?}\nsettings.tables = ['orders', 'sales']\norgs = ['acme']\ndatasources = ['shop']"
    );
    let site = site("require-where", &terms);
    let server = site.http();
    let warnings = |org, sql, datasource| {
        envelope(&server.call(org, execute(sql, datasource)))["warnings"].as_array().unwrap().len()
    };
    assert_eq!(
        [
            warnings("acme", ORDERS, "shop"),
            warnings("zenith", ORDERS, "shop"),
            warnings("acme", "SELECT 1 FROM sales", "incident")
        ],
        [1, 0, 0]
    );

    site.configure(
        &std::fs::read_to_string(site.path("sqlcordon.toml")).unwrap().replace("orgs = ['acme']", "orgs = ['zenith']"),
    );
    site.logged("reloaded the config", 1);
    assert_eq!([warnings("acme", ORDERS, "shop"), warnings("zenith", ORDERS, "shop")], [0, 1]);
    let inspected = run(&["gate", "inspect", &fixture("require-where"), "--format=json"]).json();
    assert_eq!((&inspected["name"], &inspected["sha256"]), (&json!("require-where"), &json!(digest)));
    assert!(inspected["imports"].as_array().unwrap().contains(&json!("sqlcordon:gate/query@1.1.0")));
}
