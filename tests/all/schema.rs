//! What callers are told about tables.

use serde_json::{Value as Json, json};
use sqlcordon::{Cordon, Overrides, Request, SchemaFilter};

use crate::support::writer::Writer;
use crate::support::*;

async fn describe(cordon: &Cordon, filter: SchemaFilter) -> Json {
    json(cordon.describe(Request::schema(filter)).await)
}

fn names(envelope: &Json) -> Vec<&str> {
    envelope["data"]["tables"].as_array().unwrap().iter().map(|table| table["name"].as_str().unwrap()).collect()
}

#[tokio::test]
async fn a_table_is_described_with_types_keys_indexes_and_comments() {
    let cordon = shop(Overrides::new().max_rows(1).max_fuel(1));
    let described = describe(&cordon, SchemaFilter::new().tables(["ORDERS", "customers"])).await;
    let orders = json!({
        "name": "orders",
        "kind": "table",
        "estimated_rows": 200,
        "columns": [
            {"name": "id", "type": "INTEGER"},
            {"name": "customer_id", "type": "INTEGER", "not_null": true},
            {"name": "placed_on", "type": "DATE", "not_null": true},
            {"name": "status", "type": "TEXT", "not_null": true, "comment": "open, shipped or returned"},
        ],
        "primary_key": ["id"],
        "foreign_keys": [{"columns": ["customer_id"], "table": "customers", "references": ["id"]}],
        "indexes": [["customer_id"]],
    });
    assert_eq!(described["data"]["tables"][0], orders);
    assert_eq!(described["data"]["tables"][1]["comment"], "Businesses that buy from the shop");
    assert_eq!(
        names(&describe(&cordon, SchemaFilter::new().search("Customer")).await),
        ["customers", "order_totals", "orders"]
    );
    let mistyped = describe(&cordon, SchemaFilter::new().tables(["prodcts"])).await;
    assert_eq!(mistyped["refusal"]["reason"], "no such table: prodcts; did you mean products?");
}

#[tokio::test]
async fn broken_views_and_odd_names_hide_nothing_and_changes_show() {
    let database = Database::new(
        r#"CREATE VIEW broken AS SELECT * FROM gone; CREATE TABLE "a""; --b"(x); CREATE VIRTUAL TABLE f USING fts5(b)"#,
    );
    let cordon = database.host();
    assert_eq!(names(&describe(&cordon, SchemaFilter::new()).await), [r#"a"; --b"#, "broken", "f"]);
    Writer::start(&database.path).execute("DROP TABLE f; DROP VIEW broken; CREATE TABLE new(y)");
    assert_eq!(names(&describe(&cordon, SchemaFilter::new()).await), [r#"a"; --b"#, "new"]);
}

#[tokio::test]
async fn five_thousand_tables_give_a_bounded_answer_that_says_what_is_missing() {
    let tables: String =
        (0..5000).map(|n| format!("CREATE TABLE table_{n}(id INTEGER PRIMARY KEY, value_{n});")).collect();
    let database = Database::new(&format!("BEGIN; {tables} COMMIT"));
    let cordon = database.host();
    let overview = describe(&cordon, SchemaFilter::new()).await;
    assert!(overview.to_string().len() < 34_000);
    let (full, named) = (names(&overview).len(), overview["data"]["more_tables"].as_array().unwrap().len());
    let expected = format!("Of 5000 tables, {named} are only named and {} are left out.", 5000 - full - named);
    assert!(overview["data"]["omitted"].as_str().unwrap().starts_with(&expected));
    assert_eq!(names(&describe(&cordon, SchemaFilter::new().search("value_4999")).await), ["table_4999"]);
}
