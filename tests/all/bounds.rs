//! What one caller can take of a server, besides time and memory for its queries.

use std::io::Write;
use std::net::TcpStream;
use std::process::Stdio;

use serde_json::json;
use sqlcordon::{Request, SchemaFilter};

use crate::support::server::*;
use crate::support::*;

fn with_eight_connections() -> Site {
    Site::new(&(two_tenants() + "[http]\nmax_connections = 8\nidle_timeout = '600s'"))
}

#[test]
fn idle_or_slow_connections_lock_nobody_out() {
    let slow_body = "POST /mcp HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer acme\r\nContent-Length: 9\r\n\r\n";
    for sent in ["", "GET /healthz HTTP/1.1\r\nHost: localhost\r\n\r\n", slow_body] {
        let site = with_eight_connections();
        let server = site.http();
        let mut held: Vec<_> = (0..20).map(|_| TcpStream::connect(&server.address).unwrap()).collect();
        held.iter_mut().for_each(|stream| _ = stream.write_all(sent.as_bytes()));
        assert_eq!(server.list("zenith").status, 200);
    }
}

#[test]
fn one_organisations_running_calls_leave_connections_for_others_and_are_not_cut() {
    let site = with_eight_connections();
    let server = site.http();
    let _running: Vec<_> = (0..6).map(|_| server.begin("acme", execute(MARGINS, "incident"))).collect();
    site.logged("tool.start", 6);
    let _idle: Vec<_> = (0..6).map(|_| TcpStream::connect(&server.address).unwrap()).collect();
    assert_eq!((server.list("acme").status, server.list("zenith").status), (429, 200));
    assert!(site.log().iter().all(|event| event["message"] != "tool.end"));
}

#[test]
fn an_answer_that_is_read_slowly_keeps_its_connection() {
    let site = Site::new(&format!(
        "http.max_connections = 4\nlimits.max_result_bytes = '16MiB'\ndatasources.db.url = {SHOP:?}"
    ));
    let server = site.http();
    let unread = server.begin("", execute("SELECT hex(zeroblob(5000000))", "db"));
    site.logged("tool.end", 1);
    unread.peek(&mut [0]).unwrap();
    let head = "POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n";
    let mut others: Vec<_> = (0..8).map(|_| TcpStream::connect(&server.address).unwrap()).collect();
    others.iter_mut().for_each(|stream| _ = stream.write_all(head.as_bytes()));
    assert_eq!(server.get("/healthz", &[]).status, 200);
    assert_eq!(envelope(&Response::read(unread).json())["data"]["row_count"], 1);
}

#[test]
fn huge_arrays_are_refused_and_audited_on_both_transports() {
    let (site, other) = (Site::new(&two_tenants()), Site::new(&two_tenants()));
    let (http, mut stdio) = (site.http(), other.stdio(&["--org=acme"], CURRENT));
    let call = |name, arguments| json!({"name": name, "arguments": arguments});
    let params =
        |count| call("execute_sql", json!({"datasource": "shop", "sql": "SELECT ?2000", "params": vec![1; count]}));
    let tables = call("describe_schema", json!({"datasource": "shop", "tables": vec!["orders"; 100_000]}));
    for (call, outcome) in [(params(2000), "ok"), (params(500_000), "refused"), (tables, "refused")] {
        assert_eq!(envelope(&http.call("acme", call.clone()))["status"], outcome);
        assert_eq!(envelope(&stdio.ask("tools/call", call))["status"], outcome);
    }
    eventually("all are audited", || site.audit(&[]).len() == 3);

    let nested = call("execute_sql", json!({"sql": "SELECT 1", "params": vec![vec![1; 500]; 500]}));
    for reply in [http.call("acme", nested.clone()), stdio.ask("tools/call", nested)] {
        assert_eq!(reply["error"]["code"], -32600, "{reply}");
    }
}

#[test]
fn endless_input_and_an_endless_config_file_are_refused() {
    let endless = || Stdio::from(std::fs::File::open("/dev/zero").unwrap());
    for run in [Run::of(command(&["query", SHOP]).stdin(endless())), run(&["limits", "--config=/dev/zero"])] {
        assert!(run.code == Some(2) && run.stderr.contains("larger than 16"), "{}", run.stderr);
    }
}

#[test]
fn a_long_list_of_datasources_is_cut_and_can_be_searched() {
    let datasource = |number| format!("datasources.tenant_number_{number}.url = {SHOP:?}\n");
    let site = Site::new(&(0..3000).map(datasource).collect::<String>());
    let mut server = site.stdio(&[], CURRENT);
    let mut list = |arguments| {
        envelope(&server.ask("tools/call", json!({"name": "list_datasources", "arguments": arguments})))["data"].clone()
    };
    let all = list(json!({}));
    assert!(all.to_string().len() < 33 * 1024 && all["omitted"].as_str().unwrap().starts_with("Of 3000 "));
    let found = list(json!({"search": "NUMBER_2999"}));
    assert_eq!((&found["datasources"][0]["name"], found.get("omitted")), (&json!("tenant_number_2999"), None));
}

#[tokio::test]
async fn the_work_of_describing_views_grows_in_proportion_to_their_number() {
    let fuel = async |views: usize| {
        let views: String = (0..views).map(|number| format!("CREATE VIEW v{number} AS SELECT a FROM t;")).collect();
        let database = Database::new(&format!("BEGIN; CREATE TABLE t (a); {views} COMMIT"));
        database.host().describe(Request::schema(SchemaFilter::new())).await.usage.fuel.unwrap()
    };
    assert!(fuel(4000).await < 12 * fuel(400).await);
}
