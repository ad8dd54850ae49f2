//! DuckDB's worker, with the real library.

use std::fs;
use std::process::Command;

use serde_json::json;
use sqlcordon::{Datasource, Overrides, RefusalKind, Request, SchemaFilter, Scope};

use super::server::tool;
use crate::engines::connect;
use crate::support::server::{CURRENT, Process, Site, envelope, execute};
use crate::support::*;

const RUNAWAY: &str = "SELECT levenshtein(repeat('a', 300000 + id), repeat('b', 300000)) FROM parts";

fn shell(database: &Database, sql: &str) {
    let run =
        Run::of(Command::new(tool("duckdb/bin/duckdb")).args(["parts.duckdb", sql]).current_dir(&database.folder));
    assert_eq!(run.code, Some(0), "{}", run.stderr);
}

fn parts() -> (Database, String) {
    let database = Database::new("");
    shell(
        &database,
        "CREATE TABLE parts(id INT PRIMARY KEY, label TEXT); INSERT INTO parts VALUES (1, 'bolt'), (2, 'nut')",
    );
    let url = format!("duckdb:{}", database.folder.path().join("parts.duckdb").display());
    (database, url)
}

#[cfg(target_os = "linux")]
fn workers_of(host: &Process) -> Vec<String> {
    let threads = fs::read_dir(format!("/proc/{}/task", host.0.id())).unwrap();
    let children: String =
        threads.map(|thread| fs::read_to_string(thread.unwrap().path().join("children")).unwrap_or_default()).collect();
    children.split_whitespace().map(str::to_owned).collect()
}

/// The test binary is an embedder, and serves as its own worker.
#[tokio::test]
#[ignore = "needs the servers"]
async fn values_caps_and_errors() {
    let (_database, url) = parts();
    let cordon = connect(&url, Overrides::new().max_rows(3));
    let sql = r#"SELECT 170141183460469231731687303715884105727, -1.05, 0.1::FLOAT, true, '\x00\xFF'::BLOB,
        DATE '1969-02-28',
        TIMESTAMP '2024-02-29 10:00:00.5', INTERVAL 90 SECOND, [[1, NULL]], {'a': repeat('x', 13)}, MAP {1: 'b'},
        'b'::ENUM('a', 'b'),
        '00000000-0000-0000-0000-00000000000f'::UUID, '{"a": 1}'::JSON, '101'::BIT,
        '-123456789012345678901234567890'::BIGNUM, NULL"#;
    let expected = json!(["170141183460469231731687303715884105727", "-1.05", 0.1, true, {"base64": "AP8="},
        "1969-02-28",
        "2024-02-29T10:00:00.5", "P0M0DT90.000000S", [[1, null]], {"a": "xxxxxxxxxxxxx"}, {"1": "b"}, "b",
        "00000000-0000-0000-0000-00000000000f", {"a": 1}, "101", "-123456789012345678901234567890", null]);
    assert_eq!(rows(&cordon, sql).await[0], expected);
    assert_eq!(rows(&cordon, "FROM range(100000000000)").await, json!([[0], [1], [2]]));
    for (sql, outcome) in [
        ("FROM prts", "table_not_found: no such table: prts; did you mean parts?"),
        ("SELECT lable FROM parts", "column_not_found: no such column: lable; did you mean label?"),
        ("SELECT label::INT FROM parts", "evaluation"),
        ("SELECT repeat('x', 2000000)", "resource_limit: the first row alone"),
        ("SELECT length(repeat(label, 400000000)) FROM parts", "resource_limit: query exceeded 256MiB of memory"),
    ] {
        let refusal = refusal(&cordon, sql).await.to_string();
        assert!(refusal.starts_with(outcome) && !refusal.contains("bolt"), "{sql}: {refusal}");
    }
    let scoped =
        builder().datasource(Datasource::new("db", url).scope(Scope::new().sensitive("parts.label"))).build().unwrap();
    assert_eq!(rows(&scoped, "FROM parts WHERE id = 1").await, json!([[1, "***"]]));
}

