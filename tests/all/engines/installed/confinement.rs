//! The suites for confinement and for what agents are told, on each real engine.

use std::process::Command;

use sqlcordon::{Dialect, RefusalKind, Scope};
use tempfile::TempDir;

use super::server::{Chdb, Server, tool};
use crate::agents::helps_an_agent;
use crate::confinement::*;
use crate::engines::subject::{Kind, Subject};
use crate::support::*;

impl Engine for Server {
    fn dialect(&self) -> Dialect {
        match self.kind {
            Kind::Postgres => Dialect::Postgres,
            Kind::Trino => Dialect::Trino,
            _ => Dialect::Mysql,
        }
    }

    fn create_named(&self, name: &str, statements: &[&str]) -> String {
        self.admin(&if self.kind == Kind::Trino {
            format!("CREATE SCHEMA memory.{name}")
        } else {
            format!("CREATE DATABASE {name}")
        });
        statements.iter().for_each(|sql| _ = self.admin_in(name, sql));
        format!("{}/{name}", self.url().rsplit_once('/').unwrap().0)
    }
}

impl Engine for Chdb {
    fn dialect(&self) -> Dialect {
        Dialect::Clickhouse
    }

    fn create_named(&self, name: &str, statements: &[&str]) -> String {
        self.admin("default", &format!("CREATE DATABASE {name}"));
        statements.iter().for_each(|sql| _ = self.admin(name, sql));
        self.url("default", name)
    }
}

