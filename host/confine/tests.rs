//! Confinement by itself: no gate runs here, and native SQLite is handed whatever comes out.

use std::sync::Arc;
use std::time::Duration;

use rusqlite::Connection;

use super::{Input, confine};
use crate::analysis::analyse;
use crate::dialect::Dialect::{self, *};
use crate::gates::{Scope, Scopes};
use crate::input::Attributes;
use crate::limits::Stop;
use crate::schema::{Catalog, ColumnInfo, Table, TableInfo, TableKind};
use crate::threads::WORKERS;

const DIALECTS: [Dialect; 9] = [Sqlite, Duckdb, Postgres, Mysql, Clickhouse, Trino, Sqlserver, Snowflake, Bigquery];

fn catalog(dialect: Dialect) -> Arc<Catalog> {
    let stored = |name: &str| if dialect == Snowflake { name.to_uppercase() } else { name.to_owned() };
    let table = |(name, columns): (&str, &str)| {
        let column = |name| ColumnInfo { declared_type: Some("integer".into()), ..ColumnInfo::new(stored(name)) };
        let info = TableInfo {
            columns: columns.split(' ').map(column).collect(),
            ..TableInfo::new(stored(name), TableKind::Table)
        };
        Table { rowid: (dialect == Sqlite).then(|| "rowid".into()), ..Table::new("main", info) }
    };
    let tables = [("people", "id tenant email salary"), ("secrets", "token")].map(table);
    Arc::new(Catalog::new(tables.into(), vec!["main".into()], [0; 32]))
}

/// The SQL that would run, or the reason of the refusal. It needs a worker thread.
fn confined(dialect: Dialect, sql: &str) -> Result<String, String> {
    let scope = Scope::new().columns("people", ["id", "email"]).sensitive("people.email").rows("*", "tenant = 1");
    let (catalog, stop) = (catalog(dialect), Stop::after(Duration::from_secs(600)));
    let visibility = &*Scopes::new([scope]).unwrap().bind(&catalog).unwrap();
    let is_visible = |table| visibility.access(table).is_some();
    let (analysis, parsed) =
        &analyse(sql, dialect, &catalog, &is_visible, &stop).map_err(|cause| format!("{cause:?}"))?;
    let input = Input { sql, params: &[], dialect, analysis, parsed, visibility, attributes: &Attributes::default() };
    confine(&input).map(|confined| confined.sql).map_err(|fault| fault.refusal.reason)
}

#[tokio::test]
async fn with_no_gate_before_it_no_hidden_value_is_read() {
    let database = Connection::open_in_memory().unwrap();
    let setup = "CREATE TABLE people(id, tenant, email, salary); CREATE TABLE secrets(token);
        INSERT INTO people VALUES (1, 1, 777, 888), (2, 2, 777, 888); INSERT INTO secrets VALUES (999)";
    database.execute_batch(setup).unwrap();
    for (sql, expected) in [
        ("SELECT salary FROM people", "no such column: salary"),
        ("SELECT main.people.salary FROM main.people", "no such column: people.salary"),
        ("SELECT id FROM people WHERE salary = 888 AND abs(id) > 0", "no such column: salary"),
        ("SELECT id FROM people JOIN (SELECT 888 AS salary) USING (salary)", "cannot join using column salary"),
        ("SELECT count(*) FROM people NATURAL JOIN (SELECT 5 AS salary)", "1"),
        ("SELECT json_array(id, email) FROM (SELECT * FROM people)", "[1,null]"),
        ("SELECT count(*) FROM people WHERE email = 777 AND abs(id) > 0", "0"),
        ("SELECT group_concat(id) FROM people", "1"),
        ("SELECT token FROM secrets", "the engine reads this statement in another way"),
        ("SELECT 999 IN secrets", "the engine reads this statement in another way"),
    ] {
        let outcome = WORKERS.run(move || confined(Sqlite, sql)).await.and_then(|sql| {
            let as_text = format!("WITH answer(value) AS ({sql}) SELECT CAST(value AS TEXT) FROM answer");
            database.query_one(&as_text, [], |row| row.get::<_, String>(0)).map_err(|error| error.to_string())
        });
        assert!(outcome.clone().unwrap_or_else(|error| error).starts_with(expected), "{sql}: {outcome:?}");
    }
}

#[tokio::test]
async fn each_dialect_gets_a_sub_select_with_its_barrier() {
    let expected = [
        "(SELECT `id` FROM `main`.`people` WHERE (tenant = 1) AND `id` = 7 LIMIT -1 OFFSET 0)",
        r#"(SELECT ["id", "id"][1] AS "id" FROM "main"."people" WHERE (tenant = 1) AND "id" = 7 LIMIT 4611686018427387903)"#,
        r#"(SELECT "id" FROM "main"."people" WHERE (tenant = 1) AND "id" = 7 OFFSET 0)"#,
        "(SELECT `id` FROM `main`.`people` WHERE (tenant = 1) AND `id` = 7 LIMIT 18446744073709551615)",
        "(SELECT `id` FROM (SELECT `id` FROM `main`.`people` WHERE (tenant = 1) AND `id` = 7 LIMIT 9223372036854775807))",
        r#"(SELECT "id" FROM "main"."people" WHERE (tenant = 1) AND "id" = 7 LIMIT 9223372036854775807)"#,
        "(SELECT TOP (9223372036854775807) [id] FROM [main].[people] WHERE (tenant = 1) AND [id] = 7)",
        r#"(SELECT "ID" FROM "main"."PEOPLE" WHERE (tenant = 1) AND "ID" = 7 LIMIT 9223372036854775807)"#,
        "(SELECT `id` FROM `main`.`people` WHERE (tenant = 1) AND `id` = 7 LIMIT 9223372036854775807)",
    ];
    let sql = "SELECT id FROM people WHERE id = 7 AND 1 / id > 0";
    for (dialect, expected) in DIALECTS.into_iter().zip(expected) {
        let confined = WORKERS.run(move || confined(dialect, sql)).await;
        let alias = if dialect == Bigquery { "`people`" } else { "people" };
        assert_eq!(confined, Ok(sql.replace("people", &format!("{expected} AS {alias}"))));
    }
}

#[test]
fn fuzz_statements() {
    let samples = [
        "WITH c(a) AS (SELECT id FROM main.people p) SELECT (SELECT 'é' FROM c), * FROM people NOT INDEXED\nWHERE rowid IN c",
        "SELECT DISTINCT ON (id) main.people.id, people FROM ONLY people TABLESAMPLE SYSTEM (1) GROUP BY 1 UNION TABLE people",
        "SELECT x.* FROM people x WITH (NOLOCK) LEFT JOIN (people JOIN people y USING (id)) ON x.id IN (1, -2) WHERE 5 < y.id",
    ];
    let feeding = WORKERS.spawn(move || {
        crate::fuzzing::feed_text(&samples, |sql| {
            for confined in DIALECTS.into_iter().filter_map(|dialect| confined(dialect, sql).ok()) {
                let confined = confined.to_lowercase();
                assert!(sql.to_lowercase().contains("salary") || !confined.contains("salary"), "{sql}: {confined}");
            }
        })
    });
    tokio::runtime::Builder::new_current_thread().build().unwrap().block_on(feeding).unwrap();
}
