//! Several organisations on one HTTP server.

use std::io::{Read, Write};
use std::net::TcpStream;

use serde_json::json;

use crate::support::server::*;
use crate::support::*;

const ORDERS: &str = "SELECT id FROM orders";

#[test]
fn two_organisations_are_told_and_held_to_their_own_numbers() {
    let site = Site::new(&two_tenants());
    let server = site.http();
    for (org, tools, rows, timeout) in [("acme", 3, 5, "600s"), ("zenith", 1, 3, "0.4s")] {
        let listed = server.list(org).json()["result"]["tools"].clone();
        assert_eq!(listed.as_array().unwrap().len(), tools);
        let description = listed[0]["description"].as_str().unwrap();
        assert!(
            description.contains(&format!("at most {rows} rows")) && description.contains(&format!("after {timeout}"))
        );
        assert_eq!(description.contains("incident"), org == "acme");
        assert_eq!(envelope(&server.call(org, execute(ORDERS, "shop")))["data"]["row_count"], rows);
    }
    assert_eq!(envelope(&server.call("zenith", execute(ENDLESS, "shop")))["refusal"]["reason"], "query exceeded 0.4s");
    assert_eq!(
        server.call("zenith", json!({"name": "list_datasources"})),
        server.call("zenith", json!({"name": "nope"}))
    );
}

#[test]
fn another_organisations_datasource_looks_like_one_that_does_not_exist() {
    let site = Site::new(&two_tenants());
    let server = site.http();
    let refusal =
        |name| envelope(&server.call("zenith", execute("SELECT 1", name)))["refusal"].to_string().replace(name, "?");
    assert_eq!(refusal("incident"), refusal("absent"));
    assert_eq!(refusal(INCIDENT), refusal("absent"));
    assert_eq!(
        site.run(&["query", INCIDENT, "SELECT 1", "--org=zenith", "--format=json"]).json()["refusal"]["kind"],
        "unknown_datasource"
    );
}

#[test]
fn a_token_from_the_token_command_is_needed() {
    let made = run(&["token", "--format=json"]).json();
    let (token, stored) = (made["token"].as_str().unwrap(), made["digest"].as_str().unwrap());
    let site = Site::new(&format!("orgs.acme.tokens = [{stored:?}]"));
    let server = site.http();
    assert_eq!(server.list(token).status, 200);
    for wrong in ["", "nope", stored] {
        let response = server.list(wrong);
        assert!(response.status == 401 && response.head.contains("www-authenticate: Bearer"), "{}", response.head);
    }
    assert_eq!(server.get("/healthz", &[]).status, 200);
}

#[test]
fn without_credentials_only_loopback_is_served() {
    let run = run(&["serve", SHOP, "--http", "0.0.0.0:0"]);
    assert!(run.code == Some(2) && run.stderr.contains("listen on loopback"), "{}", run.stderr);
}

#[test]
fn host_and_origin_are_checked() {
    let site = Site::new("[http]\nallowed_hosts = ['sql.example']\nallowed_origins = ['https://app.example']");
    let server = site.http();
    for (headers, status) in [
        (&["Host: localhost:1"][..], 200),
        (&["Host: sql.example", "Origin: https://app.example"], 200),
        (&["Host: localhost:1", "Origin: http://localhost:1"], 200),
        (&["Host: other.example"], 403),
        (&["Host: localhost:1", "Origin: http://localhost:2"], 403),
        (&["Origin: https://other.example"], 403),
        (&["Origin: null"], 403),
    ] {
        assert_eq!(server.get("/metrics", headers).status, status, "{headers:?}");
        assert_eq!(Response::read(request(&server.address, "POST /mcp", headers, "")).status == 403, status == 403);
    }
}

#[test]
fn bodies_headers_and_idle_connections_are_bounded() {
    let site = Site::new("http.idle_timeout = '500ms'");
    let server = site.http();
    assert_eq!(Response::read(request(&server.address, "POST /mcp", &[], &" ".repeat((2 << 20) + 1))).status, 413);
    assert_eq!(server.get("/healthz", &[&format!("Padding: {}", "x".repeat(70_000))]).status, 431);
    for sent in
        ["", "GET /healthz HTTP/1.1\r\n\r\n", "POST /mcp HTTP/1.1\r\nHost: localhost\r\nContent-Length: 9\r\n\r\n"]
    {
        let mut stream = TcpStream::connect(&server.address).unwrap();
        stream.set_read_timeout(Some(std::time::Duration::from_secs(60))).unwrap();
        stream.write_all(sent.as_bytes()).unwrap();
        assert!(stream.read_to_end(&mut Vec::new()).is_ok(), "{sent:?}");
    }
}

#[test]
fn a_full_queue_saturates_one_organisation_and_shows_in_metrics_that_tenants_cannot_read() {
    let extra = format!(
        "[limits]\nmax_concurrent = 1\n[capacity]\nmax_queued = 2\n[http]\nmetrics_tokens = [{:?}]",
        digest("ops")
    );
    let site = Site::new(&(two_tenants() + &extra));
    let server = site.http();
    let metrics = || server.get("/metrics", &["Authorization: Bearer ops"]).body;
    let _runaways: Vec<_> = (0..3).map(|_| server.begin("acme", execute(MARGINS, "incident"))).collect();
    eventually("two calls wait", || metrics().contains("sqlcordon_queue_depth 2"));
    assert_eq!(envelope(&server.call("acme", execute(ORDERS, "shop")))["refusal"]["kind"], "saturated");
    assert_eq!(envelope(&server.call("zenith", execute(ORDERS, "shop")))["status"], "ok");

    let text = metrics();
    for line in
        [r#"calls_total{outcome="saturated",limit=""} 1"#, "call_duration_seconds_count 2", "running 1", "abandoned 0"]
    {
        assert!(text.contains(&format!("sqlcordon_{line}\n")), "{line} in {text}");
    }
    assert!(text.contains("sqlcordon_fuel_total ") && !text.contains("sqlcordon_fuel_total 0"));
    assert_eq!(server.get("/metrics", &["Authorization: Bearer acme"]).status, 401);
    assert_eq!(server.get("/metrics", &[]).status, 401);
    assert_eq!(server.list("ops").status, 401);
}

#[test]
fn the_config_reloads_and_a_call_in_flight_keeps_its_pin() {
    let site = Site::new(&two_tenants().replace("timeout = 600", "timeout = 3"));
    let server = site.http();
    let in_flight = server.begin("acme", execute(MARGINS, "incident"));
    site.logged("tool.start", 1);

    let changed = two_tenants().replace("max_rows = 5", "max_rows = 9").replace(&digest("zenith"), &digest("rotated"));
    site.configure(&format!("\u{feff}{}", changed.replace('\n', "\r\n")));
    site.logged("reloaded the config", 1);
    assert_eq!(server.list("zenith").status, 401);
    assert_eq!(envelope(&server.call("acme", execute(ORDERS, "shop")))["data"]["row_count"], 9);
    assert_eq!(envelope(&Response::read(in_flight).json())["refusal"]["reason"], "query exceeded 3s");

    site.configure("[limits]\nmax_rws = 1");
    assert!(site.logged("cannot reload the config", 1)[0]["error"].as_str().unwrap().contains("line 2"));
    assert_eq!(server.list("rotated").status, 200);

    site.configure(&format!("datasources.shop.url = {SHOP:?}"));
    site.logged("reloaded the config", 2);
    assert_eq!((server.list("rotated").status, server.list("").status), (401, 401));
}
