//! The names of a folder's tables, and what is said about its files.

use std::fs;

use serde_json::json;
use sqlcordon::{Cordon, Datasource, Overrides, Request, SchemaFilter, Scope};

use super::{outcome, shell, url_of};
use crate::engines::connect;
use crate::support::*;

on_both!(a_path_is_a_path, every_file_is_listed_and_stops_no_other, a_scope_hides_the_notes_on_what_it_hides);

async fn schema(cordon: &Cordon) -> serde_json::Value {
    json(cordon.describe(Request::schema(SchemaFilter::new())).await.into_result().unwrap().tables)
}

async fn a_path_is_a_path(isolation: &str) {
    let database = Database::new("");
    fs::create_dir(database.folder.path().join("region=all [1]")).unwrap();
    for (name, value) in [("a[1]", 1), ("a1", 2), ("a*", 3), ("it's", 4), ("k=v", 5)] {
        database.write(&format!("region=all [1]/{name}.csv"), &format!("n\n{value}\n"));
    }
    shell(&database, "COPY (SELECT 6 AS n) TO 'region=all [1]/p.parquet'");
    let cordon = connect(&url_of(&database, "region=all [1]", isolation), Overrides::new());
    for (name, value) in [("a[1]", 1), ("a1", 2), ("a_", 3), ("it's", 4), ("k=v", 5), ("p", 6)] {
        assert_eq!(rows(&cordon, &format!("FROM \"{name}\"")).await, json!([[value]]));
    }
    for path in ["~/region=all [1]", "~/region=all [1]/a1.csv"] {
        let mut command = command(&["query", &format!("{path}?isolation={isolation}"), "FROM a1", "--format=csv"]);
        let cache = std::env::var_os("XDG_CACHE_HOME").map_or(std::env::home_dir().unwrap().join(".cache"), Into::into);
        let run = Run::of(command.env("HOME", database.folder.path()).env("XDG_CACHE_HOME", cache));
        assert_eq!(run.stdout, "n\n2\n", "{}", run.stderr);
    }
}

async fn every_file_is_listed_and_stops_no_other(isolation: &str) {
    let database = Database::new("");
    for (name, text) in [
        ("sales.csv", "wide\n1\n"),
        ("Sales.json", "{\"n\": 2}"),
        ("wide.csv", "a,b\n1,2\n1,2,3\n"),
        ("torn.parquet", "PAR1"),
        ("~$open.xlsx", ""),
        ("notes.txt", "a\n1"),
    ] {
        database.write(name, text);
    }
    let cordon = connect(&url_of(&database, "", isolation), Overrides::new());
    assert_eq!(rows(&cordon, "SELECT wide, n, 'show' AS torn FROM sales, sales_json").await, json!([[1, 2, "show"]]));
    assert!(refusal(&cordon, "FROM torn").await.reason.starts_with("torn.parquet cannot be read"));
    let tables = schema(&cordon).await;
    let names: Vec<_> = tables.as_array().unwrap().iter().map(|table| &table["name"]).collect();
    assert_eq!(json(names), json!(["Sales_json", "sales", "torn", "wide"]));
    assert!(tables[3]["warnings"][0].as_str().unwrap().starts_with("wide.csv: line 3 has 3 values"), "{tables}");
}

async fn a_scope_hides_the_notes_on_what_it_hides(isolation: &str) {
    let database = Database::new("");
    database.write("t.csv", "Title\nid;shown;masked;hidden\n1;1,5;2,5;3,5\n");
    database.write("other.csv", "Title\nid;n\n1;1,5\n");
    let columns = Scope::new().columns("t", ["id", "shown", "masked"]).sensitive("t.masked");
    let with = |scope| {
        builder().datasource(Datasource::new("db", url_of(&database, "", isolation)).scope(scope)).build().unwrap()
    };
    let (cordon, sql) = (with(columns.clone()), "SELECT id AS other FROM t");
    let title = "t.csv: what stands above line 2 is skipped as a title";
    assert_eq!(
        outcome(&cordon, sql).await.1,
        format!("{title}\nt.csv, column shown: numbers are read with a decimal comma")
    );
    assert_eq!(schema(&cordon).await.to_string().matches("decimal comma").count(), 1);
    database.write("twice.json", r#"[{"Secret": "a"}, {"secret": "b", "by": {"al@x.org": 1}}]"#);
    let twice = with(Scope::new().sensitive("twice.secret"));
    assert_eq!(rows(&twice, "SELECT secret, secret_1 FROM twice LIMIT 1").await, json!([["***", "***"]]));
    assert!(!schema(&twice).await.to_string().contains("x.org"));
    let filtered = with(columns.rows("t", "id = 1"));
    assert_eq!(outcome(&filtered, sql).await, (json!([[1]]), String::new()));
    assert!(!schema(&filtered).await.to_string().contains("warnings"));
}

#[test]
#[ignore = "needs the servers"]
fn the_folder_in_the_readme() {
    let sql = "SELECT region, sum(amount) AS amount FROM sales JOIN shops USING (shop) GROUP BY 1 ORDER BY 1";
    let run = run(&["query", "examples/exports", sql, "--format", "csv"]);
    let shown = format!("$ sqlcordon query examples/exports \"{sql}\" --format csv\n{}{}```", run.stdout, run.stderr);
    assert!(include_str!("../../../../../README.md").contains(&shown), "{shown}");
}
