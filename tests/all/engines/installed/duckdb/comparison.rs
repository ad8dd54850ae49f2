//! The guest's answers beside the worker's.

use std::fs;

use serde_json::Value as Json;
use sqlcordon::{Cordon, Overrides, Request, SchemaFilter};

use super::{parts, shell, shell_command, url_of};
use crate::corpus::{json_lines, path};
use crate::engines::connect;
use crate::support::*;

#[expect(dead_code, reason = "the rest is for the benchmarks")]
#[path = "../../../../../benches/sandbox/tpch_data.rs"]
mod tpch_data;
#[expect(dead_code, reason = "the rest is for the benchmarks")]
#[path = "../../../../../benches/sandbox/tpch_queries.rs"]
mod tpch_queries;

fn both(database: &Database) -> [Cordon; 2] {
    let limits = Overrides::new().max_rows(100_000).max_result_bytes(1 << 26);
    ["wasm", "process"].map(|isolation| connect(&url_of(database, "parts.duckdb", isolation), limits.clone()))
}

/// Rows come in no order, and sums of reals depend on the order in which threads add them.
fn canonical(rows: Json) -> Vec<String> {
    let cell =
        |cell: &Json| cell.as_f64().filter(|_| cell.is_f64()).map_or(cell.to_string(), |real| format!("{real:.9e}"));
    let mut rows: Vec<String> = (rows.as_array().unwrap().iter())
        .map(|row| row.as_array().unwrap().iter().map(cell).collect::<Vec<_>>().join(","))
        .collect();
    rows.sort();
    rows
}

/// The types and rows, or the kind of refusal.
async fn answers(hosts: &[Cordon; 2], sql: &str) -> [Result<(Json, Vec<String>), String>; 2] {
    let answer = async |cordon| match query(cordon, sql).await.into_result() {
        Ok(data) => Ok((json(data.types), canonical(json(data.rows)))),
        Err(refusal) => Err(refusal.kind.to_string()),
    };
    [answer(&hosts[0]).await, answer(&hosts[1]).await]
}

#[tokio::test]
#[ignore = "needs the servers"]
async fn every_type_and_the_schema() {
    let (database, _) = parts("wasm");
    shell(&database, "CREATE TABLE all_types AS FROM test_all_types()");
    let hosts = both(&database);
    let schema =
        async |cordon: &Cordon| cordon.describe(Request::schema(SchemaFilter::new())).await.into_result().unwrap();
    let tables = schema(&hosts[0]).await.tables;
    assert_eq!(json(&tables), json(schema(&hosts[1]).await.tables));
    let columns = tables[0].columns.iter().map(|column| format!("SELECT \"{}\" FROM all_types", column.name));
    let others =
        ["SELECT 0.5::DECIMAL(1, 1), -0.5::DECIMAL(1, 1), row(1, 'a'), -INTERVAL 1 MILLISECOND", "DESCRIBE parts"];
    for sql in columns.chain(others.map(str::to_owned)) {
        let [guest, worker] = answers(&hosts, &sql).await;
        assert!(guest.is_ok() && guest == worker, "{sql}\n{guest:?}\n{worker:?}");
    }
}

/// WebAssembly has no 128-bit integers, so the compiler has more to get wrong here.
#[tokio::test]
#[ignore = "needs the servers"]
async fn wide_arithmetic_and_the_digits_of_reals() {
    let sql = "SELECT n * n, n * 7919 // 13, n::DECIMAL(24, 2) * 1.0825, x::VARCHAR, x::FLOAT::VARCHAR
        FROM (SELECT range / 70 AS x, range::HUGEINT * 1234567890123457 - 1 AS n FROM range(-2000, 2000))";
    let (database, _) = parts("wasm");
    let [guest, worker] = answers(&both(&database), sql).await;
    assert!(guest.is_ok() && guest == worker);
}

#[tokio::test]
#[ignore = "needs the servers"]
async fn tpch() {
    let database = Database::new("");
    shell(&database, &tpch_data::files_for_duckdb(0.01, database.folder.path()));
    let hosts = both(&database);
    for sql in tpch_queries::for_duckdb(0.01) {
        let [guest, worker] = answers(&hosts, &sql).await;
        assert!(guest.is_ok() && guest == worker, "{sql}\n{guest:?}\n{worker:?}");
    }
}

/// A query whose LIMIT cuts through equal rows, or that reads the clock, may differ in its rows.
#[tokio::test]
#[ignore = "needs the servers and the corpus"]
async fn the_public_queries() {
    let (cases, mut compared) = (json_lines("defog/postgres.jsonl"), 0);
    for script in fs::read_dir(path("defog/postgres")).unwrap().map(|entry| entry.unwrap().path()) {
        let database = Database::new("");
        // These are PostgreSQL's scripts, and DuckDB refuses some of their statements.
        let sql =
            format!("CREATE TYPE serial AS INT;\n{}", fs::read_to_string(&script).unwrap().replace("public.", ""));
        Run::of(shell_command(&database).stdin(fs::File::open(database.write("load.sql", &sql)).unwrap()));
        let hosts = both(&database);
        for case in cases.iter().filter(|case| script.file_stem().unwrap() == case["db"].as_str().unwrap()) {
            let sql = case["sql"].as_str().unwrap();
            let may_differ = case["clock"] == true || sql.to_uppercase().contains("LIMIT");
            match answers(&hosts, sql).await {
                [Ok(guest), Ok(worker)] if may_differ => {
                    assert_eq!((guest.0, guest.1.len()), (worker.0, worker.1.len()))
                }
                [guest, worker] => {
                    compared += usize::from(guest.is_ok());
                    assert_eq!(guest, worker, "{sql}");
                }
            }
        }
    }
    assert!(compared > 200, "{compared}");
}
