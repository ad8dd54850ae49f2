//! The protocol, on both transports.

use std::io::Write;
use std::process::Stdio;

use serde_json::{Value as Json, json};
use sqlcordon::mcp::{Server, ToolFilter};
use sqlcordon::{BoxError, Overrides};

use crate::support::server::*;
use crate::support::*;

fn open_site() -> Site {
    Site::new(&format!(
        "datasources.shop.url = {SHOP:?}\ndatasources.incident.url = {INCIDENT:?}\nlimits.timeout = 600"
    ))
}

#[test]
fn both_transports_give_the_same_envelope_to_every_revision() {
    let (site, other) = (open_site(), open_site());
    let http = other.http();
    for version in ["2024-11-05", "2025-03-26", "2025-06-18", "2025-11-25", CURRENT] {
        let mut stdio = site.stdio(&[], version);
        for (sql, is_error) in [("SELECT id, email FROM customers WHERE id = 1", false), ("DELETE FROM orders", true)] {
            let comparable = |reply: Json| {
                assert_eq!(reply["result"]["isError"], is_error, "{reply}");
                let server = &reply["result"]["_meta"]["io.modelcontextprotocol/serverInfo"];
                assert_eq!(server["name"] == "sqlcordon", version == CURRENT, "{reply}");
                let mut envelope: Json =
                    serde_json::from_str(reply["result"]["content"][0]["text"].as_str().unwrap()).unwrap();
                assert!(version < "2025-06-18" || envelope == reply["result"]["structuredContent"]);
                (envelope["audit_id"], envelope["usage"]) = (Json::Null, Json::Null);
                envelope
            };
            let over_http =
                Response::read(begin(&http.address, "", version, "tools/call", execute(sql, "shop"))).json();
            let printed = site.run(&["query", "shop", sql, "--format=json"]).json();
            let over_stdio = comparable(stdio.ask("tools/call", execute(sql, "shop")));
            assert_eq!(over_stdio, comparable(over_http));
            assert_eq!((&over_stdio["data"], &over_stdio["refusal"]), (&printed["data"], &printed["refusal"]));
        }
    }
}

#[test]
fn structured_content_equals_the_text_whatever_that_holds_and_also_in_a_stream() {
    let sql = r#"SELECT '"text":"\é😀{"same_as":"content"}' || char(10, 27) AS "text", x'00', 1.5, NULL"#;
    let check = |reply: Json| {
        let text = reply["result"]["content"][0]["text"].as_str().unwrap();
        assert_eq!(*envelope(&reply), serde_json::from_str::<Json>(text).unwrap());
    };
    let site = open_site();
    let mut server = site.stdio(&[], CURRENT);
    let mut call = message(0, "tools/call", execute(sql, "shop"), CURRENT);
    call["id"] = json!("\"text\":");
    server.write(call);
    check(server.receive());

    let site = Site::new(&format!("datasources.shop.url = {SHOP:?}\nlimits.timeout = 2"));
    let (server, mut call) = (site.http(), execute(ENDLESS, "shop"));
    call["_meta"] = json!({"progressToken": "p"});
    let body = Response::read(server.begin("", call)).body;
    let mut events = body.lines().filter_map(|line| line.strip_prefix("data: "));
    assert!(events.next().unwrap().contains("notifications/progress"));
    check(serde_json::from_str(events.next_back().unwrap()).unwrap());
}

#[test]
fn a_line_that_is_not_valid_json_is_answered_and_the_session_goes_on() {
    let site = open_site();
    let mut server = site.stdio(&[], CURRENT);
    let call = message(3, "tools/call", execute("SELECT 'HERE'", "shop"), CURRENT).to_string();
    let (before, after) = call.split_once("HERE").unwrap();
    let with = |bytes: &[u8]| [before.as_bytes(), bytes, after.as_bytes()].concat();
    let lines = [
        (b"hello".to_vec(), None),
        (before.into(), None),
        (vec![b'['; 9999], None),
        (with(br"\ud83d"), Some(3)),
        (with(b"\xff"), Some(3)),
    ];
    for (line, id) in lines {
        server.process.0.stdin.as_mut().unwrap().write_all(&[&line[..], b"\n"].concat()).unwrap();
        let reply = server.receive();
        assert_eq!((&reply["error"]["code"], reply["id"].as_u64()), (&json!(-32700), id), "{reply}");
    }
    write!(server.process.0.stdin.as_mut().unwrap(), "\r\n\u{feff}{call}\r\n").unwrap();
    assert_eq!(envelope(&server.receive())["data"]["rows"], json!([["HERE"]]));
}

