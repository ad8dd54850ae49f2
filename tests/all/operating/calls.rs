//! Seeing and stopping calls, their sums, and trying one as a tenant.

use serde_json::{Value as Json, json};

use super::*;
use crate::support::admin::Operated;
use crate::support::server::{Response, envelope, execute, request};

#[test]
fn ps_lists_a_runaway_and_kill_stops_it() {
    let site = site("", "");
    let host = Operated::start(&site);
    let with_token = |token: &str, arguments: &[&str]| {
        Run::of(command(arguments).args(["--admin", &host.admin]).env("SQLCORDON_ADMIN_TOKEN", token))
    };
    assert_eq!(host.outcome("acme"), "ok");
    let running = host.mcp.begin("acme", execute(&format!("{RUNAWAY} -- \u{1b}[2J"), "app"));
    let listed = || with_token("root", &["ps", "--format=json"]).json();
    eventually("it has used fuel", || listed()[0]["fuel"].as_u64() > Some(0));
    let call = &listed()[0];
    assert_eq!(json!([call["org"], call["state"], call["timeout_ms"]]), json!(["acme", "running", 600_000.0]));
    eventually("its memory shows", || listed()[0]["memory_bytes"].as_u64() > Some(0));
    let (id, table) = (call["audit_id"].as_str().unwrap(), with_token("root", &["ps"]).stdout);
    assert!(table.contains(id) && !table.contains('\u{1b}'), "{table}");
    assert_eq!(with_token("root", &["ps", "--org=zenith", "--format=json"]).json(), json!([]));

    assert_eq!(with_token("acme", &["kill", id]).code, Some(2));
    assert_eq!(with_token("root", &["kill", id]).code, Some(0));
    assert_eq!(envelope(&Response::read(running).json())["refusal"]["kind"], "cancelled");
    assert_eq!(with_token("root", &["kill", "../orgs/acme"]).code, Some(1));
}

/// `host` has the organisations of [`site`], and no calls yet.
pub fn sums_follow_the_trail(host: &Operated) {
    let slow =
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 2000000) SELECT count(*) FROM n";
    for (org, sql) in [("acme", "SELECT 1"), ("acme", "SELECT nothing"), ("zenith", slow), ("zenith", slow)] {
        host.query(org, sql);
    }
    let calls = |filter: &str| {
        let series = host.get(&format!("usage/series?step=15m&since=1h&{filter}"))["series"].take();
        assert!(series.as_array().unwrap().iter().all(|step| step["time"].as_str().unwrap().ends_with(":00.000Z")));
        series.as_array().unwrap().iter().map(|step| step["calls"].as_u64().unwrap()).sum::<u64>()
    };
    assert_eq!(["", "org=acme", "outcome=refused"].map(calls), [4, 2, 1]);
    let costliest = |by: &str| host.get(&format!("usage/costliest?by={by}&sql=count&limit=1"))["costliest"][0].take();
    let (statement, org) = (costliest("sql"), costliest("org"));
    assert_eq!(json!([statement["sql"], statement["calls"], org["org"], org["sql"]]), json!([slow, 2, "zenith", null]));
    for path in ["series?step=1s", "series?step=0s", "costliest?by=user"] {
        assert_eq!(host.send(&format!("GET /api/usage/{path}"), Json::Null).status, 400);
    }
}

#[test]
fn sums_follow_a_trail_in_a_file() {
    sums_follow_the_trail(&Operated::start(&site("", "")));
}

#[test]
fn a_trial_is_held_to_the_tenants_scope_audited_as_the_admins_and_not_charged() {
    let site = site("", "[roles.support]\nscopes.app = { tables.orders = '*', rows.orders = 'id = 1' }");
    let host = Operated::start(&site);
    let as_support = |what: &str, sql: Option<&str>| {
        host.ok(&format!("POST /api/try/{what}"), json!({"org": "acme", "user": "u", "role": "support", "sql": sql}))
    };
    assert_eq!(as_support("datasources", None)["datasources"][0]["name"], "app");
    assert_eq!(as_support("schema", None)["data"]["tables"].as_array().unwrap().len(), 1);
    assert_eq!(as_support("query", Some("SELECT * FROM customers"))["refusal"]["kind"], "table_out_of_scope");
    let answer = as_support("query", Some("SELECT id FROM orders"));
    assert_eq!(answer["data"]["rows"], json!([[1]]));

    let row = host.get(&format!("audit?id={}", answer["audit_id"].as_str().unwrap()))["audit"][0].take();
    assert_eq!([&row["surface"], &row["token_name"], &row["org"]], ["admin", "ops", "acme"]);
    assert!(row["executed_sql"].as_str().unwrap().contains("id = 1") && row["run_ms"].is_null());
    let org = host.get("orgs/acme");
    assert_eq!([&org["used"]["month"]["calls"], &org["quota_in_force"]["calls"]], [0, 1_000_000]);
    for (body, status) in
        [(json!({"org": "nobody"}), 404), (json!({"org": "acme", "role": "x"}), 400), (json!({}), 400)]
    {
        assert_eq!(host.send("POST /api/try/schema", body).status, status);
    }
}

#[test]
fn the_console_is_served_under_a_strict_policy_and_other_sites_cannot_drive_the_api() {
    let site = site("", "");
    let host = Operated::start(&site);
    let send = |line: &str, headers: &[&str]| Response::read(request(&host.admin, line, headers, ""));
    let page = send("GET /", &[]);
    assert!(page.status == 200 && page.head.contains("default-src 'none'") && page.body.contains("<title>"));
    assert_eq!(send("GET /api/host", &[]).status, 401);
    assert_eq!(send("GET /api/host", &["Authorization: Bearer root", "Origin: https://example.com"]).status, 403);
}