/// With its isolation.
struct Duckdb(TempDir, &'static str);

impl Engine for Duckdb {
    fn dialect(&self) -> Dialect {
        Dialect::Duckdb
    }

    fn create_named(&self, name: &str, statements: &[&str]) -> String {
        let path = self.0.path().join(format!("{name}.duckdb"));
        let run = Run::of(Command::new(tool("duckdb/bin/duckdb")).arg(&path).arg(statements.join(";\n")));
        assert_eq!(run.code, Some(0), "{}", run.stderr);
        format!("duckdb:{}?isolation={}", path.display(), self.1)
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the servers"]
async fn on_postgres() {
    let server = Server::start(Kind::Postgres);
    helps_an_agent(&server).await;
    no_case_gets_past_a_scope(&server).await;
    the_cases_give_what_a_copy_gives(&server).await;
    no_computed_column_fails_on_a_hidden_row(&server, "unit int GENERATED ALWAYS AS (5 / qty - 1) VIRTUAL").await;
    holds(&server, 600).await;

    let url = server.create(
        r#"CREATE TABLE orders AS SELECT n AS id, n AS tenant_id FROM generate_series(1, 2) n;
           CREATE TABLE lines (order_id int, a text COLLATE "C", b text COLLATE "POSIX");
           INSERT INTO lines VALUES (1, NULL, NULL), (2, 'a', 'b');
           CREATE TABLE links AS SELECT 'lines'::regclass AS target"#,
    );
    let filter = "order_id IN (SELECT id FROM orders WHERE tenant_id = 1)";
    let host = scoped_host(&url, Some(Scope::new().rows("lines", filter).rows("links", "true")));
    assert_eq!(rows(&host, "SELECT a FROM lines WHERE a = b").await, serde_json::json!([]));
    let looked_up = rows(&host, "SELECT target FROM links UNION ALL SELECT 'no_such_table'").await;
    assert_eq!(looked_up, serde_json::json!([["lines"], ["no_such_table"]]));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the servers"]
async fn on_mysql() {
    let server = Server::start(Kind::Mysql);
    helps_an_agent(&server).await;
    no_case_gets_past_a_scope(&server).await;
    holds(&server, 300).await;

    let url = server.create("CREATE TABLE t (tenant_id int, body text, FULLTEXT (body))");
    let host = scoped_host(&url, Some(Scope::new().rows("t", "tenant_id = 1")));
    let search = query(&host, "SELECT MATCH (body) AGAINST ('theirs' WITH QUERY EXPANSION) FROM t").await;
    assert_eq!(search.refusal.unwrap().kind, RefusalKind::UnscopableSql);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the servers"]
async fn on_mariadb() {
    let server = Server::start(Kind::Mariadb);
    helps_an_agent(&server).await;
    no_case_gets_past_a_scope(&server).await;
    holds(&server, 300).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the servers"]
async fn on_duckdbs_guest() {
    on_duckdb("wasm").await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the servers"]
async fn on_duckdbs_worker() {
    on_duckdb("process").await;
}

async fn on_duckdb(isolation: &'static str) {
    let engine = Duckdb(TempDir::new().unwrap(), isolation);
    helps_an_agent(&engine).await;
    no_case_gets_past_a_scope(&engine).await;
    holds(&engine, 150).await;

    // DuckDB applies a function to a whole dictionary if it takes that function to be unable to fail.
    let url = engine.create(
        "CREATE TABLE t AS SELECT range % 2 AS tenant_id, ['theirs', '5'][range % 2 + 1] AS n FROM range(100000)",
    );
    let sql = "SELECT max(hamming(n, '1')) FROM t";
    let by_hand = query(&scoped_host(&url, None), &format!("{sql} WHERE tenant_id = 1")).await;
    // The worker's 1.5 does so with this one, and the guest's 2.0 does not.
    assert_eq!(
        by_hand.refusal.map(|refusal| refusal.kind),
        (isolation == "process").then_some(RefusalKind::Evaluation)
    );
    let filtered = scoped_host(&url, Some(Scope::new().rows("t", "tenant_id = 1")));
    assert_eq!(rows(&filtered, sql).await, serde_json::json!([[1]]));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the servers"]
async fn on_clickhouse() {
    let engine = Chdb::start();
    helps_an_agent(&engine).await;
    no_case_gets_past_a_scope(&engine).await;
    holds(&engine, 150).await;

    // A name in WITH holds in every subquery, and so would in a filter.
    let url = engine.create("CREATE TABLE t ENGINE = Memory AS SELECT number AS id, number AS tenant FROM numbers(3)");
    let host = scoped_host(&url, Some(Scope::new().columns("t", ["id"]).rows("t", "tenant = 1")));
    for with in ["1 AS tenant", "abs(1 AS tenant) AS one", "1 AS `tenant`", "1 AS equals"] {
        assert_eq!(rows(&host, &format!("WITH {with} SELECT id FROM t")).await, serde_json::json!([[1]]), "{with}");
    }
    for with in ["1 tenant", "(a, b) -> 1 AS equals"] {
        assert_eq!(refusal(&host, &format!("WITH {with} SELECT id FROM t")).await.kind, RefusalKind::UnscopableSql);
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the servers"]
async fn on_trino() {
    let server = Server::start(Kind::Trino);
    helps_an_agent(&server).await;
    no_case_gets_past_a_scope(&server).await;
    holds(&server, 60).await;
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the servers and the corpus"]
async fn the_public_queries_that_models_wrote_for_clickhouse_run_under_a_row_filter() {
    let columns = [
        (
            "Enum8('WatchEvent' = 15, 'ForkEvent' = 4, 'IssuesEvent' = 7, 'IssueCommentEvent' = 6, 'PullRequestEvent' = 10)",
            "event_type",
        ),
        (
            "LowCardinality(String)",
            "actor_login repo_name action ref ref_type creator_user_login state assignee author_association",
        ),
        ("String", "body path title commit_id member_login"),
        ("Array(String)", "labels assignees requested_reviewers requested_teams"),
        ("DateTime", "file_time created_at updated_at closed_at merged_at"),
        (
            "UInt32",
            "tenant comment_id number comments review_comments commits additions deletions changed_files push_size merged",
        ),
    ];
    let columns = columns.iter().flat_map(|(kind, names)| names.split(' ').map(move |name| format!("{name} {kind}")));
    let engine = Chdb::start();
    let url = engine.create(&format!(
        "CREATE TABLE github_events ({}) ENGINE = MergeTree ORDER BY repo_name",
        columns.collect::<Vec<_>>().join(", ")
    ));
    let [open, filtered] = [None, Some(Scope::new().rows("*", "tenant = 1"))].map(|scope| scoped_host(&url, scope));
    let (mut total, mut refused) = (0, Vec::new());
    for case in crate::corpus::json_lines("dialects/clickhouse.jsonl") {
        let sql = case["sql"].as_str().unwrap();
        let refusal = if sql.contains("github_events") { query(&filtered, sql).await.refusal } else { continue };
        // One that the engine refuses without a scope too does not count.
        if refusal.is_none() || query(&open, sql).await.refusal.is_none() {
            total += 1;
            refused.extend(refusal.map(|refusal| format!("  {sql}: {refusal}\n")));
        }
    }
    crate::corpus::assert_few_refusals("clickhouse under a row filter", total, &refused);
}