#[test]
fn an_answer_is_written_before_a_broken_handshake_ends_the_session() {
    let site = open_site();
    let mut server = site.stdio(&[], CURRENT);
    let (ping, stray) =
        (json!({"jsonrpc": "2.0", "id": 1, "method": "ping"}), json!({"jsonrpc": "2.0", "id": 9, "result": {}}));
    server.process.0.stdin.as_mut().unwrap().write_all(format!("{ping}\n{stray}\n").as_bytes()).unwrap();
    assert_eq!(server.receive()["id"], 1);
    assert_eq!(server.process.exit_code(), Some(2));
}

#[test]
fn a_file_is_served_without_a_config() {
    let site = Site::new("");
    let mut server = site.stdio(&[SHOP, "--max-rows=7"], CURRENT);
    let listed = server.ask("tools/list", json!({}))["result"].clone();
    assert_eq!(listed["cacheScope"], "private");
    assert_eq!(listed["_meta"]["io.modelcontextprotocol/serverInfo"]["version"], env!("CARGO_PKG_VERSION"));
    for tool in listed["tools"].as_array().unwrap() {
        assert_eq!(
            (&tool["annotations"]["readOnlyHint"], &tool["outputSchema"]["type"]),
            (&json!(true), &json!("object"))
        );
    }
    let description = listed["tools"][0]["description"].as_str().unwrap();
    assert!(description.ends_with(
        "shop: SQLite dialect; at most 7 rows (a longer result is truncated); stopped after 30s. A placeholder is ?"
    ));

    let mut call =
        |name, arguments| envelope(&server.ask("tools/call", json!({"name": name, "arguments": arguments}))).clone();
    let datasource = &call("list_datasources", json!({}))["data"]["datasources"][0];
    assert_eq!((&datasource["name"], &datasource["engine"]), (&json!("shop"), &json!("sqlite")));
    assert_eq!(call("describe_schema", json!({"search": "price"}))["data"]["tables"][0]["name"], "products");
    assert_eq!(call("execute_sql", json!({"sql": "SELECT * FROM orders"}))["data"]["row_count"], 7);
    let raised = call("execute_sql", json!({"sql": "SELECT 1", "max_rows": 99}));
    assert_eq!(raised["refusal"]["kind"], "invalid_request");
}

#[test]
fn a_look_up_is_answered_while_a_runaway_is_pending_and_a_cancel_stops_that() {
    for version in ["2025-11-25", CURRENT] {
        let site = open_site();
        let mut server = site.stdio(&[], version);
        server.ask("tools/list", json!({}));
        let mut runaway = execute(MARGINS, "incident");
        runaway["_meta"] = json!({"progressToken": "p"});
        server.send(7, "tools/call", runaway);
        let progress = server.receive();
        assert_eq!(
            (&progress["method"], &progress["params"]["progressToken"]),
            (&json!("notifications/progress"), &json!("p"))
        );

        server.send(8, "tools/call", execute("SELECT name FROM products WHERE id = 1", "shop"));
        let answer = std::iter::repeat_with(|| server.receive()).find(|message| message["id"].is_number()).unwrap();
        assert_eq!(envelope(&answer)["data"]["rows"], json!([["Bolt"]]));

        server.write(json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 7}}));
        assert!(site.logged("tool.end", 2).iter().any(|event| event["outcome"] == "cancelled"));
        #[cfg(target_os = "linux")]
        eventually("the guest stops", || !open_files(server.process.0.id()).contains(&INCIDENT.into()));
    }
}

#[test]
fn a_dropped_connection_stops_the_work() {
    let site = open_site();
    let server = site.http();
    for (earlier, version) in ["2025-06-18", CURRENT].into_iter().enumerate() {
        let connection = begin(&server.address, "", version, "tools/call", execute(MARGINS, "incident"));
        site.logged("tool.start", earlier + 1);
        drop(connection);
        assert_eq!(site.logged("tool.end", earlier + 1)[earlier]["outcome"], "cancelled");
        eventually("the slot is free", || server.get("/metrics", &[]).body.contains("sqlcordon_running 0"));
    }
}

