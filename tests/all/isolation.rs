//! Nothing that happens to one call or to the config gives a later call more than it should have.

use serde_json::json;
use sqlcordon::{Datasource, RefusalKind, Request, SchemaFilter};

use crate::support::server::*;
use crate::support::writer::Writer;
use crate::support::*;

fn one_tenant() -> String {
    format!(
        "datasources.shop.url = {SHOP:?}\ndatasources.incident.url = {INCIDENT:?}\n\
         [orgs.acme]\ndatasources = ['shop']\nscopes.shop.tables.orders = '*'\n"
    )
}

#[test]
fn a_running_server_whose_organisation_is_removed_has_no_datasource() {
    let site = Site::new(&one_tenant());
    let mut server = site.stdio(&["--org=acme"], CURRENT);
    assert_eq!(envelope(&server.ask("tools/call", execute("SELECT 1 FROM orders", "shop")))["status"], "ok");
    site.configure(one_tenant().split("[orgs").next().unwrap());
    site.logged("reloaded the config", 1);
    for datasource in ["shop", "incident"] {
        let reply = server.ask("tools/call", execute("SELECT 1", datasource));
        assert_eq!(envelope(&reply)["refusal"]["kind"], "unknown_datasource");
    }
    let listed = server.ask("tools/call", json!({"name": "list_datasources", "arguments": {}}));
    assert_eq!(envelope(&listed)["data"]["datasources"], json!([]));
}

#[tokio::test]
async fn no_config_that_is_cut_short_or_broken_widens_what_an_organisation_sees() {
    let whole = one_tenant();
    let before_tenant = whole.find("[orgs").unwrap();
    let mut changes: Vec<String> = (0..=before_tenant + "[orgs.acme]\n".len()).map(|end| whole[..end].into()).collect();
    changes.extend([
        whole.replace("acme", "other"),
        whole.replace("scopes", "scope"),
        whole.replace("'*'", "'${NOT_SET_ANYWHERE}'"),
        whole.replace("orders = '*'", "orders = 1"),
        format!("{whole}[[gates]]\npath = 'missing.wasm'"),
    ]);
    let site = Site::new(&whole);
    let in_code = Datasource::sqlite("in_code", SHOP);
    let cordon = builder().config_file(site.path("sqlcordon.toml")).datasource(in_code).build().unwrap();
    for change in changes {
        site.configure(&whole);
        cordon.reload().unwrap();
        site.configure(&change);
        // A second reload must not forget what the first one knew.
        _ = (cordon.reload(), cordon.reload());
        for (datasource, sql) in
            [("shop", "SELECT 1 FROM customers"), ("incident", "SELECT 1"), ("in_code", "SELECT 1")]
        {
            let refused = cordon.query(Request::new(sql).org("acme").datasource(datasource)).await.refusal;
            assert!(refused.is_some(), "{datasource} after {change:?}");
        }
        let schema = Request::schema(SchemaFilter::new().tables(["customers"])).org("acme").datasource("shop");
        assert!(cordon.describe(schema).await.refusal.is_some(), "{change:?}");
    }
}

/// What a statement could have changed in its connection.
const OBSERVERS: &[&str] = &[
    "SELECT rowid FROM f3 WHERE f3 MATCH 'running'",
    "SELECT rowid FROM f5 WHERE f5 MATCH 'running' ORDER BY rank",
    "SELECT count(*) FROM boxes WHERE low < 5",
    "SELECT 'a' LIKE 'A', last_insert_rowid(), changes(), total_changes()",
    "SELECT t.x, x + 1 FROM t",
    "PRAGMA database_list",
    "PRAGMA collation_list",
    "SELECT name FROM pragma_module_list ORDER BY 1",
    "SELECT count(*) FROM pragma_function_list",
];

