//! SQLite files as apps keep them: with collations, modules and functions of their own, or locked.

use std::time::Duration;

use serde_json::json;
use sqlcordon::{Datasource, Overrides, RefusalKind, Scope};

use crate::support::writer::Writer;
use crate::support::*;

/// Runs `setup`, and then renames the built-in things in its schema to ones that SQLite lacks.
fn app_database(setup: &str) -> Database {
    Database::new(&format!(
        "{setup}; PRAGMA writable_schema = ON; UPDATE sqlite_schema SET sql =
            replace(replace(replace(sql, 'COLLATE NOCASE', 'COLLATE LOCALIZED'), 'USING fts5', 'USING vec0'), 'upper(', 'fold(')"
    ))
}

const CONTACTS: &str = "CREATE TABLE contacts(id INTEGER PRIMARY KEY, name TEXT COLLATE NOCASE UNIQUE, phone TEXT);
    INSERT INTO contacts VALUES (1, 'al', '1'), (2, 'Bo', '2'), (3, 'cy', '2');
    CREATE TABLE tags(tag TEXT PRIMARY KEY COLLATE NOCASE, n INT) WITHOUT ROWID; INSERT INTO tags VALUES ('a', 1), ('B', 2)";

#[tokio::test]
async fn what_does_not_depend_on_a_missing_collation_is_answered() {
    let database = app_database(CONTACTS);
    let cordon = database.host();
    for (sql, expected) in [
        ("SELECT count(*) FROM contacts", json!([[3]])),
        ("SELECT * FROM tags", json!([["a", 1], ["B", 2]])),
        ("WITH c AS (SELECT * FROM contacts) SELECT name FROM c WHERE phone = '1'", json!([["al"]])),
        // The app's own index holds the order.
        ("SELECT name FROM contacts ORDER BY name", json!([["al"], ["Bo"], ["cy"]])),
        ("SELECT name FROM contacts ORDER BY name COLLATE BINARY", json!([["Bo"], ["al"], ["cy"]])),
        ("SELECT id FROM contacts WHERE name COLLATE NOCASE = 'BO'", json!([[2]])),
    ] {
        assert_eq!(rows(&cordon, sql).await, expected, "{sql}");
    }
    for sql in [
        "SELECT id FROM contacts WHERE name = 'BO'",
        "SELECT id FROM contacts NOT INDEXED ORDER BY name",
        "SELECT phone, max(name) FROM contacts GROUP BY phone",
        "SELECT n FROM tags WHERE tag > 'a'",
    ] {
        let refusal = refusal(&cordon, sql).await;
        assert!(
            refusal.reason.contains("collation LOCALIZED") && refusal.remediation.contains("COLLATE NOCASE"),
            "{sql}"
        );
        assert_eq!(rows(&cordon, "SELECT count(*) FROM tags").await, json!([[2]]));
    }
}

#[tokio::test]
async fn a_missing_collation_tells_nothing_about_rows_that_a_filter_hides() {
    let database = app_database(CONTACTS);
    let scoped = Datasource::sqlite("db", &database.path).scope(Scope::new().rows("contacts", "phone = '1'"));
    let cordon = builder().datasource(scoped).build().unwrap();
    for condition in ["id = 2 AND name = 'Bo'", "id = 2 AND name = 'guess'", "id = 9 AND name = 'guess'"] {
        assert_eq!(rows(&cordon, &format!("SELECT id FROM contacts WHERE {condition}")).await, json!([]));
    }
}

#[tokio::test]
async fn a_missing_module_or_function_is_named() {
    let database = app_database(
        "CREATE VIRTUAL TABLE search USING fts5(body); CREATE TABLE t(a, b AS (upper(a))); INSERT INTO t VALUES ('x');
        CREATE VIEW v AS SELECT upper(a) FROM t",
    );
    let cordon = database.host();
    for (table, missing) in [("search", "module vec0"), ("t", "function fold"), ("v", "function fold")] {
        let refusal = refusal(&cordon, &format!("SELECT * FROM {table}")).await;
        assert!(refusal.kind == RefusalKind::DriverMissing && refusal.reason.contains(missing), "{refusal}");
    }
    assert_eq!(rows(&cordon, "SELECT a FROM t").await, json!([["x"]]));
}

#[tokio::test]
async fn a_lock_that_a_program_keeps_is_named() {
    let database = Database::new("CREATE TABLE urls(url)");
    let mut browser = Writer::start(&database.path);
    browser.execute("PRAGMA locking_mode = EXCLUSIVE; INSERT INTO urls VALUES ('a')");
    let cordon = host(&database.path, Overrides::new().timeout(Duration::from_millis(300)));
    assert!(refusal(&cordon, "SELECT * FROM urls").await.remediation.contains("close that program, or copy the file"));
}
