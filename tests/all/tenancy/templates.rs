//! A database for each tenant, and secrets in files.

use serde_json::json;
use sqlcordon::{Cordon, RefusalKind, Request};

use crate::support::server::*;
use crate::support::*;

#[tokio::test]
async fn each_tenant_gets_its_own_file_and_no_other() {
    let site = Site::new("audit.url = 'audit.sqlite'\ndatasources.own.url_template = '{org}.sqlite'");
    let cordon = Cordon::builder().config_file(site.path("sqlcordon.toml")).build().unwrap();
    let ask = async |org: &str| cordon.query(Request::new("SELECT * FROM t").org(org)).await.into_result();
    for number in 0..100 {
        let own = Database::new(&format!("CREATE TABLE t AS SELECT {number}"));
        std::fs::copy(&own.path, site.path(&format!("{number}.sqlite"))).unwrap();
    }
    for number in (0..100).chain(0..100) {
        assert_eq!(json(ask(&number.to_string()).await.unwrap().rows), json!([[number]]));
    }
    assert_eq!(ask("absent").await.unwrap_err().kind, RefusalKind::DatabaseFile);
    for org in ["./1", "x/../1", "", "audit"] {
        assert_eq!(ask(org).await.unwrap_err().kind, RefusalKind::GateError, "{org}");
    }
    #[cfg(target_os = "linux")]
    assert!(!open_files(std::process::id()).contains(&site.path("1.sqlite")));
}

#[test]
fn a_secret_in_a_file_is_read_again_when_it_changes() {
    let site = Site::new("orgs.acme.tokens = ['${file:secret}']");
    assert!(site.run(&["limits"]).stderr.contains("line 1: cannot read"));
    std::fs::write(site.path("secret"), format!("\u{feff}{}\r\n", digest("first"))).unwrap();
    let server = site.http();
    assert_eq!(server.list("first").status, 200);
    std::fs::write(site.path("secret"), digest("second")).unwrap();
    site.logged("reloaded the config", 1);
    assert_eq!([server.list("first").status, server.list("second").status], [401, 200]);
}
