//! What a refusal tells an agent to do.

use std::time::Duration;

use sqlcordon::{Cordon, Datasource, Limit, Overrides, Request, Scope};

use crate::support::server::{INCIDENT, MARGINS};
use crate::support::*;

/// The answer does not wait for the plan, so a busy machine needs a longer timeout to get it.
async fn diagnosis(datasource: Datasource, request: Request) -> String {
    for seconds in [0.4, 2.0, 10.0] {
        let limits = Overrides::new().timeout(Duration::from_secs_f64(seconds));
        let cordon: Cordon = builder().datasource(datasource.clone()).limits(limits).build().unwrap();
        let refusal = cordon.query(request.clone()).await.refusal.unwrap();
        assert_eq!(refusal.limit, Some(Limit::Timeout), "{refusal}");
        if let Some(finding) = refusal.remediation.strip_prefix("The plan ") {
            return finding.strip_suffix(" The same query will probably fail again.").unwrap().to_owned();
        }
    }
    panic!("no plan came for {request:?}");
}

#[tokio::test]
async fn a_timeout_says_what_the_plan_does() {
    for (request, start) in [
        (
            Request::new(MARGINS),
            "searches `costs` once for each row of `sales`; filter one side or query the base tables.",
        ),
        (
            Request::new("SELECT (SELECT count(*) FROM sales s WHERE s.day + c.day > ?) n FROM costs c ORDER BY n")
                .param(1),
            "scans `sales` once for each row of `costs`; join them by equality on indexed columns, or filter one side.",
        ),
        (
            Request::new(
                "SELECT 1 FROM sales WHERE day NOT IN (SELECT -1 - cost FROM costs) ORDER BY length(randomblob(9000000 + day))",
            ),
            "reads all of `",
        ),
        (
            Request::new(
                "SELECT sum(length(randomblob(9999 + s.day))) FROM costs c LEFT JOIN sales s ON s.store = c.store WHERE c.cost > 0",
            ),
            "searches `sales` once for each row of `costs`",
        ),
        (Request::new(ENDLESS), "has a recursive CTE"),
    ] {
        let finding = diagnosis(Datasource::sqlite("db", INCIDENT), request).await;
        assert!(finding.starts_with(start), "{finding}");
    }
}

#[tokio::test]
async fn the_plan_names_no_hidden_table() {
    let scoped = Datasource::sqlite("db", INCIDENT).scope(Scope::new().table("margins").table("sales"));
    assert_eq!(
        diagnosis(scoped, Request::new(MARGINS)).await,
        "searches a table behind a view once for each row of `sales`; filter the view with WHERE, or tell the operator."
    );
}

#[tokio::test]
async fn a_remediation_ends_with_whether_to_retry() {
    let scope = Scope::new().columns("customers", ["id", "email"]).sensitive("customers.email");
    let (scoped, missing) =
        (Datasource::sqlite("scoped", SHOP).scope(scope), Datasource::sqlite("missing", "missing.db"));
    let cordon = builder().datasource(Datasource::sqlite("open", SHOP)).datasource(scoped).datasource(missing);
    let cordon = cordon.limits(Overrides::new().max_fuel(1_000_000)).build().unwrap();
    let (never, later) = ("will fail again.", "every query on this datasource will fail.");
    for (datasource, sql, kind, end) in [
        ("open", "DELETE FROM orders", "permission", never),
        ("open", "SELEC 1", "syntax", never),
        ("open", "SELECT 1 FROM ordrs", "table_not_found", never),
        ("open", "SELECT nme FROM customers", "column_not_found", never),
        ("open", "SELECT json('{')", "evaluation", never),
        ("open", "SELECT ?", "invalid_request", never),
        ("open", ENDLESS, "resource_limit", never),
        ("scoped", "SELECT 1 FROM orders", "table_out_of_scope", never),
        ("scoped", "SELECT name FROM customers", "column_out_of_scope", never),
        ("scoped", "SELECT * FROM customers", "select_star", never),
        ("scoped", "SELEC 1", "unscopable_sql", never),
        ("scoped", "SELECT sqlite_version()", "recon", never),
        ("scoped", "SELECT id FROM customers ORDER BY email", "sensitive_columns", never),
        ("other", "SELECT 1", "unknown_datasource", never),
        ("missing", "SELECT 1", "database_file", later),
    ] {
        let refusal = cordon.query(Request::new(sql).datasource(datasource)).await.refusal.unwrap();
        let has_advice_first = refusal.remediation.split_once(". ").is_some_and(|(_, rest)| rest.ends_with(end));
        assert!(refusal.kind.as_str() == kind && has_advice_first && !refusal.is_retryable(), "{sql}: {refusal:?}");
    }
}

#[tokio::test(flavor = "multi_thread")]
async fn a_call_that_waited_long_in_the_queue_is_told_to_retry() {
    let cordon = shop(Overrides::new().max_concurrent(1).timeout(Duration::from_secs(2)));
    let second = async {
        tokio::time::sleep(Duration::from_millis(300)).await;
        refusal(&cordon, ENDLESS).await
    };
    let (first, second) = tokio::join!(refusal(&cordon, ENDLESS), second);
    assert!(!first.is_retryable() && first.remediation.ends_with("fail again."), "{first:?}");
    assert!(second.is_retryable() && second.remediation.ends_with("then retry."), "{second:?}");
}
