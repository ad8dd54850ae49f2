//! What is particular to the WebAssembly guest.

use std::fs::{self, File};
use std::process::Stdio;
use std::time::Duration;

use serde_json::json;
use sqlcordon::{Cordon, Datasource, Limit, Org, Overrides, RefusalKind, Request};

use super::{RUNAWAY, parts, shell, url_of};
use crate::engines::connect;
use crate::support::server::{CURRENT, Process, Site, StdioServer, envelope, execute};
use crate::support::*;

/// An instance is kept only for files that are older than a tick of the file system's clock.
fn settle() {
    std::thread::sleep(Duration::from_millis(50));
}

#[test]
#[ignore = "needs the servers"]
fn with_no_library_a_datasource_uses_the_guest_and_says_so() {
    let (database, _) = parts("wasm");
    let url = format!("duckdb:{}", database.write("sales.csv", "amount\n1\n2"));
    let site = Site::new(&format!("datasources.sales.url = {url:?}"));
    let library = installed("SQLCORDON_DUCKDB_LIB");
    let folder = library.rsplit_once('/').unwrap().0;
    for (variable, value, isolation) in
        [("NONE", "", "wasm"), ("SQLCORDON_DUCKDB_LIB", &library, "process"), ("LD_LIBRARY_PATH", folder, "process")]
    {
        let run = |arguments| Run::of(site.command(arguments).env_remove("SQLCORDON_DUCKDB_LIB").env(variable, value));
        assert_eq!(run(&["query", "sales", "SELECT sum(amount) AS n FROM sales", "--format=csv"]).stdout, "n\n3\n");
        assert!(run(&["doctor"]).stdout.contains(&format!("it answers (isolation: {isolation})")), "{variable}");
    }
    let listed = Site::new(&format!("datasources.sales.url = '{url}?isolation=wasm'"))
        .stdio(&[], CURRENT)
        .ask("tools/call", json!({"name": "list_datasources"}));
    assert_eq!(envelope(&listed)["data"]["datasources"][0]["isolation"], "wasm");
}

#[tokio::test]
#[ignore = "needs the servers"]
async fn each_runaway_is_stopped_by_the_deadline_or_by_fuel() {
    let (_database, url) = parts("wasm");
    let hasty = connect(&url, Overrides::new().timeout(Duration::from_millis(200)));
    let frugal = connect(&url, Overrides::new().max_fuel(20_000_000));
    for sql in include_str!("../../../../../fixtures/duckdb-runaways.sql").lines() {
        for (cordon, limit) in [(&hasty, Limit::Timeout), (&frugal, Limit::Fuel)] {
            let refusal = refusal(cordon, sql).await;
            assert!([Some(limit), Some(Limit::Memory)].contains(&refusal.limit), "{sql}: {refusal}");
        }
    }
    let usage = query(&frugal, "FROM parts").await.usage;
    assert!(usage.fuel.is_some_and(|fuel| fuel < 20_000_000) && usage.memory_bytes.is_some(), "{usage:?}");
}

/// Macros hide these from the gates, and the guest's DuckDB allows external access.
#[tokio::test]
#[ignore = "needs the servers"]
async fn it_reads_no_file_but_its_own() {
    let (database, url) = parts("wasm");
    let beside = database.write("beside.txt", "hidden");
    shell(&database, "CREATE MACRO peek(p) AS TABLE FROM read_blob(p); CREATE MACRO find(p) AS TABLE FROM glob(p)");
    let cordon = connect(&url, Overrides::new());
    let own = database.folder.path().join("parts.duckdb").canonicalize().unwrap().display().to_string();
    assert_eq!(rows(&cordon, &format!("SELECT count(*) FROM peek('{own}')")).await, json!([[1]]));
    for path in [&beside, &beside.replace("beside", "*"), &format!("{own}/../beside.txt"), "beside.txt", "*"] {
        for function in ["peek", "find"] {
            assert_eq!(refusal(&cordon, &format!("FROM {function}('{path}')")).await.kind, RefusalKind::Permission);
        }
    }
}

#[tokio::test]
#[ignore = "needs the servers"]
async fn a_fatal_error_a_trap_or_a_damaged_file_costs_one_call() {
    let (database, url) = parts("wasm");
    shell(&database, "CREATE MACRO fatal() AS sleep_ms(1); COPY (FROM range(5000), parts) TO 'whole.parquet'");
    settle();
    let cordon = connect(&url, Overrides::new());
    let deep = "SELECT json_contains(repeat('[', 200000) || repeat(']', 200000), '1')";
    for (sql, limit) in [("SELECT fatal()", None), (deep, Some(Limit::Stack))] {
        assert_eq!(refusal(&cordon, sql).await.limit, limit);
        assert_eq!(rows(&cordon, "SELECT count(*) FROM parts").await, json!([[2]]));
    }

    let mut random = fastrand::Rng::with_seed(1);
    for (name, table) in [("parts.duckdb", "parts"), ("whole.parquet", "whole")] {
        let (path, sql) = (database.folder.path().join(name), format!("SELECT max(label) FROM {table}"));
        let cordon = connect(&url_of(&database, name, "wasm"), Overrides::new().timeout(Duration::from_secs(5)));
        let (intact, mut refused) = (fs::read(&path).unwrap(), 0);
        for _ in 0..20 {
            let mut damaged = intact.clone();
            (0..intact.len() / 500).for_each(|_| damaged[random.usize(..intact.len())] = random.u8(..));
            fs::write(&path, damaged).unwrap();
            refused += usize::from(query(&cordon, &sql).await.refusal.is_some());
        }
        fs::write(&path, intact).unwrap();
        assert!(refused > 0 && rows(&cordon, &sql).await == json!([["nut"]]));
    }
}