#[test]
fn the_end_of_input_or_sigterm_stops_the_work_flushes_the_trail_and_exits() {
    for ending in ["end of input", "stdio", "http"] {
        let site = open_site();
        let (mut process, _client): (_, Box<dyn std::any::Any>) = if ending == "http" {
            let server = site.http();
            let connection = server.begin("", execute(MARGINS, "incident"));
            (server.process, Box::new(connection))
        } else {
            let mut server = site.stdio(&[], CURRENT);
            server.send(1, "tools/call", execute(MARGINS, "incident"));
            (server.process, Box::new(()))
        };
        site.logged("tool.start", 1);
        if ending == "end of input" {
            drop(process.0.stdin.take())
        } else {
            signal(process.0.id(), "TERM")
        }
        assert_eq!(process.exit_code(), Some(0), "{ending}");
        assert_eq!(site.audit(&[])[0]["outcome"], "cancelled", "{ending}");
        assert_eq!(site.logged("tool.end", 1).len(), 1);
    }
}

#[test]
fn every_call_logs_a_start_and_an_end_and_no_refusal_is_an_error() {
    let site = Site::new(&format!("datasources.shop.url = {SHOP:?}\nlimits.timeout = '300ms'"));
    let mut server = site.stdio(&[], CURRENT);
    for call in
        [execute("SELECT 1", "shop"), execute(ENDLESS, "shop"), execute("SELECT 1", "a\nb"), json!({"name": "nope"})]
    {
        server.ask("tools/call", call);
    }
    let (ends, starts) = (site.logged("tool.end", 4), site.logged("tool.start", 4));
    let field = |events: &[Json], name| events.iter().map(|event| event[name].clone()).collect::<Json>();
    assert_eq!(field(&starts, "audit_id"), field(&ends, "audit_id"));
    assert_eq!(field(&ends, "outcome"), json!(["ok", "resource_limit", "unknown_datasource", "invalid_request"]));
    assert!(site.log().iter().all(|event| event["level"] == "INFO"));
}

#[test]
fn a_callers_text_stays_on_its_line_of_a_text_log() {
    let site = open_site();
    let mut command = site.command(&["serve"]);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(std::fs::File::create(site.path("log")).unwrap());
    let mut server = StdioServer::over(Process(command.spawn().unwrap()), CURRENT);
    server.ask("tools/call", execute("SELECT 1", "a\n\u{1b}[2J\"b"));
    let log = || std::fs::read_to_string(site.path("log")).unwrap();
    eventually("the call is logged", || log().contains("elapsed_ms="));
    let fields = r#" tool="execute_sql" org="default" datasource="a\n\u{1b}[2J\"b" outcome="unknown_datasource" "#;
    assert!(log().lines().any(|line| line.contains(" tool.end audit_id=\"") && line.contains(fields)), "{}", log());
}

#[cfg(target_os = "linux")]
#[test]
fn an_idle_server_has_no_thread_that_keeps_waking() {
    let site = Site::new("");
    let mut command = site.command(&["serve", SHOP]);
    command.env_remove("SQLCORDON_CONFIG").stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut process = Process(command.stderr(Stdio::null()).spawn().unwrap());
    let call = message(1, "tools/call", execute("SELECT 1", "shop"), CURRENT);
    writeln!(process.0.stdin.as_mut().unwrap(), "{call}").unwrap();
    eventually("the call is audited", || site.audit(&[]).len() == 1);
    let activity = || {
        let threads = std::fs::read_dir(format!("/proc/{}/task", process.0.id())).unwrap();
        threads
            .map(|thread| std::fs::read_to_string(thread.unwrap().path().join("status")).unwrap_or_default())
            .collect::<String>()
    };
    eventually("no thread is scheduled for half a second", || {
        let before = activity();
        std::thread::sleep(std::time::Duration::from_millis(500));
        activity() == before
    });
}

#[tokio::test(flavor = "multi_thread")]
async fn a_filter_that_refuses_fails_or_panics_hides_the_tool() {
    struct OnlySql(&'static str);

    impl ToolFilter for OnlySql {
        async fn allows(&self, _org: &str, tool: &str) -> Result<bool, BoxError> {
            match (tool, self.0) {
                ("execute_sql", _) => Ok(true),
                (_, "refuses") => Ok(false),
                (_, "fails") => Err("no database".into()),
                _ => panic!("a filter's bug"),
            }
        }
    }

    for behaviour in ["refuses", "fails", "panics"] {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let address = listener.local_addr().unwrap().to_string();
        tokio::spawn(Server::new(shop(Overrides::new())).tool_filter(OnlySql(behaviour)).serve_http(listener));
        let ask = |method, params| Response::read(begin(&address, "", CURRENT, method, params)).json();
        assert_eq!(ask("tools/list", json!({}))["result"]["tools"].as_array().unwrap().len(), 1);
        assert_eq!(ask("tools/call", json!({"name": "describe_schema"})), ask("tools/call", json!({"name": "nope"})));
    }
}
