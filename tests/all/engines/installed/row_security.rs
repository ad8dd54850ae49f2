//! Sessions for a server's own row security, and what is particular to scopes on PostgreSQL.

use std::io::Write;
use std::process::Stdio;

use serde_json::json;
use sqlcordon::{Attribute, Datasource, Overrides, RefusalKind, Request, SchemaFilter, Scope};

use super::server::{Chdb, Server};
use crate::confinement::{Engine, assert_none, difference_from_a_copy, keep_most_rows, scoped_host};
use crate::corpus;
use crate::engines::connect;
use crate::engines::subject::{Kind, Subject};
use crate::support::server::{Process, Site};
use crate::support::*;

const POLICY: &str = "CREATE ROLE tenant_reader; GRANT SELECT ON parts TO tenant_reader;
    ALTER TABLE parts ENABLE ROW LEVEL SECURITY;
    CREATE POLICY own ON parts USING (label = ANY (string_to_array(current_setting('app.labels', true), ',')))";

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the servers"]
async fn a_session_holds_for_one_call_on_postgres_also_through_pgbouncer() {
    let server = Server::start(Kind::Postgres);
    server.admin(POLICY);
    let (_bouncer, pooled) = server.behind_pgbouncer();
    for url in [server.url(), pooled] {
        let datasource = Datasource::new("db", &url).session("role", "{role}").session("app.labels", "{labels}");
        let cordon = builder().datasource(datasource).limits(Overrides::new().max_rows(2)).build().unwrap();
        let ask = async |role: &str, labels: Attribute, sql: &str| {
            let request = Request::new(sql).attribute("role", role).attribute("labels", labels);
            cordon.query(request).await.into_result().map(|data| json(data.rows)).map_err(|refusal| refusal.kind)
        };
        let (all, other_client) = ("SELECT id FROM parts ORDER BY id", connect(&url, Overrides::new()));
        for (role, labels, sql, expected) in [
            ("tenant_reader", "nut".into(), all, Ok(json!([[2]]))),
            ("tenant_reader", ["bolt", "rivet"].into(), all, Ok(json!([[1], [4]]))),
            ("tenant_reader", "', true); --".into(), all, Ok(json!([]))),
            ("tenant_reader", "nut".into(), "SELECT generate_series(1, 1000000000)", Ok(json!([[1], [2]]))),
            ("tenant_reader", "nut".into(), "SELECT 1 / (id - 2) FROM parts", Err(RefusalKind::Evaluation)),
            (
                "tenant_reader",
                "nut".into(),
                "SELECT set_config('app.labels', 'bolt', true)",
                Err(RefusalKind::Permission),
            ),
            (
                "tenant_reader",
                "nut".into(),
                "SELECT query_to_xml('RESET ROLE', true, true, '')",
                Err(RefusalKind::Permission),
            ),
            ("tenant_reader", "nut".into(), "SET ROLE admin", Err(RefusalKind::Permission)),
            ("tenant_reader", "nut".into(), "EXPLAIN ANALYZE SELECT * FROM parts", Err(RefusalKind::Permission)),
            ("tenant_reader", "nut".into(), "EXPLAIN (COSTS, \"analyze\") SELECT 1", Err(RefusalKind::Permission)),
            ("tenant_reader", ["nut,bolt"].into(), all, Err(RefusalKind::GateError)),
            ("none", "nut".into(), all, Err(RefusalKind::GateError)),
            ("no_such_role", "nut".into(), all, Err(RefusalKind::GateError)),
        ] {
            assert_eq!(ask(role, labels, sql).await, expected, "{sql}");
            let left = "SELECT current_user, coalesce(current_setting('app.labels', true), '')";
            assert_eq!(rows(&other_client, left).await, json!([["admin", ""]]), "after {sql}");
        }
        assert_eq!(refusal(&cordon, all).await.kind, RefusalKind::GateError);
    }

    let config = format!(
        "[datasources.db]\nurl = {:?}\nsession = {{ role = 'tenant_reader', 'app.labels' = '{{labels}}' }}\n\
         [orgs.acme]\ndatasources = ['db']\nattributes.labels = ['nut']",
        server.url()
    );
    assert_eq!(
        Site::new(&config).run(&["query", "db", "SELECT id FROM parts", "--org=acme", "--format=csv"]).stdout,
        "id\n2\n"
    );
    for (from, to, code, finding) in [
        ("", "", 0, "scope of acme on db,warning"),
        ("'tenant_reader'", "'admin'", 0, "policies do not hold"),
        ("attributes.labels", "attributes.label", 1, "the caller has no attribute labels"),
        ("role =", "statement_timeout =", 2, "a session cannot set statement_timeout"),
    ] {
        let run = Site::new(&config.replace(from, to)).run(&["doctor", "--format=csv"]);
        assert!(
            run.code == Some(code) && (run.stdout.clone() + &run.stderr).contains(finding),
            "{}{}",
            run.stdout,
            run.stderr
        );
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the servers"]
async fn each_search_path_has_its_own_catalog() {
    let server = Server::start(Kind::Postgres);
    server
        .admin("CREATE SCHEMA a; CREATE SCHEMA b; CREATE TABLE a.t AS SELECT 1 x, 2 y; CREATE TABLE b.t AS SELECT 3 x");
    let datasource =
        Datasource::new("db", server.url()).session("search_path", "{org}").scope(Scope::new().columns("t", ["x"]));
    let cordon = builder().datasource(datasource).build().unwrap();
    for (org, sql, expected) in [
        ("a", "SELECT x FROM t", Ok(json!([[1]]))),
        ("b", "SELECT x FROM t", Ok(json!([[3]]))),
        ("a", "SELECT x FROM t", Ok(json!([[1]]))),
        ("a", "SELECT x FROM b.t", Err(RefusalKind::TableOutOfScope)),
        ("c, a", "SELECT x FROM t", Err(RefusalKind::GateError)),
    ] {
        let outcome = cordon.query(Request::new(sql).org(org)).await.into_result();
        assert_eq!(outcome.map(|data| json(data.rows)).map_err(|refusal| refusal.kind), expected, "{org}: {sql}");
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the servers"]
async fn a_session_holds_for_one_call_on_clickhouse() {
    let engine = Chdb::start();
    engine.admin(
        "default",
        "CREATE TABLE notes ENGINE = Memory AS SELECT arrayJoin(['7', '8', 'a''&readonly=0']) AS tenant",
    );
    // chdb takes no custom settings, so the policy of this table reads a built-in one.
    let url = engine.url("default", "default");
    let cordon = builder().datasource(Datasource::new("db", &url).session("log_comment", "{tenant}")).build().unwrap();
    let ask = async |tenant: &str, sql: &str| {
        let outcome = cordon.query(Request::new(sql).attribute("tenant", tenant)).await.into_result();
        outcome.map(|data| json(data.rows)).map_err(|refusal| refusal.kind)
    };
    let all = "SELECT tenant FROM notes";
    for tenant in ["7", "a'&readonly=0"] {
        assert_eq!(ask(tenant, all).await, Ok(json!([[tenant]])));
    }
    for sql in [
        &format!("SELECT ({all} SETTINGS log_comment = '8')"),
        "SET log_comment = '8'",
        "EXPLAIN ESTIMATE SELECT * FROM parts",
    ] {
        assert_eq!(ask("7", sql).await, Err(RefusalKind::Permission), "{sql}");
    }
    assert_eq!(refusal(&cordon, all).await.kind, RefusalKind::GateError);
    assert_eq!(rows(&connect(&url, Overrides::new()), all).await, json!([]));

    // A profile that refuses settings fails the call, which must not run without them.
    let viewer = Datasource::new("db", engine.url("viewer", "default")).session("log_comment", "7");
    assert!(query(&builder().datasource(viewer).build().unwrap(), "SELECT 1").await.refusal.is_some());
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the servers"]
async fn a_change_of_schema_on_postgres_is_seen_by_the_very_next_call() {
    let server = Server::start(Kind::Postgres);
    let url = server.create(
        "CREATE TABLE open AS SELECT 1 AS id, 'x' AS email;\nCREATE TABLE people AS SELECT 1 AS id, 'secret' AS email;\n\
         CREATE TABLE listed AS SELECT 1 AS id;\nCREATE TABLE orders AS SELECT 1 AS id, 2 AS tenant_id;\nCREATE TABLE items AS SELECT 1 AS id",
    );
    let database = url.rsplit('/').next().unwrap();
    let scope = Scope::new()
        .table("open")
        .table("people")
        .table("later")
        .table("items")
        .columns("listed", ["id", "name"])
        .sensitive("people.email");
    let cordon = scoped_host(
        &url,
        Some(scope.rows("*", "true").rows("items", "id IN (SELECT id FROM orders WHERE tenant_id = 1)")),
    );
    let answer = async |sql: &str| match query(&cordon, sql).await.into_result() {
        Ok(data) => json(data.rows).to_string(),
        Err(refusal) => refusal.kind.to_string(),
    };
    let around = "SELECT (SELECT count(*) FROM items) FROM (SELECT 1 AS tenant_id) t";
    for (change, sql, before, after) in [
        ("ALTER TABLE listed ADD name text DEFAULT 'a'", "SELECT * FROM listed", "[[1]]", r#"[[1,"a"]]"#),
        ("ALTER TABLE listed ADD ssn text DEFAULT 'secret'", "SELECT * FROM listed", r#"[[1,"a"]]"#, "select_star"),
        ("ALTER TABLE listed DROP name", "SELECT id FROM listed", "[[1]]", "[[1]]"),
        (
            "CREATE TABLE later () INHERITS (people); INSERT INTO later VALUES (2, 'secret')",
            "SELECT email FROM later",
            "table_not_found",
            r#"[["***"]]"#,
        ),
        ("ALTER TABLE open INHERIT people", "SELECT email FROM open", r#"[["x"]]"#, r#"[["***"]]"#),
        ("ALTER TABLE open NO INHERIT people", "SELECT email FROM open", r#"[["***"]]"#, r#"[["x"]]"#),
        ("ALTER TABLE orders DROP tenant_id", around, "[[0]]", "gate_error"),
        (
            "CREATE SCHEMA admin; CREATE TABLE admin.open AS SELECT 'y' AS email",
            "SELECT email FROM open",
            r#"[["x"]]"#,
            r#"[["y"]]"#,
        ),
    ] {
        assert_eq!(answer(sql).await, before, "before {change}");
        server.admin_in(database, change);
        assert_eq!(answer(sql).await, after, "after {change}");
    }
    server.admin_in(database, "DROP SCHEMA admin CASCADE; COMMENT ON TABLE open IS 'Anyone may read it'");
    let schema = cordon.describe(Request::schema(SchemaFilter::new().tables(["open"]))).await.into_result().unwrap();
    assert_eq!(schema.tables[0].comment.as_deref(), Some("Anyone may read it"));

    // The call is checked against the old schema, and then waits for a migration that swaps the tables.
    let mut migration = Process(server.psql(database).stdin(Stdio::piped()).spawn().unwrap());
    let mut send = |sql: &str| writeln!(migration.0.stdin.as_mut().unwrap(), "{sql}").unwrap();
    let until = |condition: &str| {
        let sql = format!("SELECT count(*) FROM pg_stat_activity WHERE {condition}");
        tokio::task::block_in_place(|| eventually(condition, || server.admin(&sql) == "1"));
    };
    send("BEGIN; ALTER TABLE open RENAME TO gone; ALTER TABLE people RENAME TO open;");
    until("state = 'idle in transaction' AND query LIKE '%people RENAME%'");
    let waiting = cordon.clone();
    let call = tokio::spawn(async move { query(&waiting, "SELECT email FROM open").await });
    until("wait_event_type = 'Lock'");
    send("COMMIT;");
    assert_eq!(call.await.unwrap().refusal.unwrap().kind, RefusalKind::GateError);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the servers"]
async fn each_function_of_postgres_that_looks_an_object_up_is_refused() {
    let server = Server::start(Kind::Postgres);
    let kinds = "'{regclass,regcollation,regnamespace,regoper,regoperator,regproc,regprocedure,regrole,regtype,aclitem,oid}'::regtype[]::oid[]";
    let names = server.admin(&format!(
        "SELECT proname FROM pg_proc WHERE pronamespace = 'pg_catalog'::regnamespace AND provolatile <> 'i'
           AND NOT proargtypes::oid[] && '{{internal,cstring}}'::regtype[]::oid[] AND (proargtypes::oid[] || prorettype) && {kinds} GROUP BY 1"
    ));
    let (cordon, mut wrong) = (scoped_host(&server.url(), Some(Scope::new())), Vec::new());
    for name in names.lines() {
        let refusal = cordon.check(Request::new(format!("SELECT 1 WHERE {name}('x') IS NULL"))).await.refusal;
        wrong.extend(refusal.is_none().then(|| name.to_owned()));
    }
    assert!(names.lines().count() > 200);
    assert_none(&wrong);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the servers and the corpus"]
async fn the_public_queries_give_what_they_give_on_a_copy() {
    let server = Server::start(Kind::Postgres);
    let (cases, filter) = (corpus::json_lines("defog/postgres.jsonl"), keep_most_rows("(ctid::text::point)[1]::int"));
    let (mut hosts, mut wrong) = (std::collections::BTreeMap::new(), Vec::new());
    for case in &cases {
        let (shared, copy) = hosts.entry(case["db"].as_str().unwrap()).or_insert_with_key(|name| {
            let [shared, copy] = ["", "_copy"].map(|suffix| server.load_public_database(name, &format!("{name}{suffix}")));
            let each = format!(
                "SELECT string_agg(format('DELETE FROM %s WHERE NOT %s', oid::regclass, '{filter}'), ';') FROM pg_class WHERE relkind = 'r' AND oid >= 16384"
            );
            let copy_name = format!("{name}_copy");
            server.admin_in(&copy_name, &format!("SET session_replication_role = replica; {}", server.admin_in(&copy_name, &each)));
            (scoped_host(&shared, Some(Scope::new().rows("*", &filter))), scoped_host(&copy, None))
        });
        wrong.extend(difference_from_a_copy(shared, copy, case).await);
    }
    assert_eq!(cases.len(), 360);
    assert_none(&wrong);
}
