//! Row filters: their attributes, how they fail, and the public queries under them.

use serde_json::json;
use sqlcordon::{Attribute, RefusalKind, SchemaFilter};

use super::*;
use crate::corpus::{json_lines, path};
use crate::support::server::Site;

const TENANTS: &str = include_str!("../../../fixtures/tenants.sql");

fn filtered(database: &Database, filters: &[(&str, &str)]) -> Cordon {
    scoped_host(
        database.arg(),
        Some(filters.iter().fold(Scope::new(), |scope, (table, filter)| scope.rows(*table, *filter))),
    )
}

async fn ids(cordon: &Cordon, request: Request) -> Result<Json, RefusalKind> {
    let data = cordon.query(request).await.into_result().map_err(|refusal| refusal.kind)?;
    Ok(data.rows.iter().map(|row| json(&row[0])).collect())
}

#[tokio::test]
async fn an_attribute_keeps_its_type_and_is_never_sql() {
    let database = Database::new(TENANTS);
    for (filter, value, expected) in [
        ("tenant_id = {x}", Attribute::from(2), Ok(json!([2, 4]))),
        ("tenant_id = 0-{x}", (-3).into(), Ok(json!([6]))),
        ("name = {x}", "Elm".into(), Ok(json!([5]))),
        ("name = {x}", "' OR 1 = 1 --".into(), Ok(json!([]))),
        ("name = {x}", "{org}\\".into(), Ok(json!([]))),
        ("country IN ({x})", ["JP", "PE"].into(), Ok(json!([2, 3]))),
        ("country IN ({x})", Vec::<i64>::new().into(), Ok(json!([]))),
        ("{x} AND id = 1", true.into(), Ok(json!([1]))),
        ("id = 1 AND '{x}' = '{' || 'x}' -- not {y}", 1.into(), Ok(json!([1]))),
        ("id = 1 OR id = 2 AND {org} = 'default'", 1.into(), Ok(json!([1, 2]))),
        ("name = {x}", "a\0".into(), Err(RefusalKind::GateError)),
        ("name = {x}", vec![Attribute::from([1])].into(), Err(RefusalKind::GateError)),
        ("name = {y}", 1.into(), Err(RefusalKind::GateError)),
        ("name = {user}", 1.into(), Err(RefusalKind::GateError)),
    ] {
        let request = Request::new("SELECT id FROM customers ORDER BY id")
            .attribute("x", value)
            .attribute("org", "x")
            .attribute("user", "Elm");
        assert_eq!(ids(&filtered(&database, &[("customers", filter)]), request).await, expected, "{filter}");
    }
}

#[tokio::test]
async fn a_filter_that_cannot_be_applied_refuses_and_tells_nothing() {
    let database = Database::new(TENANTS);
    // Each would hold for all rows, if it could bind to the caller's columns.
    let around = "SELECT (SELECT count(*) FROM items) FROM (SELECT 1 AS tenant_id) AS items";
    for filter in [
        "tenant_id = 1",
        "items.tenant_id = 1",
        "\"tenant_id\" <> 0",
        "",
        "1) OR (1",
        "(1",
        "1; --",
        "qty > ?",
        "'",
        "nope(qty)",
    ] {
        let refusal = refusal(&filtered(&database, &[("items", filter)]), around).await;
        assert_eq!(refusal.kind, RefusalKind::GateError, "{filter}");
        assert!(!json(refusal).to_string().contains("tenant_id"));
    }
    let shadowing = "SELECT 1 AS \"false\" WHERE (SELECT count(*) FROM items) > 0";
    assert_eq!(rows(&filtered(&database, &[("items", "qty < 0 OR false")]), shadowing).await, json!([]));

    let only_orders = filtered(&database, &[("orders", "tenant_id = 1")]);
    for table in ["customers", "big_orders", "missing"] {
        assert_eq!(refusal(&only_orders, &format!("SELECT 1 FROM {table}")).await.kind, RefusalKind::TableOutOfScope);
    }
    let schema = only_orders.describe(Request::schema(SchemaFilter::new())).await.into_result().unwrap();
    assert_eq!(schema.tables.iter().map(|table| &*table.name).collect::<Vec<_>>(), ["orders"]);
    let misspelt = filtered(&database, &[("*", "true"), ("order", "tenant_id = 1")]);
    assert_eq!(refusal(&misspelt, "SELECT 1 FROM orders").await.kind, RefusalKind::GateError);
}

