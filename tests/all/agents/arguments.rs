//! Clients as they are: what they send for arguments, and how they cancel.

use serde_json::{Value as Json, json};

use crate::support::server::*;
use crate::support::*;

#[test]
fn what_is_unambiguous_is_accepted_and_a_limit_or_an_identity_never_is() {
    let site = Site::new(&format!("datasources.shop.url = {SHOP:?}"));
    let mut server = site.stdio(&[], CURRENT);
    let mut call = |name: &str, arguments: Json| {
        envelope(&server.ask("tools/call", json!({"name": name, "arguments": arguments}))).clone()
    };
    for (arguments, warnings) in [
        (json!({"sql": "SELECT 7", "datasource": "", "params": ""}), 0),
        (json!({"sql": "SELECT 7", "datasource": null, "params": "null"}), 0),
        (json!({"sql": "SELECT ?", "params": " [7]"}), 0),
        (json!({"sql": "SELECT 7", "toolCallId": "1", "sessionId": "s", "user_intent": "x"}), 1),
    ] {
        let answer = call("execute_sql", arguments);
        assert_eq!(
            (&answer["data"]["rows"], answer["warnings"].as_array().unwrap().len()),
            (&json!([[7]]), warnings),
            "{answer}"
        );
    }
    for tables in [json!("orders,customers"), json!(r#"["orders", "\"customers\""]"#)] {
        let answer = call("describe_schema", json!({"tables": tables, "search": "", "samples": "true"}));
        assert_eq!(answer["data"]["tables"][1]["sample"].as_array().unwrap().len(), 3, "{answer}");
    }
    eventually("the samples' statements are audited", || {
        json(site.audit(&[])).to_string().contains("`customers` LIMIT 3;")
    });
    for name in
        ["timeout", "timeoutMs", "max_rows", "MAX-ROWS", "limit", "org", "orgId", "tenant_id", "user", "userId", "role"]
    {
        assert_eq!(
            call("execute_sql", json!({"sql": "SELECT 7", name: 1}))["refusal"]["kind"],
            "invalid_request",
            "{name}"
        );
    }
    for arguments in [json!({"sql": "SELECT ?", "params": "7"}), json!({"query": "SELECT 7"}), json!({"sql": null})] {
        assert_eq!(call("execute_sql", arguments)["refusal"]["kind"], "invalid_request");
    }
}

#[test]
fn a_notification_cancels_a_call_over_http_and_never_that_of_another() {
    let site = Site::new(&two_tenants());
    let server = site.http();
    let post = |token: &str, session: &str, message: Json| {
        let own = [format!("Authorization: Bearer {token}"), format!("Mcp-Session-Id: {session}")];
        let mut headers = vec!["Content-Type: application/json", "Accept: application/json, text/event-stream"];
        headers.extend(own.iter().map(String::as_str).take(if session.is_empty() { 1 } else { 2 }));
        request(&server.address, "POST /mcp", &headers, &message.to_string())
    };
    let [one, other] = [(); 2].map(|()| {
        let hello =
            json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}});
        let head = Response::read(post("acme", "", message(0, "initialize", hello, ""))).head;
        head.lines().find_map(|line| line.strip_prefix("mcp-session-id: ")).unwrap().to_owned()
    });
    let [first, second] =
        [&one, &other].map(|session| post("acme", session, message(1, "tools/call", execute(ENDLESS, "shop"), "")));
    site.logged("tool.start", 2);
    let cancel = |token: &str, session: &str, id: Json| {
        let notification = json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}});
        assert_eq!(Response::read(post(token, session, notification)).status, 202);
    };
    for (token, session, id) in
        [("zenith", &*other, json!(1)), ("acme", "", json!(1)), ("acme", &other, json!("1")), ("acme", &one, json!(1))]
    {
        cancel(token, session, id);
    }
    assert_eq!(Response::read(first).json()["error"]["message"], "the call was cancelled");
    assert_eq!(envelope(&server.call("acme", execute("SELECT 1", "shop")))["status"], "ok");
    let outcomes =
        |count| site.logged("tool.end", count).iter().filter(|event| event["outcome"] == "cancelled").count();
    assert_eq!(outcomes(2), 1);
    cancel("acme", &other, json!(1));
    assert_eq!((Response::read(second).status, outcomes(3)), (200, 2));

    // A cancel that overtakes its call.
    for (token, session, id) in [("acme", &one, 2), ("zenith", &one, 3), ("acme", &other, 3)] {
        cancel(token, session, json!(id));
    }
    let call = |id, sql| Response::read(post("acme", &one, message(id, "tools/call", execute(sql, "shop"), ""))).json();
    assert_eq!(envelope(&call(3, "SELECT 1"))["status"], "ok");
    assert_eq!(call(2, ENDLESS)["error"]["message"], "the call was cancelled");
    assert_eq!(outcomes(5), 3);
}
