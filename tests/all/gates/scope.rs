//! Scopes, on real SQLite.

use serde_json::json;
use sqlcordon::{Org, RefusalKind, SchemaFilter};

use super::*;
use crate::support::server::Site;
use crate::support::writer::Writer;

const HIDDEN: &str = r#"
    CREATE TABLE vault(k TEXT PRIMARY KEY);
    CREATE TABLE people(id INTEGER PRIMARY KEY, name TEXT, email TEXT, salary INT, date TEXT, "true" REFERENCES vault);
    CREATE INDEX by_salary ON people(salary, name);
    CREATE VIEW payroll AS WITH all_pay AS (SELECT salary FROM people) SELECT sum(salary) AS total FROM all_pay;
    CREATE VIRTUAL TABLE notes USING fts5(title, body);"#;
const NOTHING_HIDDEN: &str = "
    CREATE TABLE people(id INTEGER PRIMARY KEY, name TEXT, email TEXT);
    CREATE VIEW payroll AS SELECT 1 AS total;
    CREATE VIRTUAL TABLE notes USING fts5(title);";

fn database(tables: &str) -> Database {
    Database::new(&format!(
        "{tables} CREATE TABLE orders(id INTEGER PRIMARY KEY, person REFERENCES people, item TEXT);
         INSERT INTO people(name, email) VALUES ('a', 'a@secret'), ('b', NULL); INSERT INTO orders VALUES (1, 1, 'bolt')"
    ))
}

fn scope() -> Scope {
    let listed = Scope::new().columns("PEOPLE", ["id", "Name", "email"]).table("orders").table("payroll");
    listed.columns("notes", ["title"]).sensitive("people.EMAIL")
}

#[tokio::test]
async fn each_statement_is_answered_masked_or_refused_by_the_gates_themselves() {
    let database = database(HIDDEN);
    let cordon = scoped(&database, scope());
    let mut wrong = Vec::new();
    for (expected, sql) in table(include_str!("scope.cases")) {
        let (ran, only_checked) = (json(query(&cordon, sql).await), json(cordon.check(Request::new(sql)).await));
        for envelope in [&ran, &only_checked] {
            let masks = envelope["applied"].as_array().unwrap().iter().map(|mask| format!(" {}", mask["column"]));
            let outcome = envelope["refusal"]["kind"].as_str().unwrap_or("ok").to_owned() + &masks.collect::<String>();
            wrong.extend(
                (outcome != expected || envelope.to_string().contains("@secret")).then(|| format!("{sql}: {envelope}")),
            );
        }
    }
    assert!(wrong.is_empty(), "{}", wrong.join("\n"));
}

#[tokio::test]
async fn a_hidden_name_gets_the_same_answer_as_one_that_does_not_exist() {
    let databases = [HIDDEN, NOTHING_HIDDEN].map(database);
    let [with, without] = databases.each_ref().map(|database| scoped(database, scope()));
    let doubling: String = (1..20).map(|n| format!(", c{n} AS (SELECT * FROM c{0} a, c{0} b)", n - 1)).collect();
    let doubling = format!("WITH c0 AS (SELECT * FROM vault){doubling} SELECT 1");
    for sql in [
        "SELECT k FROM Vault",
        "SELECT nope FROM vault",
        "SELECT * FROM vaul",
        "SELECT SALARY FROM people",
        "SELECT salar FROM people",
        "SELECT p.salary, nope FROM people p, people q",
        "SELECT 1 FROM people a JOIN people b USING (salary)",
        "WITH c AS (SELECT salary FROM people) SELECT * FROM c",
        "SELECT body FROM notes",
        &doubling,
    ] {
        assert_eq!(refusal(&with, sql).await, refusal(&without, sql).await, "{sql}");
    }
    for filter in [SchemaFilter::new(), SchemaFilter::new().tables(["vault"]), SchemaFilter::new().search("sal")] {
        let describe = async |cordon: &Cordon| cordon.describe(Request::schema(filter.clone())).await.into_result();
        assert_eq!(describe(&with).await, describe(&without).await);
    }
}

#[tokio::test]
async fn refusals_and_masks_say_what_to_do() {
    let database = database(HIDDEN);
    let cordon = scoped(&database, scope());
    assert_eq!(
        refusal(&cordon, "SELECT * FROM people").await.remediation,
        "Name the columns that you need, from: id, name, email. The same query will fail again."
    );
    assert_eq!(
        refusal(&cordon, "SELECT 1 FROM peple").await.reason,
        "the table peple is not in scope; did you mean people?"
    );
    assert_eq!(
        refusal(&cordon, "SELECT nme FROM people").await.reason,
        "the column nme is not in scope; did you mean name?"
    );
    let masked = json(query(&cordon, "SELECT id, email AS e FROM people").await);
    assert_eq!(masked["data"]["rows"], json!([[1, "***"], [2, "***"]]));
    assert_eq!(masked["applied"], json!([{"kind": "mask", "column": 1, "name": "e"}]));
    let described = json(cordon.describe(Request::schema(SchemaFilter::new().tables(["people"]))).await);
    assert_eq!(
        described["data"]["tables"][0]["columns"][2],
        json!({"name": "email", "type": "TEXT", "sensitive": true})
    );
}

