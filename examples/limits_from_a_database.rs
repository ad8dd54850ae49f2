//! Each tenant's limits come from its plan in a billing database, and a change holds from the next call on.
//!
//! From the project's folder: `cargo run --example limits_from_a_database`.

use std::path::PathBuf;
use std::time::Duration;

use rusqlite::{Connection, OptionalExtension};
use sqlcordon::{BoxError, Cordon, Datasource, LimitsProvider, Overrides, Request};

const BILLING: &str = "
    CREATE TABLE plans (name TEXT PRIMARY KEY, timeout_ms INTEGER, max_rows INTEGER);
    CREATE TABLE tenants (name TEXT PRIMARY KEY, plan TEXT REFERENCES plans);
    INSERT INTO plans VALUES ('free', 2000, 5), ('team', 60000, 10000);
    INSERT INTO tenants VALUES ('acme', 'free');";
const PLAN_OF_TENANT: &str =
    "SELECT timeout_ms, max_rows FROM tenants JOIN plans ON plans.name = tenants.plan WHERE tenants.name = ?";

struct Billing {
    path: PathBuf,
}

impl LimitsProvider for Billing {
    /// This runs on a thread of its own, so it may block. On an error, the deployment's limits hold.
    async fn limits(&self, org: &str) -> Result<Overrides, BoxError> {
        let plan = Connection::open(&self.path)?.query_row(PLAN_OF_TENANT, [org], |row| row.try_into()).optional()?;
        let Some((timeout_ms, max_rows)): Option<(u32, u32)> = plan else { return Ok(Overrides::new()) };
        Ok(Overrides::new().timeout(Duration::from_millis(timeout_ms.into())).max_rows(max_rows.into()))
    }
}

#[tokio::main]
async fn main() -> Result<(), BoxError> {
    let folder = tempfile::tempdir()?;
    let path = folder.path().join("billing.sqlite");
    let billing = Connection::open(&path)?;
    billing.execute_batch(BILLING)?;
    let cordon = Cordon::builder()
        .datasource(Datasource::sqlite("shop", "fixtures/shop.sqlite"))
        .limits_provider(Billing { path })
        .build()?;

    for plan in ["free", "team"] {
        billing.execute("UPDATE tenants SET plan = ? WHERE name = 'acme'", [plan])?;
        let data = cordon.query(Request::new("SELECT * FROM customers").org("acme")).await.into_result()?;
        println!("{plan}: {} rows, truncated: {}", data.row_count, data.truncated);
    }
    cordon.shutdown().await;
    Ok(())
}
