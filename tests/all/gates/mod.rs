//! The gates, and the policy.

mod bounds;
mod custom;
mod estimates;
mod loading;
mod non_interference;
mod plugins;
mod read_only;
mod results;
mod scope;
mod trying;
mod verdicts;

use std::time::Duration;

use serde_json::Value as Json;
use sqlcordon::{Cordon, Datasource, Dialect, Plugin, Request, Scope};

pub use estimates::estimates_tell_cheap_from_costly;

use crate::support::*;

pub const DIALECTS: [&str; 9] =
    ["sqlite", "duckdb", "postgres", "mysql", "clickhouse", "trino", "sqlserver", "snowflake", "bigquery"];

/// One datasource for each dialect, named after it.
pub fn offline(scope: Option<Scope>) -> Cordon {
    let add = |builder: sqlcordon::Builder, name: &str| {
        let datasource = Datasource::offline(name, serde_json::from_value::<Dialect>(name.into()).unwrap());
        builder.datasource(scope.iter().cloned().fold(datasource, Datasource::scope))
    };
    DIALECTS.into_iter().fold(builder(), add).build().unwrap()
}

/// "ok", or the kind of the refusal and its reason.
pub async fn checked(cordon: &Cordon, datasource: &str, sql: &str) -> String {
    let refusal = cordon.check(Request::new(sql).datasource(datasource)).await.refusal;
    refusal.map_or("ok".to_owned(), |refusal| refusal.to_string())
}

/// Each line is `EXPECTED | SQL`, or has a list of dialects in between.
pub fn table(text: &str) -> impl Iterator<Item = (&str, &str)> {
    let lines = text.lines().filter(|line| !line.is_empty() && !line.starts_with('#'));
    lines.map(|line| line.split_once(" | ").map(|(expected, rest)| (expected.trim(), rest)).unwrap())
}

pub fn scoped(database: &Database, scope: Scope) -> Cordon {
    builder().datasource(Datasource::sqlite("db", &database.path).scope(scope)).build().unwrap()
}

pub fn fixture(name: &str) -> String {
    format!("{}/fixtures/gates/{name}.wasm", env!("CARGO_MANIFEST_DIR"))
}

/// With time enough for a loaded machine.
pub fn plugin(name: &str, settings: Json) -> Plugin {
    Plugin::new(fixture(name)).settings(settings).timeout(Duration::from_secs(20))
}

pub fn with(plugin: Plugin) -> sqlcordon::Builder {
    builder().datasource(Datasource::sqlite("shop", SHOP)).plugin(plugin)
}