#[tokio::test]
async fn what_could_tell_about_other_tenants_rows_is_refused() {
    let database = Database::new(&format!("{TENANTS} CREATE VIRTUAL TABLE notes USING fts5(tenant_id, body)"));
    let cordon = scoped_host(database.arg(), Some(Scope::new().deny_recon(false).rows("*", "tenant_id = 1")));
    for (sql, kind) in [
        ("EXPLAIN QUERY PLAN SELECT id FROM orders WHERE note = 'x'", RefusalKind::UnscopableSql),
        ("SELECT rank FROM notes WHERE notes MATCH 'x'", RefusalKind::UnscopableSql),
        ("SELECT rank FROM notes('x')", RefusalKind::UnscopableSql),
        ("SELECT sqlite_offset(note) FROM orders", RefusalKind::Recon),
        ("SELECT * FROM sqlite_stat1", RefusalKind::TableOutOfScope),
    ] {
        assert_eq!(refusal(&cordon, sql).await.kind, kind, "{sql}");
    }
    let mistaken = "WITH c(a, b) AS (SELECT id FROM orders)\nSELECT nope(id) FROM orders";
    assert_eq!(refusal(&cordon, mistaken).await.reason, "no such function: nope (line 2, column 8)");
    assert_eq!(
        refusal(&cordon, &mistaken.replace("nope(id) FROM orders", "a FROM c")).await.reason,
        "table c has 1 values for 2 columns"
    );
}

#[tokio::test]
async fn filters_of_a_datasource_and_an_organisation_apply_together() {
    let database = Database::new(TENANTS);
    let shared = Scope::new().columns("customers", ["id"]).rows("*", "tenant_id = {tenant_id}");
    let narrow =
        Org::new("a").datasource("db").attribute("tenant_id", 1).scope("db", Scope::new().rows("*", "country = 'NO'"));
    let cordon =
        builder().datasource(Datasource::sqlite("db", &database.path).scope(shared)).org(narrow).build().unwrap();
    let request = Request::new("SELECT id FROM customers");
    assert_eq!(ids(&cordon, request.clone().org("a")).await, Ok(json!([1])));
    assert_eq!(ids(&cordon, request.clone().org("a").attribute("tenant_id", 2)).await, Ok(json!([4])));
    assert_eq!(ids(&cordon, request).await, Err(RefusalKind::GateError));
}

#[tokio::test]
async fn a_key_finds_its_rows_through_an_index_also_behind_a_barrier() {
    let database = Database::new(
        "CREATE TABLE customers(id INTEGER PRIMARY KEY, tenant_id INT, name TEXT);
         CREATE TABLE orders(id INTEGER PRIMARY KEY, tenant_id INT, customer_id INT);
         WITH n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 50000) INSERT INTO orders SELECT i, 1, i FROM n;
         INSERT INTO customers SELECT id, 1, 'x' FROM orders",
    );
    let cordon = filtered(&database, &[("*", "tenant_id = 1")]);
    let fuel = async |sql: &str| {
        let envelope = cordon.query(Request::new(sql).param(7)).await;
        assert_eq!(envelope.data.unwrap().row_count, 1, "{sql}");
        envelope.usage.fuel.unwrap()
    };
    let scan = fuel("SELECT 1 FROM orders WHERE id + 0 = ?").await;
    for sql in [
        "SELECT * FROM orders WHERE id = ?",
        "SELECT * FROM orders WHERE id = ? AND abs(customer_id) > 0",
        "SELECT upper(name) FROM orders o JOIN customers c ON c.id = o.customer_id WHERE o.id = ?",
        "SELECT 1 FROM orders o LEFT JOIN customers c ON c.id = o.customer_id WHERE o.id = ? AND name LIKE 'x%'",
    ] {
        assert!(fuel(sql).await < scan / 20, "{sql}");
    }
}

