//! Bound parameters, on each surface. The conformance suite has them on each engine.

use serde_json::json;
use sqlcordon::{Datasource, Limit, Overrides, Param, RefusalKind, Request, Scope};

use crate::support::server::*;
use crate::support::*;

#[tokio::test]
async fn each_type_arrives_as_it_is() {
    let request = Request::new("SELECT ?, ?, ?, ?, ?, ?, ?, hex(?)")
        .param(None::<i64>)
        .param(true)
        .param(i64::MIN)
        .param(0.1)
        .params([HOSTILE, ""])
        .param(Vec::new())
        .param("a\0b");
    let data = shop(Overrides::new()).query(request).await.into_result().unwrap();
    assert_eq!(json(data.rows), json!([[null, 1, i64::MIN.to_string(), 0.1, HOSTILE, "", {"base64": ""}, "610062"]]));
}

#[tokio::test]
async fn those_that_do_not_fit_are_refused() {
    let cordon = shop(Overrides::new());
    let refuse =
        async |sql: &str, params: Vec<Param>| cordon.query(Request::new(sql).params(params)).await.refusal.unwrap();
    assert_eq!(
        refuse("SELECT ?, ?", vec![1.into()]).await.reason,
        "placeholders in the statement: 2; parameters given: 1"
    );
    for (sql, params) in [("SELECT :a", vec![]), ("SELECT 1", vec![1.into()]), ("SELECT ?", vec![f64::NAN.into()])] {
        assert_eq!(refuse(sql, params).await.kind, RefusalKind::InvalidRequest);
    }
    for params in [vec![Param::Null; 2001], vec!["x".repeat(300_000).into()]] {
        assert_eq!(refuse("SELECT ?", params).await.limit, Some(Limit::SqlSize));
    }
}

#[tokio::test]
async fn they_open_no_way_past_a_scope() {
    let scope = Scope::new().table("customers").sensitive("customers.email");
    let cordon = builder().datasource(Datasource::sqlite("shop", SHOP).scope(scope)).build().unwrap();
    let ask = async |sql: &str| cordon.query(Request::new(sql).param(1)).await.into_result();
    for placeholder in ["?", "?1", ":id", "@id", "$id"] {
        let data = ask(&format!("SELECT email FROM customers WHERE id = {placeholder}")).await.unwrap();
        assert_eq!(json(data.rows), json!([["***"]]));
    }
    for sql in ["SELECT id FROM customers WHERE email > ?", "SELECT email FROM customers ORDER BY ?"] {
        assert_eq!(ask(sql).await.unwrap_err().kind, RefusalKind::SensitiveColumns);
    }
}

#[test]
fn the_command_reads_json_or_else_text() {
    let values =
        ["42", "-1.5", "null", "\"42\"", "007", "o'x", "123456789012345678901234", r#"{"base64":"AP8="}"#, "[1]"];
    let mut command = command(&["query", SHOP, &format!("SELECT {}", ["?"; 9].join(", ")), "--format=json"]);
    let run = Run::of(command.args(values.iter().flat_map(|value| ["--param", value])));
    let expected = json!([[42, -1.5, null, "42", "007", "o'x", "123456789012345678901234", {"base64": "AP8="}, "[1]"]]);
    assert_eq!(run.json()["data"]["rows"], expected);
}

#[test]
fn the_tool_takes_them_and_the_trail_keeps_them() {
    let site = Site::new(&format!("datasources.shop.url = {SHOP:?}"));
    let mut server = site.stdio(&[], CURRENT);
    let mut ask = |params| {
        let call = json!({"name": "execute_sql", "arguments": {"sql": "SELECT ?, ?, typeof(?)", "params": params}});
        envelope(&server.ask("tools/call", call)).clone()
    };
    let params = json!([HOSTILE, {"base64": "AP8="}, 1.0]);
    assert_eq!(ask(params.clone())["data"]["rows"], json!([[HOSTILE, {"base64": "AP8="}, "real"]]));
    assert_eq!(ask(json!([1, 2, [3]]))["refusal"]["kind"], "invalid_request");
    assert_eq!(ask(json!([1, 2, 1e20]))["refusal"]["kind"], "invalid_request");
    eventually("all calls are audited", || site.audit(&[]).len() == 3);
    assert_eq!(site.audit(&["--outcome=ok"])[0]["params"], params);
}
