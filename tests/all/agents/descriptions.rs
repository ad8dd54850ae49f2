//! What a description has beyond columns and keys, and what a scope keeps out of it.

use serde_json::{Value as Json, json};
use sqlcordon::{Cordon, Datasource, Dialect, Request, SchemaFilter, Scope};

use crate::confinement::{Engine, scoped_host};
use crate::support::*;

async fn tables(cordon: &Cordon, filter: SchemaFilter) -> Json {
    json(cordon.describe(Request::schema(filter)).await.into_result().unwrap().tables)
}

fn named<'a>(items: &'a Json, name: &str) -> &'a Json {
    items.as_array().unwrap().iter().find(|item| item["name"] == name).unwrap_or_else(|| panic!("no {name} in {items}"))
}

pub async fn answer_the_next_question(url: &str, dialect: Dialect) {
    let described =
        Datasource::new("db", url).describe("orders", "One row for each checkout").describe("orders.total", "In euros");
    let described = described.describe("orders.secret", "MARK_described");
    let [open, scoped] = [described.clone(), described.scope(super::scope())]
        .map(|source| builder().datasource(source).build().unwrap());

    let all = tables(&open, SchemaFilter::new().search("euros")).await;
    let (orders, column) = (&all[0], |name| named(&all[0]["columns"], name));
    assert_eq!(
        (&orders["description"], &column("total")["description"]),
        (&json!("One row for each checkout"), &json!("In euros"))
    );
    assert!(orders.get("sample").is_none() && column("channel").get("values").is_none());
    if dialect != Dialect::Trino {
        assert!(column("channel")["default"].to_string().contains("web"), "{orders}");
        assert_eq!(column("state").to_string().contains("shipped"), dialect != Dialect::Sqlite);
    }
    let has_checks = !matches!(dialect, Dialect::Trino | Dialect::Clickhouse);
    assert_eq!(orders["checks"].as_array().map(Vec::len), has_checks.then_some(2), "{orders}");
    if matches!(dialect, Dialect::Sqlite | Dialect::Duckdb | Dialect::Clickhouse) {
        assert_eq!(orders["estimated_rows"], 6);
    }

    let seen = tables(&scoped, SchemaFilter::new().samples(true)).await;
    let (orders, customers) = (named(&seen, "orders"), named(&seen, "customers"));
    for hidden in ["secret", "MARK_theirs", "MARK_5", "MARK_6", "MARK_mail", "MARK_described", "tenant_id"] {
        assert!(!seen.to_string().contains(hidden), "{hidden} in {seen}");
    }
    assert_eq!(
        (orders.get("estimated_rows"), orders["checks"].as_array().map(Vec::len)),
        (None, has_checks.then_some(1))
    );
    assert_eq!(
        (orders["sample"].as_array().map(Vec::len), &customers["sample"][0][2]),
        (Some(3), &json!("***")),
        "{seen}"
    );
    assert_eq!(named(&orders["columns"], "channel")["values"], json!(["web", "shop"]));
    assert!(named(&orders["columns"], "note").get("values").is_none());
}

pub async fn cover_what_is_particular_to(engine: &impl Engine) {
    match engine.dialect() {
        Dialect::Postgres => partitions_fold_into_their_parent(engine).await,
        Dialect::Mysql => {
            engine.create_named("crm", &["CREATE TABLE people (id int PRIMARY KEY)"]);
            let url = engine.create("CREATE TABLE t (person int, FOREIGN KEY (person) REFERENCES crm.people (id))");
            let key = |scope| async {
                tables(&scoped_host(&url, scope), SchemaFilter::new().tables(["t"])).await[0]["foreign_keys"][0].clone()
            };
            assert_eq!(key(None).await["table"], "crm.people");
            assert_eq!(key(Some(Scope::new().table("t"))).await, Json::Null);
        }
        Dialect::Duckdb => {
            let url =
                engine.create("CREATE TABLE a (id int PRIMARY KEY);\nCREATE TABLE b (a_id int REFERENCES a (id))");
            let key = json!([{"columns": ["a_id"], "table": "a", "references": ["id"]}]);
            assert_eq!(tables(&scoped_host(&url, None), SchemaFilter::new()).await[1]["foreign_keys"], key);
        }
        Dialect::Sqlite => {
            let url = engine.create(
                "CREATE TABLE t (id INTEGER PRIMARY KEY, s TEXT CHECK /* why */ (s <> 'it''s' -- or\n));
                 WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n LIMIT 20000) INSERT INTO t SELECT 1e9 + 60 * i, 'a' FROM n",
            );
            let table = &tables(&scoped_host(&url, None), SchemaFilter::new().samples(true)).await[0];
            assert!((19_000..21_000).contains(&table["estimated_rows"].as_u64().unwrap()), "{table}");
            assert_eq!(
                (&table["checks"], &table["columns"][1]["may_have_more_values"]),
                (&json!(["s <> 'it''s'"]), &json!(true))
            );
        }
        _ => {}
    }
}

async fn partitions_fold_into_their_parent(engine: &impl Engine) {
    let partitions = (0..40).map(|n| format!("CREATE TABLE events_{n} PARTITION OF events FOR VALUES IN ({n});\n"));
    let url = engine.create(&format!(
        "CREATE SCHEMA crm;\nCREATE TABLE crm.\"People\" (id int);\nCREATE TABLE guarded AS SELECT 1 AS id;
         ALTER TABLE guarded ENABLE ROW LEVEL SECURITY;
         CREATE TABLE events (id int, tenant int) PARTITION BY LIST (tenant);\n{}
         INSERT INTO events SELECT n, n % 40 FROM generate_series(1, 400) n;\nANALYZE",
        partitions.collect::<String>()
    ));
    let open = scoped_host(&url, None);
    let all = tables(&open, SchemaFilter::new()).await;
    let facts = ["partitions", "partitioned_by", "estimated_rows"].map(|key| &named(&all, "events")[key]);
    assert_eq!((all.as_array().unwrap().len(), json!(facts)), (3, json!([40, "LIST (tenant)", 400])));
    assert_eq!(named(&all, "guarded").get("estimated_rows"), None);
    assert_eq!(tables(&open, SchemaFilter::new().tables(["events_7"])).await[0]["estimated_rows"], 10);
    assert!(refusal(&open, "SELECT 1 FROM people").await.reason.ends_with("did you mean crm.\"People\"?"));

    let filtered = scoped_host(&url, Some(Scope::new().columns("events", ["id"]).rows("events", "tenant = 1")));
    let expected = json!([{"name": "events", "kind": "table", "columns": [{"name": "id", "type": "integer"}]}]);
    assert_eq!(tables(&filtered, SchemaFilter::new()).await, expected);
}
