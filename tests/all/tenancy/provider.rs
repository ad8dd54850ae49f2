//! Organisations from an embedder's own database.

use std::sync::{Arc, Mutex};
use std::time::Duration;

use sqlcordon::{BoxError, Datasource, Org, OrgProvider, Overrides, Per, Quota, RefusalKind, Request};

use crate::support::*;

/// A stand-in for a database with one organisation. It is down while that is None.
#[derive(Clone)]
struct Customers(Arc<Mutex<Option<Org>>>);

impl OrgProvider for Customers {
    async fn org(&self, name: &str) -> Result<Option<Org>, BoxError> {
        let org = self.0.lock().unwrap().clone().ok_or("it is down")?;
        Ok((name == "acme").then_some(org))
    }
}

#[tokio::test]
async fn a_provider_gives_settings_quotas_and_suspensions() {
    let acme =
        Org::new("acme").datasource("shop").limits(Overrides::new().max_rows(2).timeout(Duration::from_secs(600)));
    let acme = acme.quota(Quota::per(Per::Month).calls(9));
    let (customers, folder) = (Customers(Arc::new(Some(acme.clone()).into())), Database::new(""));
    let start = || {
        let builder = builder().datasource(Datasource::sqlite("shop", SHOP)).org_provider(customers.clone());
        builder.store(format!("{}-store", folder.arg())).build().unwrap()
    };
    let (cordon, ask) = (start(), |org: &str, sql: &str| Request::new(sql).org(org));
    let kind = async |org: &str, sql: &str| cordon.query(ask(org, sql)).await.refusal.map(|refusal| refusal.kind);
    assert_eq!(cordon.query(ask("acme", "SELECT id FROM orders")).await.data.unwrap().row_count, 2);
    assert_eq!(kind("stranger", "SELECT 1").await, Some(RefusalKind::UnknownDatasource));

    *customers.0.lock().unwrap() = None;
    tokio::time::sleep(Duration::from_millis(600)).await;
    assert_eq!(
        [kind("acme", "SELECT 1").await, kind("new", "SELECT 1").await],
        [None, Some(RefusalKind::StoreUnavailable)]
    );

    let suspend = async {
        while cordon.datasources("acme").await.data.unwrap().quota.unwrap().calls_left != Some(6) {}
        *customers.0.lock().unwrap() = Some(acme.clone().suspended(true));
    };
    assert_eq!(tokio::join!(kind("acme", ENDLESS), suspend).0, Some(RefusalKind::Suspended));

    cordon.shutdown().await;
    *customers.0.lock().unwrap() = Some(acme);
    assert_eq!(start().datasources("acme").await.data.unwrap().quota.unwrap().calls_left, Some(6));
}
