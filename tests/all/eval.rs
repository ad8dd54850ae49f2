//! `sqlcordon eval`.

use serde_json::{Value as Json, json};

use crate::support::server::*;
use crate::support::*;

fn case(id: impl Into<Json>, expected_sql: &str, sql: &str) -> String {
    format!(
        "{}\n",
        json!({"id": id.into(), "datasource": "shop", "expected_sql": expected_sql, "sql": sql, "question": "?"})
    )
}

fn evaluate(site: &Site, cases: impl AsRef<[u8]>, flags: &[&str]) -> Run {
    std::fs::write(site.path("cases.jsonl"), cases).unwrap();
    Run::of(site.command(&["eval", site.path("cases.jsonl").to_str().unwrap()]).args(flags))
}

fn outcomes(run: &Run) -> Vec<String> {
    run.json()["cases"].as_array().unwrap().iter().map(|case| case["outcome"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn results_are_compared_by_value_and_only_whole() {
    let site = Site::new(&format!(
        "datasources.shop = {{ url = {SHOP:?}, scope = {{ sensitive = ['customers.email'] }} }}\n\
         orgs.acme = {{ datasources = ['shop'], limits = {{ max_rows = 20, max_fuel = 9000000 }} }}"
    ));
    let (ids, backwards) = ("SELECT id FROM customers", "SELECT id AS n FROM customers ORDER BY id DESC");
    let cases = [
        ("match", ids, backwards),
        ("mismatch", "SELECT id FROM customers ORDER /* sic */ BY id;", backwards),
        ("match", "SELECT id FROM (SELECT id FROM customers ORDER BY id) -- ORDER BY id", backwards),
        ("match", "SELECT row_number() OVER (ORDER BY id) FROM customers", backwards),
        ("mismatch", "VALUES (1), (1), (2)", "VALUES (1), (2), (2)"),
        ("match", "VALUES (0.3, 'a'), (0.1 + 0.2, 'b')", "VALUES (0.3, 'b'), (0.1 + 0.2, 'a')"),
        ("match", "SELECT 3, NULL, x'00'", "SELECT 3.0, NULL, x'00'"),
        ("mismatch", "SELECT 1.0", "SELECT 1.001"),
        ("mismatch", "SELECT 9007199254740993", "SELECT 9007199254740992"),
        ("mismatch", "SELECT 9007199254740993", "SELECT '9007199254740993'"),
        ("mismatch", "SELECT NULL", "SELECT ''"),
        ("mismatch", "SELECT 1 WHERE 0", "SELECT 1, 2 WHERE 0"),
        ("truncated", "SELECT id FROM orders", "SELECT id FROM orders"),
        ("masked", "SELECT email FROM customers", "SELECT '***' FROM customers"),
        ("refused", ids, ENDLESS),
        ("bad_key", "SELECT 1 FROM nowhere", "SELECT 1 FROM nowhere"),
    ];
    let lines: String = cases.iter().enumerate().map(|(id, (_, key, sql))| case(id, key, sql)).collect();
    let run = evaluate(&site, lines, &["--org=acme", "--format=json"]);
    assert_eq!(outcomes(&run), cases.map(|(outcome, ..)| outcome));
    assert_eq!((run.code, &run.json()["passed"], &run.json()["total"]), (Some(1), &json!(5), &json!(16)));
    assert_eq!(run.json()["cases"][14]["refusal"]["limit"], "fuel");
    assert_eq!(site.audit(&["--org=acme"]).len(), 32);
    assert_eq!(evaluate(&site, case(1, "SELECT 1.0", "SELECT 1.001"), &["--tolerance=0.01"]).code, Some(0));
}

#[test]
fn a_bad_line_costs_only_itself() {
    let (site, good) = (Site::new(""), case("a\u{1b}[2J", "SELECT 1", "SELECT 1"));
    std::fs::copy(SHOP, site.path("shop")).unwrap();
    let start =
        format!("\u{feff}{}\r\n\r\n{{\n{{\"id\": 7, \"sql\": \"\"}}\n{}", good.trim(), good.replace("shop", "other"));
    let lines = [start.as_bytes(), b"\xff\n[]\n", good.trim().as_bytes()].concat();
    let run = evaluate(&site, &lines, &["--format=json"]);
    assert_eq!(outcomes(&run), ["match", "invalid", "invalid", "bad_key", "invalid", "invalid", "match"]);
    assert_eq!(run.json()["cases"][2]["detail"], "line 4 is not a case: missing field `expected_sql`");

    let run = evaluate(&site, &lines, &[]);
    assert!(run.stdout.ends_with("2 of 7 passed\n") && run.stderr.contains("[3/7] 7: invalid"), "{}", run.stderr);
    assert!(!(run.stdout + &run.stderr).contains('\u{1b}'));
    assert_eq!(evaluate(&site, "\n", &[]).code, Some(2));
}

#[test]
fn an_organisation_cannot_name_a_file() {
    let site = Site::new("[orgs.acme]");
    std::fs::copy(SHOP, site.path("shop")).unwrap();
    let run = evaluate(&site, case(1, "SELECT 1", "SELECT 1"), &["--org=acme", "--format=json"]);
    assert_eq!(run.json()["cases"][0]["refusal"]["kind"], "unknown_datasource");
}

#[test]
fn a_rewritten_statement_is_not_compared() {
    let gate = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/gates/add-limit.wasm");
    let site = Site::new(&format!(
        "tier = 'enforce'\ndatasources.shop.url = {SHOP:?}\ngates = [{{ path = {gate:?}, timeout = '20s' }}]"
    ));
    let cases = case(1, "SELECT id FROM customers", "SELECT id FROM customers WHERE id <= 5");
    assert_eq!(outcomes(&evaluate(&site, cases, &["--max-rows=5", "--format=json"])), ["rewritten"]);
}
