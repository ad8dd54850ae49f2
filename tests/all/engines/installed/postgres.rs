//! PostgreSQL: by itself, through PgBouncer, as a store for several hosts, and on the corpus.

use std::time::Duration;

use serde_json::{Value as Json, json};
use sqlcordon::{Datasource, Limit, Overrides, RefusalKind, Request, SchemaFilter, Scope};

use super::server::Server;
use crate::engines::conformance::until_runaways_are;
use crate::engines::conformance::{self, has_none_of_the_reported_faults, tls_follows_the_url};
use crate::engines::connect;
use crate::engines::dialects::Sql;
use crate::engines::subject::*;
use crate::support::server::{Site, envelope, execute, two_tenants};
use crate::support::*;
use crate::{corpus, released};

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the servers"]
async fn conforms() {
    let server = Server::start(Kind::Postgres);
    has_none_of_the_reported_faults("postgres", |_| server.url(), |sql| _ = server.admin(sql));
    tls_follows_the_url(&server.tls_cases("sslmode=verify-full")).await;
    tls_follows_the_url(&[(server.secure_url("sslmode=verify-ca").replace("localhost", "127.0.0.1"), true)]).await;
    conformance::in_full(server).await;
}

#[tokio::test]
#[ignore = "needs the servers"]
async fn names_follow_the_search_path_and_lexing_is_pinned() {
    let server = Server::start(Kind::Postgres);
    server.admin(
        "CREATE SCHEMA sales; CREATE TABLE sales.parts(secret text); CREATE TABLE sales.orders(part int
         REFERENCES public.parts);
         ALTER ROLE admin SET search_path = sales, public; ALTER ROLE admin SET standard_conforming_strings = off",
    );
    let scope = Scope::new().table("public.parts").table("orders");
    let cordon = builder().datasource(Datasource::new("db", server.url()).scope(scope)).build().unwrap();
    assert_eq!(refusal(&cordon, "SELECT 1 FROM parts").await.kind, RefusalKind::TableOutOfScope);
    assert_eq!(rows(&cordon, r"SELECT label, '\' FROM public.parts WHERE id = 1").await, json!([["bolt", "\\"]]));
    let tables = json(cordon.describe(Request::schema(SchemaFilter::new())).await.into_result().unwrap().tables);
    assert_eq!([&tables[0]["schema"], &tables[1]["foreign_keys"][0]["table"]], ["public", "public.parts"]);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the servers"]
async fn no_session_state_passes_between_calls_even_through_a_pooler() {
    let server = Server::start(Kind::Postgres);
    server.admin(
        "CREATE TYPE mood AS ENUM ('calm'); CREATE FUNCTION litter() RETURNS mood LANGUAGE sql
         AS $$ SELECT pg_advisory_lock(1), set_config('search_path', 'nowhere', false); SELECT 'calm'::public.mood $$",
    );
    let ((_bouncer, bounced), (_pgpool, pooled)) = (server.behind_pgbouncer(), server.behind_pgpool());
    for url in [server.url(), bounced, pooled] {
        let cordon = connect(&url, Overrides::new().timeout(Duration::from_secs(3)));
        for _ in 0..3 {
            assert_eq!(rows(&cordon, "SELECT litter()").await, json!([["calm"]]));
            assert_eq!(rows(&cordon, "SELECT litter()::text").await, json!([["calm"]]));
            let state = "SELECT (SELECT count(*) FROM parts), count(*) FROM pg_locks WHERE locktype = 'advisory'";
            assert_eq!(rows(&cordon, state).await, json!([[4, 0]]));
        }
        assert_eq!(refusal(&cordon, Sql::of(Kind::Postgres).runaway).await.limit, Some(Limit::Timeout));
        until_runaways_are(&server, 0).await;
    }
}

