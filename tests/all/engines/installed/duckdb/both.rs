//! What holds in the guest and in the worker alike. The test binary is an embedder, and serves as its own worker.

use std::fs;
use std::io::{BufRead, BufReader, Write};
use std::os::unix::fs::symlink;
use std::process::Stdio;

use serde_json::json;
use sqlcordon::{Datasource, Limit, Overrides, RefusalKind, Request, SchemaFilter, Scope};

use super::{parts, shell, shell_command, url_of};
use crate::engines::connect;
use crate::support::server::Process;
use crate::support::*;

on_both!(
    values_caps_and_errors,
    files_are_tables_as_people_save_them_and_nothing_else_is_read,
    binds_parameters,
    gives_gates_an_estimate,
    a_link_is_followed_only_within_the_folder,
    the_next_call_sees_a_changed_file,
    a_writer_is_respected_and_its_log_is_read,
    a_large_sort_spills_within_max_scratch,
);

async fn values_caps_and_errors(isolation: &str) {
    let (_database, url) = parts(isolation);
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

async fn files_are_tables_as_people_save_them_and_nothing_else_is_read(isolation: &str) {
    let (database, url) = parts(isolation);
    let late_zero = format!("code\n{}007\n", "1\n".repeat(30_000));
    database.write("My codes.csv", &late_zero);
    let people =
        database.write("people.CSV", "\u{feff}zip;note;day\r\n01234;\"two\r\nlines\";01/02/2024\r\n99999;x;\r\n");
    shell(
        &database,
        &format!("COPY parts TO 'stock.parquet'; CREATE MACRO peek() AS TABLE FROM read_text('{people}')"),
    );

    let folder = connect(&url_of(&database, "", isolation), Overrides::new());
    assert_eq!(
        rows(&folder, "SELECT zip, note, day FROM people").await[0],
        json!(["01234", "two\r\nlines", "01/02/2024"])
    );
    assert_eq!(
        rows(&folder, r#"SELECT min(code), (SELECT count(*) FROM stock) FROM "My codes""#).await,
        json!([["007", 2]])
    );
    assert_eq!(folder.describe(Request::schema(SchemaFilter::new())).await.into_result().unwrap().tables.len(), 3);
    let single = connect(&url_of(&database, "people.CSV", isolation), Overrides::new());
    assert_eq!(rows(&single, "SELECT count(*) FROM people").await, json!([[2]]));
    assert_eq!(refusal(&single, "FROM stock").await.kind, RefusalKind::TableNotFound);

    // The gates cannot see into a macro.
    assert_eq!(refusal(&connect(&url, Overrides::new()), "FROM peek()").await.kind, RefusalKind::Permission);
    assert_eq!(
        refusal(&connect(&url_of(&database, "absent", isolation), Overrides::new()), "SELECT 1").await.kind,
        RefusalKind::DatabaseFile
    );
}

async fn binds_parameters(isolation: &str) {
    let (_database, url) = parts(isolation);
    let sql = crate::engines::dialects::BOUND_BY_POSITION.replace("X'00FF'", "unhex('00FF')");
    crate::engines::conformance::binds_parameters(&url, &sql).await;
}

async fn a_link_is_followed_only_within_the_folder(isolation: &str) {
    let (inside, outside) = (Database::new(""), Database::new(""));
    let link = |target: &str, name: &str| symlink(target, inside.folder.path().join(name)).unwrap();
    let secret = outside.write("secret.csv", "word\nhidden");
    link(&inside.write("own.csv", "word\nshown"), "absolute.csv");
    link("own.csv", "relative.csv");
    link(&secret, "leak.csv");
    link(outside.folder.path().to_str().unwrap(), "elsewhere");
    link("elsewhere/secret.csv", "indirect.csv");
    let cordon = connect(&url_of(&inside, "", isolation), Overrides::new());
    assert_eq!(rows(&cordon, "FROM absolute UNION FROM relative").await, json!([["shown"]]));
    for table in ["leak", "indirect"] {
        let reason = format!("{table}.csv cannot be read: it is a link that leaves the folder");
        assert_eq!(refusal(&cordon, &format!("FROM {table}")).await.reason, reason);
    }
}

async fn the_next_call_sees_a_changed_file(isolation: &str) {
    let (database, url) = parts(isolation);
    let (file, folder) =
        (connect(&url, Overrides::new()), connect(&url_of(&database, "", isolation), Overrides::new()));
    for round in 3..6 {
        // An instance is kept only for files that are older than a tick of the file system's clock.
        std::thread::sleep(std::time::Duration::from_millis(50));
        assert_eq!(rows(&file, "SELECT count(*) FROM parts").await, json!([[round - 1]]));
        assert_eq!(rows(&folder, "SHOW TABLES").await.as_array().unwrap().len(), round - 3);
        shell(&database, &format!("INSERT INTO parts VALUES ({round}, 'pin')"));
        database.write(&format!("new{round}.csv"), "a\n1");
        database.write("new3.csv", &format!("c{round}\n{round}"));
        assert_eq!(rows(&folder, &format!("SELECT c{round} FROM new3")).await, json!([[round]]));
        let schema = folder.describe(Request::schema(SchemaFilter::new())).await.into_result().unwrap();
        assert_eq!(schema.tables[0].columns[0].name, format!("c{round}"));
    }
    let (other, _) = parts(isolation);
    fs::rename(other.folder.path().join("parts.duckdb"), database.folder.path().join("parts.duckdb")).unwrap();
    assert_eq!(rows(&file, "SELECT count(*) FROM parts").await, json!([[2]]));
}

async fn a_writer_is_respected_and_its_log_is_read(isolation: &str) {
    let (database, url) = parts(isolation);
    let cordon = connect(&url, Overrides::new());
    assert_eq!(rows(&cordon, "SELECT count(*) FROM parts").await, json!([[2]]));
    let mut writer = Process(shell_command(&database).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap());
    writeln!(writer.0.stdin.as_mut().unwrap(), "INSERT INTO parts VALUES (3, 'pin'); SELECT 1;").unwrap();
    BufReader::new(writer.0.stdout.as_mut().unwrap()).lines().next().unwrap().unwrap();
    assert_eq!(refusal(&cordon, "FROM parts").await.reason, "another process has the database open for writing");

    // It is killed, so the new row is only in its log.
    drop(writer);
    assert!(database.folder.path().join("parts.duckdb.wal").exists());
    assert_eq!(rows(&cordon, "SELECT count(*) FROM parts").await, json!([[3]]));
}

async fn a_large_sort_spills_within_max_scratch(isolation: &str) {
    let (_database, url) = parts(isolation);
    let sql = "SELECT max(n) FROM (SELECT row_number() OVER (ORDER BY hash(range)) AS n FROM range(8000000))";
    let limits = Overrides::new().max_memory(96 << 20).timeout(std::time::Duration::from_secs(120));
    let roomy = connect(&url, limits.clone());
    assert_eq!(rows(&roomy, sql).await, json!([[8_000_000]]));
    assert_eq!(rows(&roomy, "SELECT count(*) FROM parts").await, json!([[2]]));
    assert_eq!(refusal(&connect(&url, limits.max_scratch(1 << 20)), sql).await.limit, Some(Limit::Scratch));
}

async fn gives_gates_an_estimate(isolation: &str) {
    let (database, url) = parts(isolation);
    shell(&database, "INSERT INTO parts SELECT range, 'pin' FROM range(3, 100)");
    crate::gates::estimates_tell_cheap_from_costly(&url, "?", 1000).await;
}
