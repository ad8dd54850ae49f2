//! `[tools.NAME]`.

use serde_json::{Value as Json, json};

use crate::support::server::*;
use crate::support::*;

const TENANTS: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/tenants.sqlite");

#[test]
fn an_organisation_can_have_named_tools_and_no_free_sql() {
    let site = Site::new(&format!(
        r#"
        datasources.shop.url = {SHOP:?}
        datasources.app = {{ url = {TENANTS:?}, scope.rows.customers = "tenant_id = {{tenant_id}}" }}
        tools.elsewhere = {{ description = "x", datasource = "shop", sql = "SELECT 1" }}
        tools.unfit = {{ description = "x", datasource = "app", sql = "SELECT count(*) FROM orders" }}
        [tools.customers]
        description = "Customers from an id on"
        datasource = "app"
        sql = "SELECT id FROM customers WHERE id >= ?1 AND name <> coalesce(?2, '') ORDER BY id LIMIT ?3"
        params = [{{ name = "from", type = "integer", description = "An id" }}, {{ name = "but", type = "string", required = false }},
                  {{ name = "limit", type = "integer", default = 2 }}]
        [orgs.acme]
        datasources = ["app"]
        attributes.tenant_id = 1
        tools = ["customers", "elsewhere", "unfit", "describe_schema"]"#
    ));
    let mut server = site.stdio(&["--org=acme"], CURRENT);
    let listed = server.ask("tools/list", json!({}))["result"]["tools"].clone();
    let names: Vec<&Json> = listed.as_array().unwrap().iter().map(|tool| &tool["name"]).collect();
    assert_eq!(json!(names), json!(["describe_schema", "customers", "unfit"]));
    let schema = &listed[1]["inputSchema"];
    assert_eq!(
        (&schema["required"], &schema["properties"]["from"]),
        (&json!(["from"]), &json!({"type": "integer", "description": "An id"}))
    );

    let mut call =
        |name: &str, arguments: Json| server.ask("tools/call", json!({"name": name, "arguments": arguments}));
    for (arguments, rows) in [
        (json!({"from": 1}), json!([[1], [3]])),
        (json!({"from": "2", "but": "Cedar", "limit": null}), json!([[5]])),
        (json!({"from": 1.0, "but": HOSTILE, "limit": 9}), json!([[1], [3], [5]])),
    ] {
        assert_eq!(envelope(&call("customers", arguments))["data"]["rows"], rows);
    }
    for arguments in [json!({}), json!({"from": "1 OR 1"}), json!({"from": 1.5}), json!({"from": 1, "tenant_id": 2})] {
        assert_eq!(envelope(&call("customers", arguments))["refusal"]["kind"], "invalid_request");
    }
    assert_eq!(envelope(&call("describe_schema", json!({"samples": true})))["refusal"]["kind"], "invalid_request");
    let unfit = envelope(&call("unfit", json!({})))["refusal"].clone();
    assert!(unfit["kind"] == "table_out_of_scope" && !unfit.to_string().contains("orders"), "{unfit}");
    for name in ["execute_sql", "elsewhere"] {
        assert_eq!(call(name, json!({"sql": "SELECT 1"}))["error"]["message"], "unknown tool");
    }
    server.process.0.stdin.take();
    server.process.exit_code();
    let answered = site.audit(&["--org=acme", "--outcome=ok"]);
    assert!(
        answered.len() == 3
            && answered.iter().all(|record| record["tool"] == "customers" && record["params"][0].is_i64())
    );
}

#[test]
fn a_tool_that_cannot_work_stops_the_start_and_one_with_an_unknown_name_is_reported() {
    let site = |name: &str, rest: &str| {
        Site::new(&format!(
            "datasources.shop.url = {SHOP:?}\n[tools.{name}]\ndescription = 'x'\ndatasource = 'shop'\n{rest}"
        ))
    };
    let two = "params = [{ name = 'a', type = 'text' }, { name = 'b', type = 'float' }]";
    for (name, rest, problem) in [
        ("t", "sql = 'DELETE FROM orders'", "tool t: DELETE is not allowed"),
        ("t", "sql = 'SELECT load_extension(1)'", "load_extension() is not allowed"),
        ("t", "sql = 'SELECT id FORM orders'", "cannot read its SQL"),
        ("t", "sql = 'SELECT ?'", "such as ?: 1; parameters: 0"),
        ("t", &format!("sql = 'SELECT :b, :a'\n{two}"), "in the order in which they first appear"),
        ("t", &format!("sql = 'SELECT ?1, ?3'\n{two}"), "no parameter number 3"),
        ("t", "sql = 'SELECT ?'\nparams = [{ name = 'a', type = 'date' }]", "line 6: unknown variant `date`"),
        ("t", "sql = 'SELECT ?'\nparams = [{ name = 'a', type = 'integer', default = 'x' }]", "the default of a"),
        ("execute_sql", "sql = 'SELECT 1'", "a built-in tool has that name"),
        ("'a b'", "sql = 'SELECT 1'", "is not a name"),
    ] {
        let run = site(name, rest).run(&["serve"]);
        assert!(run.code == Some(2) && run.stderr.contains(problem), "{rest}: {}", run.stderr);
    }
    assert_eq!(
        site("t", &format!("sql = 'SELECT $1, @b, $1 FROM sqlite_schema'\n{two}")).run(&["doctor"]).code,
        Some(0)
    );

    let misspelt = site("t", "sql = 'SELECT nme FROM customers'");
    assert!(misspelt.run(&["doctor"]).stdout.contains("tool t: no such column: nme; did you mean name?"));
    let _server = misspelt.stdio(&[], CURRENT);
    misspelt.logged("tool t: no such column", 1);
}
