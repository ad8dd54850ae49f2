//! Public queries, against what native SQLite answers. They are read from `SQLCORDON_CORPUS`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rusqlite::types::ValueRef;
use rusqlite::{Connection, OpenFlags};
use serde_json::Value as Json;
use sqlcordon::{Cordon, Datasource, Envelope, Overrides, Request, Scope, Value};

use crate::gates::offline;
use crate::support::*;

pub fn path(name: &str) -> PathBuf {
    Path::new(&std::env::var_os("SQLCORDON_CORPUS").expect("set SQLCORDON_CORPUS")).join(name)
}

pub fn json_lines(name: &str) -> Vec<Json> {
    std::fs::read_to_string(path(name)).unwrap().lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn native_rows(connection: &Connection, sql: &str) -> Vec<Vec<Value>> {
    let mut statement = connection.prepare(sql).unwrap();
    let columns = statement.column_count();
    let value = |value: ValueRef<'_>| match value {
        ValueRef::Null => Value::Null,
        ValueRef::Integer(number) => Value::Integer(number),
        ValueRef::Real(number) => Value::Real(number),
        ValueRef::Text(text) => Value::Text(String::from_utf8(text.to_vec()).unwrap()),
        ValueRef::Blob(bytes) => Value::Blob(bytes.to_vec()),
    };
    let rows =
        statement.query_map([], |row| Ok((0..columns).map(|column| value(row.get_ref_unwrap(column))).collect()));
    rows.unwrap().map(Result::unwrap).collect()
}

fn open(path: &Path) -> (Cordon, Connection) {
    let cordon = host(path, Overrides::new().max_rows(1_000_000).max_result_bytes(1 << 30));
    (cordon, Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY).unwrap())
}

async fn assert_same((cordon, native): &(Cordon, Connection), sql: &str, reads_clock: bool) {
    let before = native_rows(native, sql);
    let ours = query(cordon, sql).await.into_result().unwrap_or_else(|refusal| panic!("{sql}: {refusal}")).rows;
    // An answer that moves with the clock can be compared only in its shape.
    if reads_clock && before != native_rows(native, sql) {
        assert_eq!(ours.len(), before.len(), "{sql}");
    } else {
        assert_eq!(ours, before, "{sql}");
    }
}

#[tokio::test]
#[ignore = "needs the corpus"]
async fn defog_queries_give_what_native_sqlite_gives() {
    let cases = json_lines("defog/sqlite.jsonl");
    assert!(cases.len() > 400);
    for case in cases {
        let database = open(&path(&format!("defog/sqlite/{}.sqlite", case["db"].as_str().unwrap())));
        assert_same(&database, case["sql"].as_str().unwrap(), case.get("clock").is_some()).await;
    }
}

#[tokio::test]
#[ignore = "needs the corpus"]
async fn sqllogictest_queries_give_what_native_sqlite_gives() {
    for name in ["select1", "select2", "select3"] {
        let script = std::fs::read_to_string(path(&format!("sqllogictest/{name}.test"))).unwrap();
        let records = |kind: &'static str| {
            let records = script.split("\n\n").filter_map(|record| record.trim_start().split_once('\n'));
            records
                .filter(move |(head, _)| head.starts_with(kind))
                .map(|(_, body)| body.split("\n----").next().unwrap())
        };
        let database = Database::new(&records("statement ok").collect::<Vec<_>>().join(";\n"));
        let both = open(&database.path);
        assert!(records("query").count() >= 1000);
        for sql in records("query") {
            assert_same(&both, sql, false).await;
        }
    }
}

#[tokio::test]
#[ignore = "needs the corpus"]
async fn every_table_and_view_of_the_sample_databases_reads_as_in_native_sqlite() {
    for name in ["chinook/chinook.sqlite", "northwind/northwind.sqlite"] {
        let both = open(&path(name));
        for table in native_rows(&both.1, "SELECT name FROM sqlite_schema WHERE type IN ('table', 'view')") {
            assert_same(&both, &format!("SELECT * FROM [{}]", table[0].as_str().unwrap()), false).await;
        }
    }
}

pub fn assert_few_refusals(label: &str, total: usize, refused: &[String]) {
    println!("{label}: {} of {total} refused\n{}", refused.len(), refused.concat());
    assert!(total > 0 && refused.len() * 200 <= total, "{label}");
}

#[tokio::test]
#[ignore = "needs the corpus"]
async fn without_a_scope_the_gates_refuse_at_most_one_query_in_two_hundred() {
    let mut by_dialect: BTreeMap<String, Vec<Json>> = BTreeMap::new();
    let files = [
        ("defog/sqlite.jsonl", "sqlite"),
        ("defog/postgres.jsonl", "postgres"),
        ("defog/other-dialects.jsonl", ""),
        ("spider2/lite.jsonl", ""),
        ("tpch/queries.jsonl", "sqlite"),
    ];
    for (file, dialect) in files {
        for case in json_lines(file) {
            by_dialect
                .entry(case["dialect"].as_str().unwrap_or(dialect).replace("tsql", "sqlserver"))
                .or_default()
                .push(case);
        }
    }
    for dialect in ["duckdb", "trino", "clickhouse", "mysql"] {
        by_dialect.entry(dialect.to_owned()).or_default().extend(json_lines(&format!("dialects/{dialect}.jsonl")));
    }
    let cordon = offline(None);
    for (dialect, cases) in by_dialect {
        let (mut total, mut unparsed, mut refused) = (0, 0, Vec::new());
        for case in cases {
            let sql = case["sql"].as_str().unwrap();
            let Envelope { refusal, warnings, .. } = cordon.check(Request::new(sql).datasource(&dialect)).await;
            let outcome = refusal.map_or("ok".to_owned(), |refusal| refusal.to_string());
            unparsed += warnings.len();
            let is_script = dialect == "bigquery"
                && sql.trim_end().trim_end_matches(';').contains(";\n")
                && outcome.starts_with("permission");
            total += usize::from(!is_script);
            refused.extend((outcome != "ok" && !is_script).then(|| format!("  {}: {outcome}\n", case["id"])));
        }
        println!("{dialect}: {unparsed} pass by their tokens alone");
        assert_few_refusals(&dialect, total, &refused);
    }
}

#[tokio::test]
#[ignore = "needs the corpus"]
async fn under_a_scope_that_lists_every_column_the_same_holds() {
    let (cases, mut refused, mut hosts) = (json_lines("defog/sqlite.jsonl"), Vec::new(), BTreeMap::new());
    for case in &cases {
        let cordon = hosts.entry(case["db"].as_str().unwrap()).or_insert_with_key(|name| {
            let path = path(&format!("defog/sqlite/{name}.sqlite"));
            let sql =
                "SELECT t.name, group_concat(c.name) FROM sqlite_schema t, pragma_table_info(t.name) c GROUP BY 1";
            let list = |scope: Scope, row: Vec<Value>| {
                scope.columns(row[0].as_str().unwrap(), row[1].as_str().unwrap().split(','))
            };
            let scope = native_rows(&open(&path).1, sql).into_iter().fold(Scope::new(), list);
            builder().datasource(Datasource::sqlite("db", path).scope(scope)).build().unwrap()
        });
        let refusal = query(cordon, case["sql"].as_str().unwrap()).await.refusal;
        refused.extend(refusal.map(|refusal| format!("  {}: {refusal}\n", case["id"])));
    }
    assert_few_refusals("sqlite under a scope", cases.len(), &refused);
}