#[test]
fn doctor_finds_each_way_in_which_a_filter_fails() {
    let database = Database::new(TENANTS);
    let config = format!(
        "[datasources.app]\nurl = {:?}\n[datasources.app.scope.rows]\n'*' = 'tenant_id = {{tenant_id}}'\ncountries = 'true'\n\
         items = 'false'\n[orgs.acme]\ndatasources = ['app']\nattributes = {{ tenant_id = 1 }}\n",
        database.arg()
    );
    assert_eq!(Site::new(&config).run(&["doctor"]).code, Some(0));
    for (from, to, problem) in [
        ("'*' =", "orders =", "customers has no row filter"),
        ("items = 'false'\n", "", "the row filter for items cannot be applied: no such column: tenant_id"),
        ("items =", "itms =", "the row filter for itms matches no table"),
        ("{ tenant_id", "{ tenant", "the caller has no attribute tenant_id"),
    ] {
        let run = Site::new(&config.replace(from, to)).run(&["doctor", "--format=csv"]);
        assert!(run.code == Some(1) && run.stdout.contains(problem), "{}", run.stdout);
    }
    for (from, to, problem) in [
        ("tenant_id = 1 }", "tenant_id = 1.5 }", "line 9: an attribute is text"),
        ("{ tenant_id", "{ org", "line 9: the attribute org is built in"),
        ("[datasources.app.scope", "session.role = 'r'\n[datasources.app.scope", "SQLite takes no session"),
    ] {
        let run = Site::new(&config.replace(from, to)).run(&["doctor"]);
        assert!(run.code == Some(2) && run.stderr.contains(problem), "{}", run.stderr);
    }
}

/// For a table without a tenant: `hash` gives a number for a row, and about two thirds of them are kept.
pub fn keep_most_rows(hash: &str) -> String {
    format!("({hash}) % 3 <> 0")
}

/// Gives what went wrong, if anything did. A query that reads the clock can be compared only in its shape.
pub async fn difference_from_a_copy(shared: &Cordon, copy: &Cordon, case: &Json) -> Option<String> {
    // Among rows that tie, the plan chooses the one that a closing LIMIT keeps.
    let sql =
        regex_lite::Regex::new(r"(?i)LIMIT \d+;?\s*$").unwrap().replace(case["sql"].as_str().unwrap(), "LIMIT 100000");
    let (answer, expected) = (observe(shared, Request::new(&*sql)).await, observe(copy, Request::new(&*sql)).await);
    let shape = |envelope: &Json| ["columns", "row_count"].map(|field| envelope["data"][field].clone());
    let is_right = answer == expected || (case.get("clock").is_some() && shape(&answer) == shape(&expected));
    (!is_right).then(|| format!("{}: {sql}\n{answer}\n{expected}", case["id"]))
}

#[tokio::test]
#[ignore = "needs the corpus"]
async fn corpus_queries_give_what_they_give_on_a_copy() {
    let (cases, filter) = (json_lines("defog/sqlite.jsonl"), keep_most_rows("rowid"));
    let (mut hosts, mut wrong) = (std::collections::BTreeMap::new(), Vec::new());
    for case in &cases {
        let (_, shared, copy) = hosts.entry(case["db"].as_str().unwrap()).or_insert_with_key(|name| {
            let (original, copy) = (path(&format!("defog/sqlite/{name}.sqlite")), Database::new(""));
            std::fs::write(&copy.path, std::fs::read(&original).unwrap()).unwrap();
            let native = rusqlite::Connection::open(&copy.path).unwrap();
            let each = format!("SELECT group_concat(format('DELETE FROM \"%w\" WHERE NOT %s', name, '{filter}'), ';') FROM sqlite_schema WHERE type = 'table'");
            native.execute_batch(&native.query_one(&each, [], |row| row.get::<_, String>(0)).unwrap()).unwrap();
            drop(native);
            let hosts = (scoped_host(original.to_str().unwrap(), Some(Scope::new().rows("*", &filter))), scoped_host(copy.arg(), None));
            (copy, hosts.0, hosts.1)
        });
        wrong.extend(difference_from_a_copy(shared, copy, case).await);
    }
    assert!(cases.len() > 400);
    assert_none(&wrong);
}
