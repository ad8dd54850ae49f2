//! What is particular to the worker process.

use std::fs;

use serde_json::json;

use super::{RUNAWAY, parts, shell};
use crate::support::server::{CURRENT, Process, Site, envelope, execute};
use crate::support::*;

#[cfg(target_os = "linux")]
fn workers_of(host: &Process) -> Vec<String> {
    let threads = fs::read_dir(format!("/proc/{}/task", host.0.id())).unwrap();
    let children: String =
        threads.map(|thread| fs::read_to_string(thread.unwrap().path().join("children")).unwrap_or_default()).collect();
    children.split_whitespace().map(str::to_owned).collect()
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs the servers"]
fn a_worker_that_ignores_the_interrupt_ends_with_its_call_or_its_host_and_holds_no_lock() {
    let (database, url) = parts("process");
    let site = Site::new(&format!(
        "datasources.hasty = {{ url = {url:?}, limits.timeout = 2 }}\ndatasources.db = {{ url = {url:?}, \
         limits.timeout = 600 }}"
    ));
    let mut server = site.stdio(&[], CURRENT);
    assert_eq!(
        envelope(&server.ask("tools/call", execute(RUNAWAY, "hasty")))["refusal"]["reason"],
        "query exceeded 2s"
    );
    eventually("the worker is gone", || workers_of(&server.process).is_empty());
    shell(&database, "INSERT INTO parts VALUES (5, 'pin')");
    assert_eq!(
        envelope(&server.ask("tools/call", execute("SELECT count(*) FROM parts", "db")))["data"]["rows"],
        json!([[3]])
    );

    server.send(1, "tools/call", execute(RUNAWAY, "db"));
    eventually("the worker has the file open", || {
        workers_of(&server.process)
            .iter()
            .any(|worker| open_files(worker.parse().unwrap()).iter().any(|file| file.ends_with("parts.duckdb")))
    });
    let status = format!("/proc/{}/status", workers_of(&server.process)[0]);
    drop(server);
    eventually("the orphan ends", || fs::read_to_string(&status).map_or(true, |status| status.contains("zombie")));
}

#[test]
fn without_the_library_the_refusal_says_how_to_get_it() {
    let mut command = command(&["query", &format!("duckdb:{SHOP}"), "SELECT 1", "--format=json"]);
    let refusal = Run::of(command.env("SQLCORDON_DUCKDB_LIB", "/absent/libduckdb.so")).json()["refusal"].clone();
    assert!(
        refusal["kind"] == "driver_missing" && refusal["remediation"].to_string().contains("SQLCORDON_DUCKDB_LIB"),
        "{refusal}"
    );
}

#[cfg(target_os = "linux")]
#[test]
#[ignore = "needs the servers"]
fn a_worker_that_crashes_is_not_said_to_be_out_of_memory() {
    let (_database, url) = parts("process");
    let site = Site::new(&format!("datasources.db.url = {url:?}"));
    let mut server = site.stdio(&[], CURRENT);
    server.send(1, "tools/call", execute(RUNAWAY, "db"));
    eventually("the worker starts", || !workers_of(&server.process).is_empty());
    signal(workers_of(&server.process)[0].parse().unwrap(), "SEGV");
    assert_eq!(envelope(&server.receive())["refusal"]["reason"], "DuckDB's worker crashed or was killed");
}
