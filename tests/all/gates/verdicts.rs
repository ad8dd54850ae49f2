//! What a plugin learns of its caller, and its row filters, rewrites and tier.

use serde_json::json;
use sqlcordon::{Applied, Org, RefusalKind, SchemaFilter, Tier, UserRole};

use super::*;

const COUNT: &str = "SELECT count(*) FROM orders";

fn filtering(table: &str, condition: &str) -> Plugin {
    plugin("scripted", json!({"filters": [[table, condition]]}))
}

fn replacing(old: &str, new: &str) -> Plugin {
    plugin("scripted", json!({"replace": [old, new]}))
}

#[tokio::test]
async fn a_gate_is_told_its_caller_the_parameters_types_and_the_structure() {
    let report = async |about: &str, request: Request| {
        let org = Org::new("acme").datasource("shop").attribute("regions", ["eu", "uk"]);
        let gate = plugin("scripted", json!({"report": about})).tier(Tier::Recommend);
        let cordon = with(gate).org(org).role(UserRole::new("support")).tier(Tier::Enforce).build().unwrap();
        cordon.query(request.org("acme")).await.warnings.remove(0).detail
    };
    let joined = "SELECT status, count(*) FROM orders o JOIN customers c ON c.id = customer_id GROUP BY 1 LIMIT 9";
    for (about, request, facts) in [
        (
            "caller",
            Request::new(COUNT).user("ada").role("support").attribute("tenant", 7),
            &[r#"Some("ada") Some("support")"#, r#"Text("eu")"#, "Integer(7)", "recommend"][..],
        ),
        (
            "parameters",
            Request::new("SELECT ? FROM orders WHERE id = ?").param("secret").param(1),
            &[r#"["text", "integer"]"#, "Parameter(1)"],
        ),
        ("structure", Request::new(joined), &["Some(9)", r#"Some("customer_id")"#, r#"function: "count""#]),
    ] {
        let told = report(about, request).await;
        assert!(facts.iter().all(|fact| told.contains(fact)) && !told.contains("secret"), "{told}");
    }
}

#[tokio::test]
async fn a_gates_row_filter_holds_in_every_tier_and_together_with_the_others() {
    let everything = shop(Default::default());
    for tier in [Tier::Warn, Tier::Recommend, Tier::Enforce] {
        let datasource =
            Datasource::sqlite("shop", SHOP).scope(Scope::new().rows("*", "true").rows("orders", "id > 2"));
        let builder = builder().datasource(datasource).plugin(filtering("orders", "status = {status}"));
        let cordon = builder.plugin(filtering("main.orders", "id % 2 = 0")).tier(tier).build().unwrap();
        for sql in [COUNT, "SELECT count(o.id) FROM customers c LEFT JOIN main.ORDERS o ON o.customer_id = c.id OR 0"] {
            let envelope = cordon.query(Request::new(sql).attribute("status", "shipped")).await;
            assert!(envelope.applied.is_empty() && envelope.warnings.is_empty(), "it leaves no mark");
            let expected =
                rows(&everything, &format!("{COUNT} WHERE id > 2 AND status = 'shipped' AND id % 2 = 0")).await;
            assert_eq!(json(envelope.into_result().unwrap().rows), expected);
        }
        let hostile = cordon.query(Request::new(COUNT).attribute("status", "' OR 1 --")).await;
        assert_eq!(json(hostile.into_result().unwrap().rows), json!([[0]]));
        assert_eq!(refusal(&cordon, COUNT).await.kind, RefusalKind::GateError, "the attribute is missing");
    }
}

#[tokio::test]
async fn nothing_tells_about_the_rows_that_a_gate_hides() {
    let cordon = with(filtering("orders", "id = 1")).build().unwrap();
    let probe = "SELECT count(*) FROM orders WHERE abs(iif(id = 2, -9223372036854775807 - 1, 1))";
    assert_eq!(rows(&cordon, probe).await, json!([[1]]));
    for sql in ["EXPLAIN SELECT * FROM orders", "SELECT * FROM dbstat", "SELECT * FROM pragma_foreign_key_check"] {
        assert!(query(&cordon, sql).await.data.is_none(), "{sql}");
    }
    let filter = SchemaFilter::new().tables(["orders"]).samples(true);
    let orders = json(cordon.describe(Request::schema(filter)).await.into_result().unwrap().tables.remove(0));
    assert!(orders["estimated_rows"].is_null() && orders["sample"].as_array().unwrap().len() == 1, "{orders}");
}

#[tokio::test]
async fn a_row_filter_that_cannot_be_applied_refuses_the_call() {
    for (table, condition) in [
        ("ordres", "true"),
        ("orders", "no_such_column = 1"),
        ("orders", "1) OR (1"),
        ("orders", "1); DELETE FROM orders; --"),
        ("orders", "load_extension('x')"),
        ("orders", ""),
    ] {
        let refusal = refusal(&with(filtering(table, condition)).build().unwrap(), COUNT).await;
        assert_eq!(refusal.kind, RefusalKind::GateError, "{table}: {condition}: {refusal}");
    }
}

#[tokio::test]
async fn rewrites_compose_in_order_and_one_that_never_ends_is_refused() {
    let add_limit = || plugin("add-limit", json!({"rows": 2}));
    let cordon = with(replacing("*", "id")).plugin(add_limit()).tier(Tier::Enforce).build().unwrap();
    let envelope = query(&cordon, "SELECT * FROM orders").await;
    let steps = envelope.applied.iter().map(|change| match change {
        Applied::Rewrite { gate, sql, .. } => format!("{gate}: {sql}"),
        other => panic!("{other:?}"),
    });
    assert_eq!(Vec::from_iter(steps), ["scripted: SELECT id FROM orders", "add-limit: SELECT id FROM orders\nLIMIT 2"]);
    assert_eq!(envelope.data.unwrap().rows.len(), 2);

    for builder in [with(replacing("1", "1 + 1")), with(replacing("LIMIT 2", "")).plugin(add_limit())] {
        let cordon = builder.tier(Tier::Enforce).build().unwrap();
        assert_eq!(refusal(&cordon, "SELECT 1 FROM orders").await.kind, RefusalKind::Governance);
    }
}

#[tokio::test]
async fn each_gate_can_have_a_tier_of_its_own() {
    let (new_rule, old_rule) =
        (plugin("no-cross-join", json!({})), plugin("require-where", json!({"tables": ["products"]})));
    for builder in [
        with(new_rule.clone().tier(Tier::Warn)).plugin(old_rule.clone()).tier(Tier::Enforce),
        with(new_rule.clone()).plugin(old_rule.clone().tier(Tier::Enforce)),
    ] {
        let cordon = builder.build().unwrap();
        let warned = query(&cordon, "SELECT count(*) FROM orders, customers").await;
        assert_eq!((warned.data.is_some(), &*warned.warnings[0].gate), (true, "no-cross-join"));
        assert_eq!(refusal(&cordon, "SELECT id FROM products").await.kind, RefusalKind::Governance);
    }
}