#[tokio::test]
#[ignore = "needs the servers"]
async fn files_are_tables_as_people_save_them_and_nothing_else_is_read() {
    let (database, url) = parts();
    let late_zero = format!("code\n{}007\n", "1\n".repeat(30_000));
    database.write("My codes.csv", &late_zero);
    let people =
        database.write("people.CSV", "\u{feff}zip;note;day\r\n01234;\"two\r\nlines\";01/02/2024\r\n99999;x;\r\n");
    shell(
        &database,
        &format!("COPY parts TO 'stock.parquet'; CREATE MACRO peek() AS TABLE FROM read_text('{people}')"),
    );

    database.write("people.tsv", "ignored\n1");
    database.write("broken.parquet", "not Parquet");
    let folder = connect(&format!("duckdb:{}", database.folder.path().display()), Overrides::new());
    assert_eq!(
        rows(&folder, "SELECT zip, note, day FROM people").await[0],
        json!(["01234", "two\r\nlines", "01/02/2024"])
    );
    assert_eq!(
        rows(&folder, r#"SELECT min(code), (SELECT count(*) FROM stock) FROM "My codes""#).await,
        json!([["007", 2]])
    );
    assert_eq!(folder.describe(Request::schema(SchemaFilter::new())).await.into_result().unwrap().tables.len(), 3);
    assert_eq!(refusal(&folder, "FROM broken").await.kind, RefusalKind::DatabaseFile);
    let single = connect(&format!("duckdb:{people}"), Overrides::new());
    assert_eq!(rows(&single, "SELECT count(*) FROM people").await, json!([[2]]));
    assert_eq!(refusal(&single, "FROM stock").await.kind, RefusalKind::TableNotFound);

    // The gates cannot see into a macro.
    assert_eq!(refusal(&connect(&url, Overrides::new()), "FROM peek()").await.kind, RefusalKind::Permission);
    assert_eq!(
        refusal(&connect(&format!("{url}.absent"), Overrides::new()), "SELECT 1").await.kind,
        RefusalKind::DatabaseFile
    );
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs the servers"]
fn a_worker_that_ignores_the_interrupt_ends_with_its_call_or_its_host_and_holds_no_lock() {
    let (database, url) = parts();
    let site = Site::new(&format!(
        "datasources.hasty = {{ url = {url:?}, limits.timeout = 2 }}\ndatasources.db = {{ url = {url:?}, \
         limits.timeout = 600 }}"
    ));
    let mut server = site.stdio(&[], CURRENT);
    assert_eq!(
        envelope(&server.ask("tools/call", execute(RUNAWAY, "hasty")))["refusal"]["reason"],
        "query exceeded 2s"
    );
    eventually("the worker is gone", || workers_of(&server.process).is_empty());
    shell(&database, "INSERT INTO parts VALUES (5, 'pin')");
    assert_eq!(
        envelope(&server.ask("tools/call", execute("SELECT count(*) FROM parts", "db")))["data"]["rows"],
        json!([[3]])
    );

    server.send(1, "tools/call", execute(RUNAWAY, "db"));
    eventually("the worker has the file open", || {
        workers_of(&server.process)
            .iter()
            .any(|worker| open_files(worker.parse().unwrap()).iter().any(|file| file.ends_with("parts.duckdb")))
    });
    let status = format!("/proc/{}/status", workers_of(&server.process)[0]);
    drop(server);
    eventually("the orphan ends", || fs::read_to_string(&status).map_or(true, |status| status.contains("zombie")));
}

#[test]
fn without_the_library_the_refusal_says_how_to_get_it() {
    let mut command = command(&["query", &format!("duckdb:{SHOP}"), "SELECT 1", "--format=json"]);
    let refusal = Run::of(command.env("SQLCORDON_DUCKDB_LIB", "/absent/libduckdb.so")).json()["refusal"].clone();
    assert!(
        refusal["kind"] == "driver_missing" && refusal["remediation"].to_string().contains("SQLCORDON_DUCKDB_LIB"),
        "{refusal}"
    );
}

#[tokio::test]
#[ignore = "needs the servers"]
async fn binds_parameters() {
    let (_database, url) = parts();
    let sql = crate::engines::dialects::BOUND_BY_POSITION.replace("X'00FF'", "unhex('00FF')");
    crate::engines::conformance::binds_parameters(&url, &sql).await;
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs the servers"]
fn a_worker_that_crashes_is_not_said_to_be_out_of_memory() {
    let (_database, url) = parts();
    let site = Site::new(&format!("datasources.db.url = {url:?}"));
    let mut server = site.stdio(&[], CURRENT);
    server.send(1, "tools/call", execute(RUNAWAY, "db"));
    eventually("the worker starts", || !workers_of(&server.process).is_empty());
    signal(workers_of(&server.process)[0].parse().unwrap(), "SEGV");
    assert_eq!(envelope(&server.receive())["refusal"]["reason"], "DuckDB's worker crashed or was killed");
}
