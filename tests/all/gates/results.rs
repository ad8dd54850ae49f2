//! Plugins that see a result.

use serde_json::json;
use sqlcordon::{Overrides, RefusalKind};

use super::*;
use crate::support::server::Site;

const EMAILS: &str = "SELECT email FROM customers WHERE email NOT NULL";

fn on_result(action: &str) -> Plugin {
    plugin("scripted", json!({"result": action})).sees_rows(true)
}

fn redacting(limits: Overrides) -> Cordon {
    with(plugin("redact", json!({})).sees_rows(true)).limits(limits).build().unwrap()
}

#[test]
fn a_redaction_shows_in_the_envelope_and_needs_sees_rows() {
    let site = |gate: &str, rest: &str| {
        Site::new(&format!(
            "datasources.shop.url = {SHOP:?}\n[[gates]]\npath = {:?}\ntimeout = '20s'\n{rest}",
            fixture(gate)
        ))
    };
    let arguments = ["query", "shop", "SELECT 1, 'to ann@example.com'", "--format=json"];
    let envelope = site("redact", "sees_rows = true").run(&arguments).json();
    assert_eq!(envelope["data"]["rows"], json!([[1, "to ***"]]));
    assert_eq!(envelope["applied"], json!([{"kind": "redact", "gate": "redact", "columns": [1]}]));

    let blind = site("redact", "").run(&arguments);
    assert!(blind.stdout.contains("ann@") && blind.stderr.contains("only with sees_rows"), "{}", blind.stderr);
    let unable = site("no-cross-join", "sees_rows = true").run(&arguments);
    assert!(unable.code == Some(2) && unable.stderr.contains("does not check results"), "{}", unable.stderr);
}

#[tokio::test]
async fn a_gate_sees_values_before_any_cap_cuts_them() {
    let card = "SELECT 'paid by 4111 1111 1111 1111 today'";
    let shown = rows(&redacting(Overrides::new().max_cell_bytes(20)), card).await;
    assert_eq!(shown, json!([["paid by *** today"]]));

    let capped = query(&redacting(Overrides::new().max_result_bytes(26)), EMAILS).await.into_result().unwrap();
    assert_eq!((json(capped.rows), capped.truncated), (json!([["***"], ["***"], ["***"]]), true));
    let capped = query(&redacting(Overrides::new().max_rows(2)), EMAILS).await.into_result().unwrap();
    assert_eq!((capped.row_count, capped.truncated), (2, true));

    let many = "SELECT printf('%.500c a%d@example.com', 'x', value) FROM generate_series(1, 1000)";
    let all = rows(&redacting(Overrides::new()), many).await;
    assert!(all.as_array().unwrap().len() == 1000 && !all.to_string().contains('@'));
}

#[tokio::test]
async fn a_gate_sees_no_masked_value_and_can_mask_or_refuse() {
    let scoped = Datasource::sqlite("shop", SHOP).scope(Scope::new().sensitive("customers.email"));
    let cordon = builder().datasource(scoped).plugin(on_result("report")).build().unwrap();
    let seen = query(&cordon, "SELECT id, email FROM customers LIMIT 1").await.warnings.remove(0).detail;
    assert!(seen.contains("***") && !seen.contains('@'), "{seen}");

    assert_eq!(rows(&with(on_result("mask")).build().unwrap(), "SELECT 1, 2").await, json!([["***", 2]]));
    assert_eq!(refusal(&with(on_result("refuse")).build().unwrap(), EMAILS).await.kind, RefusalKind::SensitiveColumns);
}

#[tokio::test]
async fn the_rows_are_withheld_if_their_gate_fails() {
    let spinning = on_result("spin").timeout(Duration::from_secs(1));
    let failing =
        ["panic", "inflate", "garble", "redact thin air", "mask thin air", "rewrite", "filter"].map(on_result);
    for gate in failing.into_iter().chain([spinning]) {
        let envelope = query(&with(gate).build().unwrap(), EMAILS).await;
        assert_eq!(envelope.refusal.as_ref().map(|refusal| refusal.kind), Some(RefusalKind::GateError));
        assert!(!json(envelope).to_string().contains('@'));
    }
}