#[test]
#[ignore = "needs the servers"]
fn two_hosts_share_one_trail_and_one_table_of_limits() {
    let store = Server::start(Kind::Postgres);
    store.admin("CREATE TABLE sqlcordon_limits(org text PRIMARY KEY, max_rows bigint, timeout text, note text)");
    store.admin("INSERT INTO sqlcordon_limits VALUES ('acme', 2, '-1', 'x')");
    let config = format!(
        "{}[audit]\nurl = {1:?}\nrequired = true\nretention = '1d'\n[org_limits]\nurl = {1:?}",
        two_tenants(),
        store.url()
    );
    let sites = [(); 2].map(|()| Site::new(&config));
    let hosts = sites.each_ref().map(Site::http);
    let row_counts = || {
        hosts.each_ref().map(|host| {
            envelope(&host.call("acme", execute("SELECT id FROM orders", "shop")))["data"]["row_count"].clone()
        })
    };

    assert_eq!(row_counts(), [2, 2]);
    store.admin("UPDATE sqlcordon_limits SET max_rows = 7");
    assert_eq!(row_counts(), [7, 7]);
    hosts[0].call("zenith", execute("SELECT '\0'", "shop"));
    eventually("all rows are complete", || {
        sites[1].audit(&["--outcome=started"]).is_empty() && sites[1].audit(&[]).len() == 5
    });
    let usage = &sites[0].audit(&["--usage", "--since=1h"])[0];
    assert_eq!([&usage["calls"], &usage["rows"]], [4, 18]);
    assert_eq!(sites[0].audit(&["--org=acme"])[3]["limits"]["max_rows"], 7);

    drop(store);
    assert_eq!(envelope(&hosts[0].call("acme", execute("SELECT 1", "shop")))["refusal"]["kind"], "audit_unavailable");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the servers and the corpus"]
async fn the_public_queries_give_the_servers_own_answers() {
    let server = Server::start(Kind::Postgres);
    let cases = corpus::json_lines("defog/postgres.jsonl");
    let mut hosts = std::collections::BTreeMap::new();
    for case in &cases {
        let (name, sql) = (case["db"].as_str().unwrap(), case["sql"].as_str().unwrap().trim_end_matches(';'));
        let cordon =
            hosts.entry(name).or_insert_with(|| connect(&server.load_public_database(name, name), Overrides::new()));
        let ours = query(cordon, sql).await.into_result().unwrap_or_else(|refusal| panic!("{sql}: {refusal}"));
        let theirs = Run::of(server.psql(name).args([
            "-F",
            "\u{1f}",
            "-R",
            "\u{1e}",
            "-c",
            "SET IntervalStyle = iso_8601",
            "-c",
            sql,
        ]))
        .stdout;
        let theirs: Vec<&str> =
            theirs.strip_suffix('\n').map(|rows| rows.split('\u{1e}').collect()).unwrap_or_default();
        assert_eq!(ours.row_count, theirs.len(), "{sql}");
        for (value, text) in ours.rows.iter().flatten().zip(theirs.iter().flat_map(|row| row.split('\u{1f}'))) {
            let is_same = match value {
                sqlcordon::Value::Null => text.is_empty(),
                sqlcordon::Value::Real(number) => text.parse() == Ok(*number),
                sqlcordon::Value::Integer(number) => text.parse() == Ok(*number),
                sqlcordon::Value::Bool(truth) => *truth == (text == "t"),
                other => [text.to_owned(), text.replacen(' ', "T", 1), text.replacen(' ', "T", 1) + ":00"]
                    .map(Json::from)
                    .contains(&json(other)),
            };
            assert!(is_same || case.get("clock").is_some(), "{sql}: {value:?} is not {text}");
        }
    }
    assert_eq!(cases.len(), 360);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the servers"]
async fn a_statement_with_parameters_is_read_in_batches_and_stopped_like_any_other() {
    let server = Server::start(Kind::Postgres);
    let (_bouncer, url) = server.behind_pgbouncer();
    let cordon = connect(&url, Overrides::new().max_rows(2500).timeout(Duration::from_secs(3)));
    let (sql, expected) = Sql::of(Kind::Postgres).values;
    let data =
        cordon.query(Request::new(format!("{sql} WHERE $1 < current_date")).param("2020-02-29")).await.into_result();
    assert_eq!(json(data.unwrap().rows)[0], expected);
    for (count, returned) in [(0, 0), (1001, 1001), (2500, 2500), (i64::MAX, 2500)] {
        let data =
            cordon.query(Request::new("SELECT generate_series(1, $1)").param(count)).await.into_result().unwrap();
        assert_eq!((data.row_count, data.truncated), (returned, count > 2500));
    }

    let runaway = Request::new("SELECT count(*) FROM parts, (SELECT generate_series(1, $1)) g").param(i64::MAX);
    let refusal = cordon.query(runaway.clone()).await.refusal.unwrap();
    assert!(refusal.remediation.starts_with("It reads `parts` with no WHERE"), "{refusal:?}");
    let until_fetches_are = |count: &str| {
        let sql = "SELECT count(*) FROM pg_stat_activity WHERE state = 'active' AND query LIKE 'FETCH%'";
        tokio::task::block_in_place(|| eventually("so many fetches run", || server.admin(sql) == count));
    };
    until_fetches_are("0");

    // Here the native timeout is an hour away, so only the cancel can end the work.
    let patient = connect(&url, Overrides::new().timeout(Duration::from_secs(3600)));
    let caller = patient.clone();
    let call = tokio::spawn(async move { caller.query(runaway).await });
    until_fetches_are("1");
    call.abort();
    until_fetches_are("0");
}

#[test]
#[ignore = "needs the servers"]
fn a_trail_of_each_format_opens() {
    let server = Server::start(Kind::Postgres);
    for format in released::AUDIT_FORMATS {
        server.admin(&std::fs::read_to_string(released::fixture(&format!("audit-{format}.postgres.sql"))).unwrap());
        released::the_trail_opens_whole_and_takes_more_rows(
            &Site::new(&format!("audit.url = {:?}", server.url())),
            format,
        );
        server.admin("DROP TABLE guardrail_audit");
    }
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the servers"]
async fn many_tenants_stay_within_the_connections_of_a_datasource_and_of_its_server() {
    let server = Server::start(Kind::Postgres);
    let capped = Datasource::new("capped", server.url()).max_connections(4.try_into().unwrap());
    let own = (0..120).map(|tenant| Datasource::new(tenant.to_string(), server.url()));
    let cordon = own.fold(builder().datasource(capped), sqlcordon::Builder::datasource).build().unwrap();
    // The subquery keeps each connection busy for a while.
    let sql = "SELECT count(*) FROM pg_stat_activity, (SELECT count(*) FROM generate_series(1, 100000)) busy WHERE usename = current_user AND backend_type = 'client backend'";
    // A connection that was closed takes a moment to leave the server's list.
    for (is_shared, most) in [(true, 4), (false, 60)] {
        let ask = |tenant: u32| {
            let datasource = if is_shared { "capped".to_owned() } else { tenant.to_string() };
            cordon.query(Request::new(sql).org(&tenant.to_string()).datasource(datasource))
        };
        for answer in futures_util::future::join_all((0..120).map(ask)).await {
            assert!(answer.into_result().unwrap().rows[0][0].as_i64().unwrap() <= most);
        }
    }
}