#[tokio::test]
#[ignore = "needs the servers"]
async fn an_instance_is_kept_for_one_organisation_and_only_if_it_is_clean() {
    let (database, url) = parts("wasm");
    shell(
        &database,
        "CREATE MACRO instance() AS TABLE SELECT current_connection_id(); CREATE MACRO tap() AS TABLE FROM enable_logging()",
    );
    settle();
    let orgs = ["a", "b"].map(|name| Org::new(name).datasource("db"));
    let cordon = orgs.into_iter().fold(builder().datasource(Datasource::new("db", url)), |b, org| b.org(org));
    let cordon = cordon.build().unwrap();
    // An instance counts its connections, and each query has its own.
    let count = async |cordon: &Cordon, org: &str| {
        cordon.query(Request::new("FROM instance()").org(org)).await.into_result().unwrap().rows[0][0].as_i64().unwrap()
    };
    let first = count(&cordon, "a").await;
    assert!(count(&cordon, "a").await > first);
    assert_eq!(count(&cordon, "b").await, first);
    cordon.query(Request::new("FROM tap()").org("a")).await.into_result().unwrap();
    assert_eq!(count(&cordon, "a").await, first);
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the servers"]
async fn a_running_query_keeps_writers_out_and_an_idle_host_does_not() {
    let (database, url) = parts("wasm");
    let cordon = connect(&url, Overrides::new().timeout(Duration::from_secs(600)));
    assert_eq!(rows(&cordon, "SELECT count(*) FROM parts").await, json!([[2]]));
    let path = database.folder.path().join("parts.duckdb").canonicalize().unwrap();
    let is_open = || open_files(std::process::id()).iter().filter(|file| **file == path).count();
    assert_eq!(is_open(), 0);
    let running = tokio::spawn(async move { query(&cordon, RUNAWAY).await });
    eventually("the guest reads the file", || is_open() == 2);
    assert!(Run::of(super::shell_command(&database).arg("DELETE FROM parts")).stderr.contains("Could not set lock"));
    running.abort();
    eventually("the query has ended", || is_open() == 0);
    shell(&database, "DELETE FROM parts");
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the servers"]
async fn a_file_that_is_rewritten_in_place_is_never_read_torn() {
    let database = Database::new("");
    let version = |digit: u8| format!("n\n{}", format!("{digit}\n").repeat(300_000));
    let path = database.write("live.csv", &version(1));
    let cordon = connect(&url_of(&database, "live.csv", "wasm"), Overrides::new());
    assert_eq!(rows(&cordon, "SELECT count(DISTINCT n) FROM live").await, json!([[1]]));
    let writer = std::thread::spawn(move || {
        for digit in (2..10).cycle().take(30) {
            fs::write(&path, version(digit)).unwrap();
            std::thread::sleep(Duration::from_millis(70));
        }
    });
    while !writer.is_finished() {
        match query(&cordon, "SELECT count(DISTINCT COLUMNS(*)) <= 1 FROM live").await.into_result() {
            Ok(data) => assert_eq!(json(data.rows), json!([[true]])),
            Err(refusal) => assert_eq!(refusal.kind, RefusalKind::DatabaseFile, "{refusal}"),
        }
    }
}

#[tokio::test]
#[ignore = "needs the servers"]
async fn while_it_compiles_a_server_serves_sqlite_and_tells_its_callers_to_retry() {
    let (_database, url) = parts("wasm");
    rows(&connect(&url, Overrides::new()), "SELECT 1").await;
    let site = Site::new(&format!("datasources.shop.url = {SHOP:?}\ndatasources.db.url = {url:?}"));
    let usual = site.run(&["precompile"]).stderr;
    let usual = usual.trim_end().trim_end_matches('.').rsplit_once(" in ").unwrap().1;
    fs::create_dir(site.path("cache")).unwrap();
    let copy = |slot: &str| {
        let names = fs::read_dir(usual).unwrap().map(|entry| entry.unwrap().file_name().into_string().unwrap());
        for name in names.filter(|name| name.starts_with(slot)) {
            fs::copy(format!("{usual}/{name}"), site.path("cache").join(name)).unwrap();
        }
    };
    copy("sqlite-");
    // To the server, this is another process that is compiling.
    let lock = File::create(site.path("cache/duckdb.lock")).unwrap();
    lock.lock().unwrap();
    let mut serve = site.command(&["serve"]);
    serve.env("SQLCORDON_CACHE_DIR", site.path("cache")).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut server = StdioServer::over(Process(serve.stderr(Stdio::null()).spawn().unwrap()), CURRENT);
    let mut ask = |datasource| envelope(&server.ask("tools/call", execute("SELECT 1", datasource))).clone();
    assert_eq!(ask("shop")["status"], "ok");
    assert_eq!(ask("db")["refusal"]["remediation"], "Retry in a minute.");
    copy("duckdb-");
    drop(lock);
    eventually("it has found the other's machine code", || ask("db")["status"] == "ok");
}
