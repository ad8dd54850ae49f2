//! The gates, and the policy.

mod bounds;
mod custom;
mod non_interference;
mod plugins;
mod read_only;
mod scope;

use sqlcordon::{Cordon, Datasource, Dialect, Request, Scope};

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
