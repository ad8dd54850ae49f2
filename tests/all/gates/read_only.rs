//! The gates that need no database, in every dialect.

use serde_json::json;

use super::*;
use crate::support::server::Site;

#[tokio::test]
async fn only_one_reading_statement_passes() {
    let cordon = offline(None);
    let mut wrong = Vec::new();
    for (expected, rest) in table(include_str!("read_only.cases")) {
        let (dialects, sql) = rest.split_once(" | ").unwrap();
        for dialect in if dialects == "all" { DIALECTS.to_vec() } else { dialects.split(' ').collect() } {
            let outcome = checked(&cordon, dialect, &sql.replace('␤', "\n").replace('␍', "\r")).await;
            wrong.extend((!outcome.starts_with(expected)).then(|| format!("{dialect}: {sql} gave {outcome}")));
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[tokio::test]
async fn recon_is_refused_under_a_scope_unless_it_is_allowed() {
    let [open, closed, allowed] = [None, Some(Scope::new()), Some(Scope::new().deny_recon(false))].map(offline);
    for (dialect, sql) in [
        ("sqlite", "SELECT sqlite_version()"),
        ("duckdb", "SELECT current_setting('temp_directory')"),
        ("postgres", "SELECT current_user"),
        ("postgres", "SELECT pg_catalog.version()"),
        ("postgres", "SHOW data_directory"),
        ("mysql", "SELECT @@datadir"),
        ("mysql", "SELECT CURRENT_USER"),
        ("mysql", "SHOW VARIABLES"),
        ("clickhouse", "SELECT hostName()"),
        ("trino", "SELECT current_user"),
        ("sqlserver", "SELECT @@VERSION"),
        ("sqlserver", "SELECT SYSTEM_USER"),
        ("snowflake", "SELECT CURRENT_ACCOUNT()"),
        ("bigquery", "SELECT SESSION_USER()"),
    ] {
        let outcome = checked(&closed, dialect, sql).await;
        assert!(outcome.starts_with("recon"), "{sql}: {outcome}");
        assert_eq!([checked(&open, dialect, sql).await, checked(&allowed, dialect, sql).await], ["ok", "ok"], "{sql}");
    }
}

#[test]
fn check_gives_an_envelope_without_data_and_an_operator_can_extend_the_lists() {
    let site = Site::new(&format!(
        "functions.postgres.deny = ['Billing_*']\nfunctions.sqlite.deny = ['hex']\ndatasources.shop.url = {SHOP:?}"
    ));
    let passed = site.run(&["check", "--dialect=postgres", "SELECT bill(1)", "--format=json"]);
    assert_eq!((passed.code, &passed.json()["status"], passed.json().get("data")), (Some(0), &json!("ok"), None));
    assert_eq!(site.run(&["check", "shop", ENDLESS]).stdout, "ok\n");
    for arguments in [
        &["check", "--dialect=postgres", "SELECT billing_charge(1)"][..],
        &["check", "shop", "DELETE FROM orders"],
        &["query", "shop", "SELECT hex(1)"],
    ] {
        let run = site.run(arguments);
        assert!(run.code == Some(1) && run.stderr.contains("refused (permission)"), "{}", run.stderr);
    }
    assert_eq!(site.audit(&["--outcome=permission"])[0]["verdicts"][0]["gate"], "read-only");
    assert!(run(&["check", "--dialect=oracle", "SELECT 1"]).stderr.contains("expected one of `sqlite`"));
}
