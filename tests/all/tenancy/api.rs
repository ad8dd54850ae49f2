//! The admin API.

use serde_json::{Value as Json, json};

use super::saas;
use crate::support::admin::*;
use crate::support::server::*;
use crate::support::*;

#[test]
fn bad_input_names_its_field_and_changes_nothing() {
    let site = Site::new(&format!("{}[orgs.filed]\ntokens = [{:?}]", saas(""), digest("filed")));
    let host = Operated::start(&site);
    let taken = host.sign_up("other", json!({}));
    host.sign_up("acme", json!({"plan": "free"}));
    let state = || (host.get("orgs"), host.get("orgs/acme"), host.get("audit"));
    let before = state();
    let (put, post) = ("PUT /api/orgs/acme", "POST /api/orgs/acme/tokens");
    for (line, body, field) in [
        (put, json!({"plan": "gold"}), "plan"),
        (put, json!({"pan": "free"}), "pan"),
        (put, json!({"suspended": "yes"}), "suspended"),
        (put, json!({"datasources": ["nope"]}), "datasources"),
        (put, json!({"limits": {"timeout": -1}}), "limits.timeout"),
        (put, json!({"limits": {"max_row": 1}}), "limits.max_row"),
        (put, json!({"rate": "5/h"}), "rate"),
        (put, json!({"quota": {"per": "week"}}), "quota.per"),
        (put, json!({"quota": {"per": "day", "calls": -1}}), "quota.calls"),
        (put, json!({"attributes": {"org": "x"}}), "attributes.org"),
        (put, json!({"attributes": {"a": 1.5}}), "attributes.a"),
        (put, json!({"scopes": {"app": {}}}), "scopes.app"),
        (put, json!({"tools": ["drop"]}), "tools.0"),
        (put, json!({"tokens": ["hunter2"]}), "tokens.0"),
        (put, json!({"tokens": "hunter2"}), "tokens"),
        (put, json!({"tokens": [digest("root")]}), "tokens.0"),
        (put, json!({"tokens": [digest("a"), digest("filed")]}), "tokens.1"),
        (put, json!({"tokens": [digest(&taken)]}), "tokens.0"),
        (put, json!({"name": "zenith"}), "name"),
        (put, json!(["free"]), "body"),
        (put, Json::Null, "body"),
        ("PUT /api/orgs/default", json!({}), "name"),
        ("PUT /api/orgs/..%2Fx", json!({}), "name"),
        ("PUT /api/orgs/a%00", json!({}), "name"),
        (post, json!({"role": "boss"}), "role"),
        (post, json!({"expires": "soon"}), "expires"),
        (post, json!({"user": "a\nb"}), "user"),
        ("DELETE /api/orgs/acme?dry_run=1", Json::Null, "query"),
        ("GET /api/orgs?limit=0", Json::Null, "limit"),
        ("GET /api/audit?since=then", Json::Null, "since"),
        ("GET /api/usage?owner=a", Json::Null, "owner"),
    ] {
        let response = host.send(line, body.clone());
        assert_eq!((response.status, &response.json()["field"]), (400, &json!(field)), "{body}: {}", response.body);
        assert!(!response.body.contains("hunter2"));
    }
    for (line, status) in [
        ("PUT /api/orgs/filed", 409),
        ("DELETE /api/orgs/filed", 409),
        ("POST /api/orgs/filed/tokens", 409),
        ("POST /api/orgs/nope/tokens", 404),
        ("DELETE /api/orgs/nope", 404),
        ("DELETE /api/orgs/acme/tokens/0", 404),
        ("DELETE /api/calls/0", 404),
        ("PATCH /api/orgs/acme", 405),
    ] {
        assert_eq!(host.send(line, json!({})).status, status, "{line}");
    }
    assert_eq!(state(), before);
}

#[test]
fn only_an_admins_token_opens_it() {
    let site = Site::new(&saas(""));
    let host = Operated::start(&site);
    let tenants = format!("Authorization: Bearer {}", host.sign_up("acme", json!({})));
    let status =
        |address: &str, headers: &[&str]| Response::read(request(address, "GET /api/orgs", headers, "")).status;
    assert_eq!([status(&host.admin, &[]), status(&host.admin, &[&tenants])], [401, 401]);
    assert_eq!(status(&host.admin, &["Authorization: Bearer root", "Origin: https://other.example"]), 403);
    assert_eq!((status(&host.mcp.address, &["Authorization: Bearer root"]), host.mcp.list("root").status), (404, 401));

    let open = Site::new("");
    assert!(open.run(&["serve", "--admin=0.0.0.0:0"]).stderr.contains("loopback only"));
    let _beside_stdio = open.stdio(&["--admin=127.0.0.1:0"], CURRENT);
    let link = open.logged("serving the admin API", 1)[0]["message"].as_str().unwrap().to_owned();
    let own = format!("Authorization: Bearer {}", link.split_once("#token=").unwrap().1);
    let address = open.announced("serving the admin API");
    assert_eq!([status(&address, &[&own]), status(&address, &[])], [200, 401]);
}

#[test]
fn a_call_is_listed_and_can_be_stopped() {
    let site = Site::new(&saas(""));
    let host = Operated::start(&site);
    let running = host.mcp.begin(&host.sign_up("acme", json!({"plan": "paid"})), execute(ENDLESS, "app"));
    eventually("it runs", || host.get("calls")["calls"][0]["state"] == "running");
    let call = host.get("calls")["calls"][0].clone();
    assert_eq!([&call["org"], &call["datasource"], &call["sql"]], ["acme", "app", ENDLESS]);
    host.ok(&format!("DELETE /api/calls/{}", call["audit_id"].as_str().unwrap()), Json::Null);
    assert_eq!(envelope(&Response::read(running).json())["refusal"]["reason"], "the operator stopped the call");
}

#[test]
fn the_description_has_each_route_and_no_other() {
    let site = Site::new(&saas(""));
    let described = Operated::start(&site).get("openapi.json");
    let routes = include_str!("../../../host/admin/mod.rs").split(".route(\"").skip(1);
    let served = routes.map(|route| route.split_once('"').unwrap().0);
    assert_eq!(Vec::from_iter(described["paths"].as_object().unwrap().keys()), Vec::from_iter(served));
}
