//! Users, roles, plans and tokens in the config file.

use serde_json::json;
use sqlcordon::{Datasource, Overrides, RefusalKind, Request, UserRole};

use super::TENANTS;
use crate::support::server::*;
use crate::support::*;

fn config() -> String {
    format!(
        "[datasources.shop]\nurl = {SHOP:?}\n[datasources.app]\nurl = {TENANTS:?}\n\
         [datasources.other]\nurl = {SHOP:?}\n\
         [plans.team]\ndatasources = ['app', 'shop']\nlimits = {{ max_rows = 4, timeout = 50 }}\n\
         attributes.tenant_id = 3\nscopes.app.rows.customers = 'tenant_id = {{tenant_id}}'\n\
         [roles.own]\ndatasources = ['app', 'other']\ntools = ['execute_sql']\nlimits = {{ max_rows = 99, timeout = 9 }}\n\
         scopes.app.rows.'*' = 'name = {{user}}'\n\
         [roles.full]\n[roles.default]\nlimits.max_rows = 1\n\
         [orgs.acme]\nplan = 'team'\nlimits.timeout = 70\nattributes.tenant_id = 1\ntokens = [{:?},\n\
         {{ digest = {:?}, user = 'Cedar', role = 'own', expires = 9999-12-31 }},\n\
         {{ digest = {:?}, name = 'last year', expires = '2020-01-01' }}]",
        digest("plain"),
        digest("cedar"),
        digest("old"),
    )
}

#[test]
fn a_role_only_takes_away_from_the_plan_and_the_organisation() {
    let site = Site::new(&config());
    let run = |arguments: &str| {
        Run::of(
            site.command(&["--org=acme", "--format=json"]).args(arguments.split('|').filter(|word| !word.is_empty())),
        )
    };
    for (role, rows, timeout) in [("", 1, "70s"), ("--role=full", 4, "70s"), ("--role=own", 4, "9s")] {
        let limits = run(&format!("limits|{role}")).json()["limits"].clone();
        assert_eq!((&limits["max_rows"], &limits["timeout"]), (&json!(rows), &json!(timeout)), "{role}");
    }
    let names = |flags: &str| run(&format!("query|app|SELECT name FROM customers|{flags}")).json();
    assert_eq!(names("--role=full")["data"]["row_count"], 3);
    assert_eq!(names("--role=own|--user=Elm")["data"]["rows"], json!([["Elm"]]));
    assert_eq!(names("--role=own|--user=Birch")["data"]["rows"], json!([]));
    assert_eq!(names("--role=own")["refusal"]["kind"], "gate_error");
    for datasource in ["shop", "other"] {
        assert_eq!(
            run(&format!("query|{datasource}|SELECT 1|--role=own")).json()["refusal"]["kind"],
            "unknown_datasource"
        );
    }
    assert!(run("query|app|SELECT 1|--role=boss").stderr.contains("no role is named boss"));

    let mut server = site.stdio(&["--org=acme", "--user=Alder", "--role=own"], CURRENT);
    let reply = server.ask("tools/call", execute("SELECT name FROM customers", "app"));
    assert_eq!(envelope(&reply)["data"]["rows"], json!([["Alder"]]));
}

#[test]
fn a_token_has_a_user_a_role_and_an_expiry_and_each_rejection_is_logged() {
    let site = Site::new(&config());
    let server = site.http();
    assert_eq!(
        envelope(&server.call("cedar", execute("SELECT name FROM customers", "app")))["data"]["rows"],
        json!([["Cedar"]])
    );
    let tools = |token: &str| server.list(token).json()["result"]["tools"].as_array().unwrap().len();
    assert_eq!([tools("plain"), tools("cedar")], [3, 1]);
    assert_eq!(["old", "hunter2", ""].map(|token| server.list(token).status), [401; 3]);
    let causes = Vec::from_iter(site.logged("rejected a request", 3).iter().map(|event| event["cause"].clone()));
    assert_eq!(
        causes,
        ["the token last year of acme has expired", "its token is unknown, or was revoked", "it has no bearer token"]
    );
}

#[tokio::test]
async fn an_embedder_names_the_user_the_role_and_tags() {
    let role = UserRole::new("brief").limits(Overrides::new().max_rows(2));
    let cordon = builder().datasource(Datasource::sqlite("shop", SHOP)).role(role).build().unwrap();
    let request = || Request::new("SELECT id FROM orders").user("u1").tag("request", "17");
    assert_eq!(cordon.query(request().role("brief")).await.data.unwrap().row_count, 2);
    assert_eq!(cordon.query(request().role("breif")).await.refusal.unwrap().kind, RefusalKind::GateError);
    assert_eq!(cordon.query(request().tag("a\0", "")).await.refusal.unwrap().kind, RefusalKind::InvalidRequest);
}
