//! Gates written in Rust, and the policy that judges their verdicts.

use std::sync::{Arc, Mutex};

use serde_json::json;
use sqlcordon::{
    Action, Analysis, BoxError, Certainty, Class, Gate, GateInput, Org, RefusalKind, Tier, Verdict, policy,
};

use super::*;

struct Rule<F>(&'static str, F);

impl<F: Fn(&GateInput<'_>) -> Result<Vec<Verdict>, BoxError> + Send + Sync + 'static> Gate for Rule<F> {
    fn name(&self) -> &str {
        self.0
    }

    fn check(&self, input: &GateInput<'_>) -> Result<Vec<Verdict>, BoxError> {
        self.1(input)
    }
}

fn rule(
    name: &'static str,
    check: impl Fn(&GateInput<'_>) -> Result<Vec<Verdict>, BoxError> + Send + Sync + 'static,
) -> impl Gate {
    Rule(name, check)
}

fn verdict(class: Class) -> Verdict {
    Verdict::new(class, "rule", "detail", "remediation")
}

fn rewrites(name: &'static str, from: &'static str, to: &'static str) -> impl Gate {
    rule(name, move |input| {
        Ok((input.sql == from).then(|| verdict(Class::Governance).rewrite(to)).into_iter().collect())
    })
}

fn shop_builder() -> sqlcordon::Builder {
    builder().datasource(Datasource::sqlite("shop", SHOP).scope(Scope::new().sensitive("customers.email")))
}

#[test]
fn the_policy_is_the_documented_table() {
    use Action::*;
    let [safety, data, governance] = [Class::Safety, Class::DataProtection, Class::Governance].map(verdict);
    for (verdict, actions) in [
        (safety.clone().mask([0]).rewrite("x"), [Reject; 3]),
        (safety.certainty(Certainty::Uncertain), [Reject; 3]),
        (data.clone().mask([0]), [Mask; 3]),
        (data.clone().mask([0]).certainty(Certainty::Heuristic), [Reject; 3]),
        (data.rewrite("x"), [Reject; 3]),
        (governance.clone().rewrite("x"), [Warn, Recommend, Rewrite]),
        (governance.clone(), [Warn, Warn, Reject]),
        (governance.clone().rewrite("x").certainty(Certainty::Heuristic), [Warn; 3]),
        (governance.certainty(Certainty::Uncertain), [Warn; 3]),
    ] {
        assert_eq!(
            [Tier::Warn, Tier::Recommend, Tier::Enforce].map(|tier| policy(&verdict, tier)),
            actions,
            "{verdict:?}"
        );
    }
}

#[tokio::test]
async fn the_tier_of_the_organisation_decides_and_the_first_rewrite_wins() {
    let org = |name, tier| Org::new(name).datasource("shop").tier(tier);
    let builder =
        shop_builder().gate(rewrites("first", "SELECT 1", "SELECT 2")).gate(rewrites("second", "SELECT 1", "SELECT 3"));
    let cordon =
        builder.tier(Tier::Recommend).org(org("lax", Tier::Warn)).org(org("strict", Tier::Enforce)).build().unwrap();
    let ask = async |org| json(cordon.query(Request::new("SELECT 1").org(org)).await);

    let (warned, recommended, enforced) = (ask("lax").await, ask("default").await, ask("strict").await);
    let warning = json!({
        "gate": "first", "class": "governance", "rule": "rule", "severity": "medium", "certainty": "provable",
        "detail": "detail", "remediation": "remediation",
    });
    assert_eq!((&warned["data"]["rows"], &warned["warnings"][0]), (&json!([[1]]), &warning));
    assert_eq!((&recommended["data"]["rows"], &recommended["warnings"][0]["sql"]), (&json!([[1]]), &json!("SELECT 2")));
    assert_eq!(enforced["data"]["rows"], json!([[2]]));
    assert_eq!(enforced["applied"], json!([{"kind": "rewrite", "gate": "first", "rule": "rule", "sql": "SELECT 2"}]));
}

#[tokio::test]
async fn a_rewrite_passes_all_gates_again() {
    let cordon = shop_builder()
        .tier(Tier::Enforce)
        .gate(rewrites("a", "SELECT 1", "DELETE FROM orders"))
        .gate(rewrites("b", "SELECT 2", "SELECT email FROM customers LIMIT 1"))
        .gate(rewrites("c", "SELECT 3", "SELECT 2"))
        .gate(rewrites("d", "DROP TABLE orders", "SELECT 4"))
        .build()
        .unwrap();
    assert_eq!(
        refusal(&cordon, "SELECT 1").await.to_string(),
        "permission: as the gate a rewrote it, DELETE is not allowed"
    );
    assert_eq!(rows(&cordon, "SELECT 2").await, json!([["***"]]));
    assert_eq!(rows(&cordon, "SELECT 3").await, json!([["***"]]));
    assert_eq!(refusal(&cordon, "DROP TABLE orders").await.kind, RefusalKind::Permission);
}

#[tokio::test]
async fn a_gate_of_any_class_acts_and_one_that_cannot_decide_refuses() {
    let gate = rule("mine", |input| match input.sql {
        "SELECT 1, 2" => Ok(vec![verdict(Class::DataProtection).mask([1])]),
        "SELECT 'safety'" => Ok(vec![verdict(Class::Safety)]),
        "SELECT 'nonsense'" => Ok(vec![verdict(Class::DataProtection).mask([1])]),
        "SELECT 'fails'" => Err("hunter2".into()),
        _ => panic!("a gate's bug"),
    });
    let cordon = shop_builder().gate(gate).build().unwrap();
    assert_eq!(rows(&cordon, "SELECT 1, 2").await, json!([[1, "***"]]));
    assert_eq!(refusal(&cordon, "SELECT 'safety'").await.to_string(), "permission: detail");
    for sql in ["SELECT 'nonsense'", "SELECT 'fails'", "SELECT 'panics'"] {
        let refusal = refusal(&cordon, sql).await.to_string();
        assert!(refusal.starts_with("gate_error: the gate mine could not decide") && !refusal.contains("hunter2"));
    }
}

#[tokio::test]
async fn a_gate_is_told_the_tables_the_uses_of_columns_and_what_reaches_each_output() {
    let seen: Arc<Mutex<Option<Analysis>>> = Arc::default();
    let kept = seen.clone();
    let spy = rule("spy", move |input| {
        *kept.lock().unwrap() = Some(input.analysis.clone());
        Ok(Vec::new())
    });
    let cordon = shop_builder().gate(spy).build().unwrap();
    let sql = "WITH o AS (SELECT customer_id AS who FROM ORDERS WHERE status = 'open')
               SELECT upper(name), who FROM o JOIN customers ON id = who ORDER BY 2";
    rows(&cordon, sql).await;
    let analysis = seen.lock().unwrap().take().unwrap();

    let tables: Vec<_> = analysis.tables.iter().map(|table| (&*table.name, table.is_filtered)).collect();
    assert_eq!(tables, [("orders", true), ("customers", false)]);
    let uses: Vec<_> = analysis
        .columns
        .iter()
        .map(|used| format!("{} {:?} {:?}", used.column.column, used.clause, used.role))
        .collect();
    let expected = "customer_id Select Passed, customer_id Join Evaluated, customer_id OrderBy Evaluated, \
                    status Where Evaluated, id Join Evaluated, name Select Evaluated";
    assert_eq!(uses.join(", "), expected);
    let outputs: Vec<_> =
        analysis.outputs.iter().map(|output| (&*output.sources[0].column, output.copies.len())).collect();
    assert_eq!(outputs, [("name", 0), ("customer_id", 1)]);
    assert!(analysis.functions.contains("upper") && !analysis.has_star());
}