#[tokio::test]
async fn each_setting_of_a_scope_has_its_effect() {
    let database = database(HIDDEN);
    for (scope, sql, expected) in [
        (Scope::new(), "SELECT * FROM vault, people", "ok"),
        (Scope::new(), "SELECT * FROM vaul", "table_not_found: no such table: vaul; did you mean vault?"),
        (Scope::new(), "SELECT * FROM sqlite_schema", "table_out_of_scope"),
        (Scope::new(), "SELECT * FROM notes_content", "table_out_of_scope"),
        (Scope::new().table("sqlite_master"), "SELECT m.name FROM sqlite_schema, sqlite_master m", "ok"),
        (Scope::new().table("pragma_table_info"), "PRAGMA table_info(vault)", "ok"),
        (Scope::new().table("pragma_table_info"), "SELECT name FROM pragma_table_info('vault')", "ok"),
        (Scope::new().deny_select_star(true), "SELECT * FROM orders", "select_star"),
        (Scope::new().deny_select_star(true), "SELECT count(*) FROM orders", "ok"),
        (Scope::new().columns("people", ["name"]), "SELECT _rowid_ FROM people", "column_out_of_scope"),
        (Scope::new().sensitive("people.id"), "SELECT name FROM people WHERE rowid = 1", "sensitive_columns"),
        (Scope::new().sensitive("people.emial"), "SELECT 1", "gate_error"),
    ] {
        let outcome = checked(&scoped(&database, scope), "db", sql).await;
        assert!(outcome.starts_with(expected) && !outcome.contains("emial"), "{sql}: {outcome}");
    }
}

#[tokio::test]
async fn a_change_of_schema_is_seen_by_the_very_next_call() {
    let database = database(NOTHING_HIDDEN);
    let cordon = scoped(&database, scope().table("later"));
    let mut writer = Writer::start(&database.path);
    assert_eq!(rows(&cordon, "SELECT * FROM people").await[0], json!([1, "a", "***"]));
    writer.execute("ALTER TABLE people ADD salary");
    assert_eq!(refusal(&cordon, "SELECT * FROM people").await.kind, RefusalKind::SelectStar);
    writer.execute("ALTER TABLE people DROP salary; ALTER TABLE people DROP name; CREATE TABLE later AS SELECT 7 AS n");
    assert_eq!(rows(&cordon, "SELECT * FROM people, later").await[0], json!([1, "***", 7]));
}

#[tokio::test]
async fn an_organisations_scope_narrows_and_never_widens() {
    let database = database(HIDDEN);
    let own = Scope::new().table("vault").table("sqlite_schema").table("people").sensitive("people.name");
    let cordon = builder()
        .datasource(Datasource::sqlite("db", &database.path).scope(scope()))
        .org(Org::new("narrow").datasource("db").scope("db", own))
        .org(Org::new("plain").datasource("db"))
        .build()
        .unwrap();
    let ask = async |org, sql| json(cordon.query(Request::new(sql).org(org)).await);
    assert_eq!(ask("narrow", "SELECT name, email FROM people").await["data"]["rows"][0], json!(["***", "***"]));
    assert_eq!(ask("plain", "SELECT name, email FROM people, orders").await["data"]["rows"][0], json!(["a", "***"]));
    for sql in
        ["SELECT 1 FROM orders", "SELECT 1 FROM vault", "SELECT 1 FROM sqlite_schema", "SELECT salary FROM people"]
    {
        assert!(ask("narrow", sql).await["refusal"]["kind"].as_str().unwrap().ends_with("out_of_scope"), "{sql}");
    }
}

#[test]
fn scopes_are_read_from_the_config_file() {
    let site = Site::new(&format!(
        "[datasources.shop]\nurl = {SHOP:?}\n[datasources.shop.scope]\nsensitive = ['customers.email']\n\
         tables = {{ orders = '*', customers = ['id', 'name', 'email'] }}\n\
         [orgs.acme]\ndatasources = ['shop']\ntier = 'enforce'\nscopes.shop.tables.orders = ['id']"
    ));
    let masked = site.run(&["query", "shop", "SELECT id, email FROM customers WHERE id = 1", "--format=csv"]);
    assert_eq!((&*masked.stdout, &*masked.stderr), ("id,email\n1,***\n", "masked column 2: email\n"));
    assert_eq!(
        site.run(&["schema", "shop", "--org=acme", "--format=csv"]).stdout,
        "table,column,type,notes\norders,id,INTEGER,primary key\n"
    );
    assert_eq!(site.run(&["doctor"]).code, Some(0));
}
