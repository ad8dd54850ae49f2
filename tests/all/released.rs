//! What earlier releases left with their users. The files in `fixtures/released` are never made again.

use serde_json::{Value as Json, json};
use sqlcordon::{Datasource, Plugin, RefusalKind, Tier};

use crate::support::admin::Operated;
use crate::support::server::Site;
use crate::support::*;
use crate::tenancy::saas;

pub fn fixture(name: &str) -> String {
    format!("{}/fixtures/released/{name}", env!("CARGO_MANIFEST_DIR"))
}

pub const AUDIT_FORMATS: [u8; 3] = [1, 2, 3];

/// `site` has the trail of that format. A later release may add fields, and must keep those that there were.
pub fn the_trail_opens_whole_and_takes_more_rows(site: &Site, format: u8) {
    assert_eq!(site.run(&["query", SHOP, "SELECT ?", "--param=1"]).code, Some(0));
    let (rows, expected) = (site.audit(&[]), std::fs::read(fixture(&format!("audit-{format}.json"))).unwrap());
    let expected: Vec<Json> = serde_json::from_slice(&expected).unwrap();
    assert_eq!(rows.len(), expected.len() + 1);
    for old in expected {
        let row = rows.iter().find(|row| row["audit_id"] == old["audit_id"]).unwrap();
        old.as_object().unwrap().iter().for_each(|(field, value)| assert_eq!(row[field], *value, "{field}"));
    }
}

#[test]
fn a_trail_of_each_format_opens() {
    for format in AUDIT_FORMATS {
        let site = Site::new("audit.url = 'audit.sqlite'");
        std::fs::copy(fixture(&format!("audit-{format}.sqlite")), site.path("audit.sqlite")).unwrap();
        the_trail_opens_whole_and_takes_more_rows(&site, format);
    }
}

/// `site` has a store of format 1, whose usage is dated to the year 2999.
pub fn the_store_opens_whole(site: &Site) {
    let host = Operated::start(site);
    let expected: Vec<Json> = serde_json::from_slice(&std::fs::read(fixture("store-1.json")).unwrap()).unwrap();
    for old in expected {
        let org = host.get(&format!("orgs/{}", old["name"].as_str().unwrap()));
        old.as_object().unwrap().iter().for_each(|(key, value)| assert_eq!(org[key], *value, "{key}"));
    }
    assert_eq!(host.query("acme", "SELECT name FROM customers")["data"]["rows"], json!([["***"], ["***"]]));
    assert_eq!(host.outcome("zenith"), "suspended");
    assert_eq!(host.outcome(&host.sign_up("new", json!({"plan": "free"}))), "ok");
}

#[test]
fn a_store_of_each_format_opens() {
    let site = Site::new(&saas(""));
    std::fs::copy(fixture("store-1.sqlite"), site.path("store.sqlite")).unwrap();
    the_store_opens_whole(&site);
}

#[tokio::test]
async fn a_gate_of_the_first_world_loads_and_judges() {
    let patient = std::time::Duration::from_secs(20);
    let require_where =
        Plugin::new(fixture("require-where-1.wasm")).settings(json!({"tables": ["orders"]})).timeout(patient);
    let cordon = builder().datasource(Datasource::sqlite("shop", SHOP)).tier(Tier::Enforce);
    let cordon = cordon.plugin(require_where).build().unwrap();
    assert_eq!(refusal(&cordon, "SELECT id FROM orders").await.kind, RefusalKind::Governance);
    assert_eq!(rows(&cordon, "SELECT id FROM orders WHERE id = 1").await, json!([[1]]));
}
