//! JSON-RPC batches, on both transports.

use serde_json::{Value as Json, json};

use crate::support::server::*;
use crate::support::*;

const REVISION: &str = "2025-03-26";
const ACME: &str = "Authorization: Bearer acme";

fn call(id: u64, sql: &str) -> Json {
    message(id, "tools/call", execute(sql, "shop"), REVISION)
}

fn cancel(id: u64) -> Json {
    json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": id}})
}

fn post(server: &HttpServer, headers: &[&str], batch: &Json) -> Response {
    let usual = ["Content-Type: application/json", "Accept: application/json, text/event-stream"];
    Response::read(request(&server.address, "POST /mcp", &[&usual, headers].concat(), &batch.to_string()))
}

fn by_id(answers: Json) -> Vec<Json> {
    let mut answers = answers.as_array().unwrap_or_else(|| panic!("{answers}")).clone();
    answers.sort_by_key(|answer| answer["id"].as_u64());
    answers
}

#[test]
fn each_call_is_limited_audited_and_answered_in_one_array() {
    let sites = [(); 2].map(|()| Site::new(&two_tenants()));
    let (http, mut stdio) = (sites[0].http(), sites[1].stdio(&["--org=acme"], REVISION));
    let batch = json!([call(1, "SELECT id FROM orders"), cancel(9), 7, call(2, "DELETE FROM orders")]);
    assert_eq!(post(&http, &[], &batch).status, 401);
    assert_eq!(post(&http, &[ACME], &json!([cancel(8), cancel(9)])).status, 202);
    let without_accept = request(&http.address, "POST /mcp", &[ACME], &json!([call(1, "SELECT 1")]).to_string());
    assert_eq!(Response::read(without_accept).status, 406);
    stdio.write(json!([cancel(8), cancel(9)]));
    stdio.write(batch.clone());
    for (site, answers) in sites.iter().zip([post(&http, &[ACME], &batch).json(), stdio.receive()]) {
        let [invalid, read, write] = &by_id(answers)[..] else { panic!("not three answers") };
        assert_eq!((&invalid["error"]["code"], &envelope(read)["data"]["row_count"]), (&json!(-32600), &json!(5)));
        assert_eq!(write["result"]["isError"], true);
        eventually("both calls are audited", || site.audit(&["--org=acme"]).len() == 2);
    }
}

#[test]
fn nothing_runs_of_a_batch_that_is_not_allowed() {
    let sites = [(); 3].map(|()| Site::new(&two_tenants()));
    let (http, mut stdio, one) = (sites[0].http(), sites[1].stdio(&[], REVISION), call(1, "SELECT 1"));
    let says = |answer: Json, problem: &str| {
        assert!(answer["error"]["message"].as_str().is_some_and(|message| message.contains(problem)), "{answer}");
    };
    for (batch, problem) in [
        (json!([]), "from 1 to 32"),
        ((0..33).map(|id| call(id, "SELECT 1")).collect(), "from 1 to 32"),
        (json!([one, message(2, "initialize", json!({}), REVISION)]), "initialize"),
        (json!([one, one]), "the same id"),
    ] {
        says(post(&http, &[ACME], &batch).json(), problem);
        stdio.write(batch);
        says(stdio.receive(), problem);
    }
    says(post(&http, &[ACME, "MCP-Protocol-Version: 2025-06-18"], &json!([one])).json(), REVISION);
    let mut later = sites[2].stdio(&[], "2025-06-18");
    later.write(json!([one]));
    says(later.receive(), REVISION);
    assert!(sites.iter().flat_map(Site::log).all(|event| event["message"] != "tool.start"));
}

#[test]
fn a_slow_call_that_asks_for_progress_is_answered_in_the_array() {
    let site = Site::new(&format!("datasources.shop.url = {SHOP:?}\nlimits.timeout = 1"));
    let mut slow = call(1, ENDLESS);
    slow["params"]["_meta"] = json!({"progressToken": "p"});
    let answers = post(&site.http(), &["MCP-Protocol-Version: 2025-03-26"], &json!([slow])).json();
    assert_eq!(envelope(&answers[0])["refusal"]["kind"], "resource_limit");
}

#[test]
fn on_stdio_a_batch_holds_up_no_other_call_and_does_not_wait_for_a_cancelled_one() {
    let site = Site::new(&two_tenants());
    let mut server = site.stdio(&["--org=acme"], REVISION);
    server.write(json!([call(1, ENDLESS), call(2, "SELECT 2")]));
    assert_eq!(envelope(&server.ask("tools/call", execute("SELECT 0", "shop")))["status"], "ok");
    server.write(json!([call(1, "SELECT 1")]));
    assert_eq!(server.receive()["error"]["code"], -32600);
    server.write(cancel(1));
    let [answer] = &by_id(server.receive())[..] else { panic!("not one answer") };
    assert_eq!(envelope(answer)["data"]["rows"], json!([[2]]));
}