#[tokio::test]
async fn no_function_or_pragma_leaves_state_behind_on_sqlite() {
    let database = Database::new(
        "CREATE TABLE t(x); INSERT INTO t VALUES (1), (2);
         CREATE VIRTUAL TABLE f3 USING fts3(body, tokenize=porter); CREATE VIRTUAL TABLE f5 USING fts5(body);
         INSERT INTO f3 VALUES ('runs'); INSERT INTO f3 VALUES ('sits'); INSERT INTO f5 VALUES ('running');
         CREATE VIRTUAL TABLE boxes USING rtree(id, low, high); INSERT INTO boxes VALUES (1, 1, 2)",
    );
    let cordon = database.host();
    let names = async |sql: &str| -> Vec<String> {
        rows(&cordon, sql).await.as_array().unwrap().iter().map(|row| row[0].as_str().unwrap().to_owned()).collect()
    };
    let mut requests = Vec::new();
    for function in names("SELECT DISTINCT name FROM pragma_function_list").await {
        for arguments in ["()", "(f3) FROM f3", "(f5) FROM f5", "('boxes')"] {
            requests.push(Request::new(format!("SELECT \"{function}\"{arguments}")));
        }
        requests.push(Request::new(format!("SELECT \"{function}\"(?, ?)")).param("porter").param(vec![0; 4]));
    }
    for pragma in names("PRAGMA pragma_list").await {
        for form in ["PRAGMA NAME", "PRAGMA temp.NAME", "PRAGMA NAME = 1", "SELECT * FROM pragma_NAME(1)"] {
            requests.push(Request::new(form.replace("NAME", &pragma)));
        }
    }
    requests.extend(["SELECT * FROM temp.sqlite_schema", "SELECT * FROM json_each('[1]')"].map(Request::new));
    assert!(requests.len() > 1000);

    let mut expected = Vec::new();
    for sql in OBSERVERS {
        expected.push(rows(&database.host(), sql).await);
    }
    for batch in requests.chunks(25) {
        for request in batch {
            _ = cordon.query(request.clone()).await;
        }
        for (sql, expected) in OBSERVERS.iter().zip(&expected) {
            assert_eq!(&rows(&cordon, sql).await, expected, "{sql} after one of {batch:?}");
        }
    }
    let replacing = Request::new("SELECT fts3_tokenizer('porter', ?)").param(vec![0; 4]);
    assert_eq!(cordon.query(replacing).await.refusal.unwrap().kind, RefusalKind::Permission);
}

#[tokio::test]
async fn a_parsed_schema_is_kept_over_a_commit_and_never_over_another_file() {
    let tables: String = (0..300).map(|n| format!("CREATE TABLE t{n}(id INTEGER PRIMARY KEY, a, b, c);")).collect();
    for mode in ["DELETE", "WAL"] {
        let database = Database::new(&format!("PRAGMA journal_mode = {mode}; BEGIN; {tables} COMMIT"));
        let (cordon, mut writer) = (database.host(), Writer::start(&database.path));
        writer.execute("INSERT INTO t1(a) VALUES (1)");
        let first = query(&cordon, "SELECT count(*) FROM t1").await.usage.fuel.unwrap();
        writer.execute("INSERT INTO t1(a) VALUES (zeroblob(100000))");
        let second = query(&cordon, "SELECT count(*), max(length(a)) FROM t1").await;
        assert!(second.usage.fuel.unwrap() < first / 2, "{mode}: {first}, then {:?}", second.usage);
        assert_eq!(json(second.into_result().unwrap().rows), json!([[2, 100000]]));
    }

    // These have the same size and the same schema cookie.
    let [one, other] = ["a, b", "b, a"]
        .map(|columns| Database::new(&format!("CREATE TABLE t({columns}); INSERT INTO t(a, b) VALUES ('a', 'b')")));
    let cordon = one.host();
    assert_eq!(rows(&cordon, "SELECT a FROM t").await, json!([["a"]]));
    std::fs::write(&one.path, std::fs::read(&other.path).unwrap()).unwrap();
    assert_eq!(rows(&cordon, "SELECT a FROM t").await, json!([["a"]]));
}
