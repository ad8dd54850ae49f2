//! Every call leaves one row.

use std::fs;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;
use std::sync::{Arc, Mutex};

use serde_json::{Value as Json, json};
use sqlcordon::{Audit, AuditRecord, AuditSink, BoxError, Cordon, Datasource};

use crate::support::server::*;
use crate::support::writer::Writer;
use crate::support::*;

const DEFAULT_STORE: &str = "sqlcordon/audit.sqlite";

fn site(audit: &str) -> Site {
    Site::new(&format!("{}[audit]\n{audit}", two_tenants()))
}

#[test]
fn a_row_says_what_was_asked_and_how_it_ended_but_holds_no_result() {
    let site = site("");
    let sql = "SELECT email FROM customers";
    let answered = site.run(&["query", "shop", sql, "--org=acme", "--format=json"]).json();
    site.run(&["query", "shop", "SELECT json_extract('{}', 'a' || 'b')", "--org=acme"]);
    site.stdio(&["--org=zenith"], CURRENT).ask("tools/call", execute("SELECT 1", "incident"));
    let server = site.http();
    server.call("zenith", execute(ENDLESS, "shop"));
    server.call("acme", json!({"name": "list_datasources"}));
    eventually("the server's rows are written", || {
        site.audit(&["--since=1h"]).iter().any(|row| row["tool"] == "list_datasources")
    });

    let row = &site.audit(&["--id", answered["audit_id"].as_str().unwrap()])[0];
    for (field, expected) in [
        ("org", json!("acme")),
        ("surface", json!("cli")),
        ("datasource", json!("shop")),
        ("sql", json!(sql)),
        ("outcome", json!("ok")),
        ("row_count", json!(5)),
        ("applied", answered["applied"].clone()),
        ("fuel", answered["usage"]["fuel"].clone()),
        ("elapsed_ms", answered["usage"]["elapsed_ms"].clone()),
    ] {
        assert_eq!(row[field], expected, "{field}");
    }
    assert_eq!(row["limits"]["timeout"], "600s");
    assert!(!Json::from(site.audit(&[])).to_string().contains("alder.example"));
    assert_eq!(site.audit(&["--outcome=evaluation"])[0]["engine_error"], "bad JSON path: 'ab'");
    assert_eq!(site.audit(&["--outcome=timeout", "--org=zenith"])[0]["surface"], "mcp_http");
    assert_eq!(site.audit(&["--outcome=refused", "--org=acme"]).len(), 1);
    assert!(site.audit(&["--until=2020-01-01"]).is_empty());

    let usage = &site.audit(&["--usage"])[0];
    assert_eq!(
        [&usage["org"], &usage["calls"], &usage["refused"], &usage["rows"]],
        [&json!("acme"), &json!(3), &json!(1), &json!(5)]
    );
    let mode = |name| fs::metadata(site.path(name)).unwrap().permissions().mode() & 0o777;
    assert_eq!([mode("sqlcordon"), mode(DEFAULT_STORE), mode("sqlcordon/audit.sqlite-wal")], [0o700, 0o600, 0o600]);
}

#[test]
fn several_processes_share_a_new_store() {
    let site = site("");
    let start =
        |_| site.command(&["query", "shop", "SELECT 1"]).stdout(Stdio::null()).stderr(Stdio::piped()).spawn().unwrap();
    for process in (0..12).map(start).collect::<Vec<_>>() {
        assert_eq!(Run::from(process.wait_with_output().unwrap()).stderr, "");
    }
    assert_eq!(site.audit(&[]).len(), 12);
}

#[test]
fn rows_past_the_retention_are_deleted() {
    let site = site("retention = '30d'");
    site.run(&["query", "shop", "SELECT 1"]);
    site.run(&["query", "shop", "SELECT 2"]);
    let mut writer = Writer::start(&site.path(DEFAULT_STORE));
    writer.execute(
        "UPDATE guardrail_audit SET time = strftime('%FT%R:%fZ', 'now', iif(sql = 'SELECT 1', '-31 days', '-29 days'))",
    );
    site.run(&["query", "shop", "SELECT 3"]);
    assert_eq!(site.audit(&[]).iter().map(|row| &row["sql"]).collect::<Vec<_>>(), ["SELECT 2", "SELECT 3"]);
}

