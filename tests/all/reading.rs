//! All that reads runs, and nothing writes.

use serde_json::json;
use sqlcordon::{Limit, Overrides, RefusalKind};

use crate::support::*;

#[tokio::test]
async fn a_select_can_use_what_the_shell_offers() {
    let database = Database::new(
        "CREATE VIRTUAL TABLE f3 USING fts3(body); CREATE VIRTUAL TABLE f4 USING fts4(body, tokenize=unicode61);
         CREATE VIRTUAL TABLE f5 USING fts5(body); CREATE VIRTUAL TABLE boxes USING rtree(id, low, high);
         INSERT INTO f3 VALUES ('red fox'); INSERT INTO f4 VALUES ('grey wolf'); INSERT INTO f5 VALUES ('brown bear');
         INSERT INTO boxes VALUES (1, 0, 5), (2, 10, 20); CREATE TABLE t(x); INSERT INTO t VALUES (1), (2), (6);",
    );
    let cordon = database.host();
    for (sql, expected) in [
        (r#"SELECT '{"a":[1,2]}' ->> '$.a[1]', (SELECT sum(value) FROM json_each('[1,2]'))"#, json!([[2, 3]])),
        ("SELECT pow(2, 10), round(sin(pi() / 2), 3), ceil(1.2)", json!([[1024.0, 1.0, 2.0]])),
        ("SELECT date('now') > '2024', date('2024-02-28', '+1 day')", json!([[1, "2024-02-29"]])),
        ("SELECT sum(x) OVER (ORDER BY x ROWS 1 PRECEDING EXCLUDE CURRENT ROW) FROM t", json!([[null], [1], [2]])),
        ("SELECT snippet(f3, '[', ']') FROM f3 WHERE f3 MATCH '(fox OR cat) AND red'", json!([["[red] [fox]"]])),
        ("SELECT body FROM f4 WHERE body MATCH 'wol*'", json!([["grey wolf"]])),
        ("SELECT highlight(f5, 0, '<', '>') FROM f5('bear') ORDER BY rank", json!([["brown <bear>"]])),
        ("SELECT id FROM boxes WHERE low <= 12 AND high >= 12", json!([[2]])),
        ("SELECT median(x), percentile(x, 100), percentile_cont(x, 0.25) FROM t", json!([[2.0, 6.0, 1.5]])),
        (r"SELECT 'a12' REGEXP '^a\d+$', 12 REGEXP '3', NULL REGEXP 'a', regexpi('A', 'a')", json!([[1, 0, null, 1]])),
        ("SELECT group_concat(value) FROM generate_series(10, 1, -4)", json!([["10,6,2"]])),
        ("SELECT group_concat(value) FROM generate_series(' -1.5', '+1x')", json!([["-1,0,1"]])),
        ("SELECT count(*) FROM t, generate_series(1, t.x)", json!([[9]])),
        ("SELECT count(*) FROM generate_series(9223372036854775806, 9223372036854775807)", json!([[2]])),
        (r#"SELECT "no such column", soundex('Robert')"#, json!([["no such column", "R163"]])),
        ("SELECT x top FROM t WHERE x ISNULL", json!([])),
        ("SELECT random() <> random(), length(randomblob(9))", json!([[1, 9]])),
        ("VALUES (1);; -- done", json!([[1]])),
        ("PRAGMA table_info(t)", json!([[0, "x", "", 0, null, 0]])),
        ("PRAGMA integrity_check", json!([["ok"]])),
        ("PRAGMA user_version", json!([[0]])),
        ("PRAGMA journal_mode", json!([["delete"]])),
    ] {
        assert_eq!(rows(&cordon, sql).await, expected, "{sql}");
    }
    assert_eq!(rows(&cordon, "EXPLAIN QUERY PLAN SELECT * FROM t").await[0][3], "SCAN t");
    assert_eq!(rows(&cordon, "EXPLAIN SELECT 1").await[0][1], "Init");
}

#[test]
fn localtime_follows_the_zone_of_the_host() {
    let sql = "SELECT datetime('2024-01-01 12:00', 'localtime'), datetime('2024-07-01 12:00', 'localtime')";
    let run = Run::of(command(&["query", SHOP, sql, "--format", "json"]).env("TZ", "CET-1CEST,M3.5.0,M10.5.0/3"));
    assert_eq!(run.json()["data"]["rows"], json!([["2024-01-01 13:00:00", "2024-07-01 14:00:00"]]));
}

#[tokio::test]
async fn nothing_writes_or_changes_the_connection() {
    let database = Database::new("CREATE TABLE t(x); INSERT INTO t VALUES ('a'); CREATE VIRTUAL TABLE f USING fts5(b)");
    let before = std::fs::read(&database.path).unwrap();
    let copy = database.folder.path().join("copy");
    let cordon = database.host();
    for sql in [
        "INSERT INTO t VALUES (1)",
        "/* read */ update t SET x = 1",
        "WITH c AS (SELECT 1) DELETE FROM t RETURNING x",
        "INSERT INTO f(f) VALUES ('rebuild')",
        "DROP TABLE missing",
        "CREATE TEMP TABLE u(x)",
        "EXPLAIN DELETE FROM t",
        "BEGIN",
        "ANALYZE",
        "ATTACH ':memory:' AS other",
        &format!("ATTACH '{}' AS other", copy.display()),
        &format!("VACUUM INTO '{}'", copy.display()),
        "PRAGMA user_version = 3",
        "PRAGMA query_only(0)",
        "PRAGMA journal_mode = WAL",
        "EXPLAIN PRAGMA case_sensitive_like = 1",
        "PRAGMA optimize",
        "SELECT * FROM pragma_optimize",
        "SELECT 1; SELECT 2",
        "SELECT 1; PRAGMA case_sensitive_like = 1",
        "SELECT 1; nonsense",
    ] {
        assert_eq!(refusal(&cordon, sql).await.kind, RefusalKind::Permission, "{sql}");
    }
    assert_eq!(rows(&cordon, "SELECT x FROM t WHERE x LIKE 'A'").await, json!([["a"]]));
    assert_eq!(std::fs::read(&database.path).unwrap(), before);
    assert_eq!(std::fs::read_dir(database.folder.path()).unwrap().count(), 1);
}

#[tokio::test]
async fn errors_name_their_cause() {
    let cordon = shop(Overrides::new());
    for (sql, kind, reason) in [
        ("SELECT 1\nFROM FROM", RefusalKind::Syntax, r#"near "FROM": syntax error (line 2, column 6)"#),
        (" -- nothing", RefusalKind::Syntax, "the SQL holds no statement"),
        ("SELECT 1\0; DROP TABLE orders", RefusalKind::Syntax, "the SQL holds a NUL character"),
        ("SELECT nope()", RefusalKind::Syntax, "no such function: nope (line 1, column 8)"),
        ("SELECT * FROM custmers", RefusalKind::TableNotFound, "no such table: custmers; did you mean customers?"),
        (
            "SELECT c.emial FROM customers c",
            RefusalKind::ColumnNotFound,
            "no such column: c.emial; did you mean email?",
        ),
        ("SELECT abs(-9223372036854775807 - 1)", RefusalKind::Evaluation, "an integer overflowed"),
        ("SELECT 'a' REGEXP '('", RefusalKind::Evaluation, "a regular expression is not valid"),
    ] {
        let refusal = refusal(&cordon, sql).await;
        assert_eq!((refusal.kind, refusal.reason.as_str()), (kind, reason));
    }
}

#[tokio::test]
async fn a_reason_holds_no_stored_value_and_no_name_from_a_view() {
    let database = Database::new(
        "CREATE TABLE t(x); INSERT INTO t VALUES ('hunter2:x'); CREATE VIRTUAL TABLE f USING fts5(b);
         CREATE VIEW v AS SELECT * FROM hunter2",
    );
    let cordon = database.host();
    for sql in
        ["SELECT json_extract('{}', x) FROM t", "SELECT * FROM f WHERE f MATCH (SELECT x FROM t)", "SELECT * FROM v"]
    {
        assert!(!json(refusal(&cordon, sql).await).to_string().contains("hunter2"), "{sql}");
    }
}

#[tokio::test]
async fn sql_past_the_fixed_bounds_is_refused() {
    let cordon = shop(Overrides::new());
    let chain = |terms: usize| format!("SELECT {}1", "1+".repeat(terms));
    assert_eq!(rows(&cordon, &chain(990)).await, json!([[991]]));
    let nested = format!("SELECT {}1{}", "(".repeat(100_000), ")".repeat(100_000));
    for sql in [chain(5000), chain(140_000), nested] {
        assert_eq!(refusal(&cordon, &sql).await.limit, Some(Limit::SqlSize));
    }
}
