//! ClickHouse: an old server for the transport, and the current engine for its settings and formats.

use serde_json::json;
use sqlcordon::{Datasource, Overrides, RefusalKind, Request, SchemaFilter};

use super::server::{Chdb, Server};
use crate::engines::conformance::{self, has_none_of_the_reported_faults, tls_follows_the_url};
use crate::engines::connect;
use crate::engines::dialects::Sql;
use crate::engines::subject::*;
use crate::gates::plugin;
use crate::support::*;

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the servers"]
async fn conforms() {
    let server = Server::start(Kind::Clickhouse);
    tls_follows_the_url(&server.tls_cases("secure=true")).await;
    let late_error = "SELECT intDiv(1, number - 1000000) FROM system.numbers";
    let cordon = connect(&server.url(), Overrides::new().max_rows(10_000_000).max_result_bytes(1 << 30));
    assert_eq!(refusal(&cordon, late_error).await.kind, RefusalKind::Evaluation);
    conformance::in_full(server).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the servers"]
async fn the_current_engine_takes_the_settings_and_gives_exact_values() {
    let engine = Chdb::start();
    let url_for = |user: &serde_json::Value| engine.url(user.as_str().unwrap_or("default"), "default");
    has_none_of_the_reported_faults("clickhouse", url_for, |_| {});

    let (cordon, common) = (connect(&url_for(&json!(null)), Overrides::new()), Sql::of(Kind::Clickhouse).values);
    assert_eq!(rows(&cordon, common.0).await[0], common.1);
    let modern = r#"SELECT toDecimal256('1.50', 2), true, toDateTime64('2024-02-29 10:00:00.123456789', 9,
        'Asia/Tokyo'), map('k', [1.5]),
        CAST((1, 'x'), 'Tuple(id UInt8, label LowCardinality(String))'), CAST('{"a": 1}', 'JSON'),
        toIPv4('10.0.0.1'), 'Code: 1. DB::Exception'"#;
    let expected = json!(["1.50", true, "2024-02-29T10:00:00.123456789", {"k": [1.5]}, {"id": 1, "label": "x"},
        {"a": 1}, "10.0.0.1", "Code: 1. DB::Exception"]);
    assert_eq!(rows(&cordon, modern).await[0], expected);
    assert_eq!(rows(&cordon, "SELECT 'Code: 1. DB::Exception'").await, json!([["Code: 1. DB::Exception"]]));
    let in_force = "SELECT value FROM system.settings WHERE name IN ('max_execution_time', 'readonly', \
        'timeout_overflow_mode') ORDER BY name";
    assert_eq!(rows(&cordon, in_force).await, json!([["35"], ["1"], ["throw"]]));

    engine.admin("default", PARTS);
    conformance::binds_parameters(&url_for(&json!(null)), Sql::of(Kind::Clickhouse).bound).await;

    for (max_cost, warnings) in [(0, 1), (1000, 0)] {
        let gated = builder().datasource(Datasource::new("db", url_for(&json!(null))));
        let gated = gated.plugin(plugin("max-cost", json!({"max_cost": max_cost}))).build().unwrap();
        assert_eq!(query(&gated, "SELECT label FROM parts").await.warnings.len(), warnings);
    }

    let parts = &cordon.describe(Request::schema(SchemaFilter::new())).await.into_result().unwrap().tables[0];
    assert_eq!(
        (&*parts.primary_key, parts.columns[1].comment.as_deref()),
        (&["id".to_owned()][..], Some("What it is"))
    );
    for (sql, outcome) in [
        ("SELECT * FROM prts", "table_not_found: no such table: prts; did you mean parts?"),
        ("SELECT lable FROM parts", "column_not_found: no such column: lable; did you mean label?"),
        ("SELECT throwIf(number = 1) FROM numbers(2)", "evaluation"),
        ("SELECT 1 SETTINGS max_execution_time = 0", "permission"),
    ] {
        let refusal = refusal(&cordon, sql).await.to_string();
        assert!(refusal.starts_with(outcome), "{sql}: {refusal}");
    }
}