#[test]
fn when_the_store_fails_rows_go_to_a_file_with_one_warning_and_queries_go_on() {
    let site = site("url = 'trail.db'");
    fs::write(site.path("trail.db"), "not a database, and long enough for SQLite to notice").unwrap();
    let mut server = site.stdio(&[], CURRENT);
    for count in 1..=3 {
        assert_eq!(envelope(&server.ask("tools/call", execute("SELECT 1", "shop")))["status"], "ok");
        let lines = || fs::read_to_string(site.path("trail.db.jsonl")).unwrap_or_default();
        eventually("the row is in the file", || {
            lines().lines().filter(|line| line.contains(r#""outcome":"ok""#)).count() == count
        });
    }
    fs::remove_file(site.path("trail.db")).unwrap();
    server.ask("tools/call", execute("SELECT 1", "shop"));
    site.logged("the audit store takes rows again", 1);
    site.logged("moved rows from the fallback file", 1);
    assert_eq!(site.log().iter().filter(|event| event["level"] != "INFO").count(), 1);
    assert_eq!(site.audit(&[]).len(), 4);
}

#[test]
fn a_store_that_is_moved_or_replaced_loses_no_row() {
    let site = site("url = 'trail.db'\nrequired = true");
    let mut server = site.stdio(&[], CURRENT);
    let mut call = |sql: &str| {
        server.ask("tools/call", execute(sql, "shop"));
        eventually("the row is complete", || site.audit(&["--outcome=ok"]).iter().any(|row| row["sql"] == sql));
    };
    call("SELECT 1");
    fs::rename(site.path("trail.db"), site.path("old.db")).unwrap();
    call("SELECT 2");
    let old =
        site.run(&["query", site.path("old.db").to_str().unwrap(), "SELECT sql FROM guardrail_audit", "--format=csv"]);
    assert_eq!(old.stdout, "sql\nSELECT 1\n");

    ["trail.db", "trail.db-wal", "trail.db-shm"].into_iter().for_each(|name| fs::remove_file(site.path(name)).unwrap());
    site.run(&["query", "shop", "SELECT 3"]);
    call("SELECT 4");
}

#[test]
fn another_database_or_a_newer_format_is_left_alone() {
    for (setup, cause) in [
        ("CREATE TABLE precious(x)", "some other database"),
        ("PRAGMA application_id = 0x53514344; PRAGMA user_version = 99", "a newer sqlcordon"),
    ] {
        let other = Database::new(setup);
        let before = fs::read(&other.path).unwrap();
        let run = site(&format!("url = {:?}", other.arg())).run(&["query", "shop", "SELECT 1"]);
        assert!(run.code == Some(0) && run.stderr.contains(cause), "{}", run.stderr);
        assert_eq!(fs::read(&other.path).unwrap(), before);
    }
}

#[test]
fn a_required_row_survives_kill_9_and_a_dead_store_refuses() {
    let site = site("url = 'trail.db'\nrequired = true");
    let mut server = site.stdio(&[], CURRENT);
    server.ask("tools/call", execute("SELECT 1", "shop"));
    let mut runaway = execute(MARGINS, "incident");
    runaway["_meta"]["progressToken"] = json!(1);
    server.send(1, "tools/call", runaway);
    server.receive();
    #[cfg(target_os = "linux")]
    eventually("the query runs", || open_files(server.process.0.id()).contains(&INCIDENT.into()));
    drop(server);
    assert_eq!(site.audit(&[]).iter().map(|row| &row["outcome"]).collect::<Vec<_>>(), ["ok", "started"]);

    let dead = self::site("url = '.'\nfallback = 'rows.jsonl'\nrequired = true");
    let refused = dead.run(&["query", "shop", "SELECT 1", "--format=json"]).json();
    assert_eq!((&refused["refusal"]["kind"], &refused["usage"]["fuel"]), (&json!("audit_unavailable"), &Json::Null));
}

#[test]
fn querying_the_trail_as_a_datasource_leaves_the_stores_locks_in_place() {
    let site = site("url = 'trail.db'\nrequired = true\n[datasources.trail]\nurl = 'trail.db'");
    let mut server = site.stdio(&[], CURRENT);
    for count in 1..=3 {
        let answer = server.ask("tools/call", execute("SELECT count(*) FROM guardrail_audit", "trail"));
        assert_eq!(envelope(&answer)["data"]["rows"], json!([[count]]));
        // The last connection to close deletes the log, and without those locks this one would seem to be the last.
        assert_eq!(site.audit(&[]).len(), count);
        assert!(site.path("trail.db-wal").exists());
    }
}

#[test]
fn a_library_call_reaches_a_sink_even_when_its_future_and_runtime_are_dropped() {
    struct Sink(Arc<Mutex<Vec<AuditRecord>>>);

    impl AuditSink for Sink {
        fn write(&self, records: &[AuditRecord]) -> Result<(), BoxError> {
            self.0.lock().unwrap().extend_from_slice(records);
            Ok(())
        }
    }

    let records = Arc::default();
    let builder = Cordon::builder().datasource(Datasource::sqlite("shop", SHOP));
    let cordon = builder.audit(Audit::sink(Sink(Arc::clone(&records)))).build().unwrap();
    tokio::runtime::Builder::new_current_thread().enable_time().build().unwrap().block_on(async move {
        rows(&cordon, "SELECT 1").await;
        _ = tokio::time::timeout(std::time::Duration::from_millis(50), query(&cordon, ENDLESS)).await;
    });
    let outcomes: Vec<_> =
        records.lock().unwrap().iter().map(|record| format!("{} {}", record.surface, record.outcome)).collect();
    assert_eq!(outcomes, ["library ok", "library cancelled"]);
}
