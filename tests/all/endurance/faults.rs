//! What can go wrong around a running host.

use std::fs::{self, File};
use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering};
use std::time::Duration;

use rustix::process::{Pid, Resource, Rlimit, prlimit};
use serde_json::json;

use super::rows_of_text;
use crate::support::server::*;
use crate::support::*;

const COUNT: &str = "SELECT count(*) FROM t";
/// It reads each row late, after some work on the one before.
const SLOW_COUNT: &str = "SELECT sum(length(hex(zeroblob(20000 + length(body)))) > 0) FROM t";
const SPILL: &str = "SELECT count(*) FROM (SELECT DISTINCT id, body FROM t ORDER BY body)";

#[test]
fn a_file_that_is_truncated_replaced_or_deleted_mid_query_gives_one_state_or_a_refusal() {
    let other = Database::new(&rows_of_text(7));
    for (fault, during, afterwards) in
        [("truncate", None, None), ("replace", Some(5000), Some(7)), ("delete", Some(5000), None)]
    {
        let database = Database::new(&rows_of_text(5000));
        let site = Site::new(&format!("datasources.db = {{ url = {:?}, limits.timeout = 600 }}", database.arg()));
        let mut server = site.stdio(&[], CURRENT);
        server.send(1, "tools/call", execute(SLOW_COUNT, "db"));
        eventually("the query has the file open", || open_files(server.process.0.id()).contains(&database.path));
        // Past the look at the header, and far from the last row.
        std::thread::sleep(Duration::from_millis(20));
        match fault {
            "truncate" => File::options().write(true).open(&database.path).and_then(|file| file.set_len(8192)),
            "replace" => fs::rename(&other.path, &database.path),
            _ => fs::remove_file(&database.path),
        }
        .unwrap();
        for (reply, count) in [(server.receive(), during), (server.ask("tools/call", execute(COUNT, "db")), afterwards)]
        {
            let outcome =
                (envelope(&reply)["data"]["rows"][0][0].as_u64(), envelope(&reply)["refusal"]["kind"].as_str());
            assert_eq!(outcome, (count, count.is_none().then_some("database_file")), "{fault}: {reply}");
        }
    }
}

#[test]
#[ignore = "needs user namespaces"]
fn a_full_disk_under_scratch_the_audit_store_and_the_cache_costs_only_what_needed_it() {
    let database = Database::new(&rows_of_text(50_000));
    let site = Site::new(&format!(
        "datasources.db = {{ url = {:?}, limits.max_memory = '4MiB' }}\naudit.url = 'full/audit.sqlite'",
        database.arg()
    ));
    fs::create_dir(site.path("full")).unwrap();
    let script = r#"mount -t tmpfs -o size=4k none "$TMPDIR" && echo filler > "$TMPDIR/filler" && exec "$@""#;
    let mut command = Command::new("unshare");
    command.args([
        "--map-root-user",
        "--mount",
        "sh",
        "-c",
        script,
        "sh",
        env!("CARGO_BIN_EXE_sqlcordon"),
        "serve",
        "--config=sqlcordon.toml",
    ]);
    command
        .envs(["TMPDIR", "SQLCORDON_CACHE_DIR"].map(|name| (name, site.path("full"))))
        .env("XDG_STATE_HOME", site.0.path());
    command
        .current_dir(site.0.path())
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(File::create(site.path("log")).unwrap());
    let mut server = StdioServer::over(Process(command.spawn().unwrap()), CURRENT);

    let spilled = envelope(&server.ask("tools/call", execute(SPILL, "db")))["refusal"].clone();
    assert!(spilled["reason"].to_string().contains("scratch"), "{spilled}");
    assert_eq!(envelope(&server.ask("tools/call", execute(COUNT, "db")))["data"]["rows"], json!([[50_000]]));
    signal(server.process.0.id(), "TERM");
    assert_eq!(server.process.exit_code(), Some(0));
    assert!(fs::read_to_string(site.path("log")).unwrap().contains("cannot cache machine code"));
    assert_eq!(fs::read_to_string(site.path("sqlcordon/audit.sqlite.jsonl")).unwrap().lines().count(), 2);
}

#[test]
fn without_descriptors_calls_are_refused_and_afterwards_answered_and_all_are_audited() {
    let site = Site::new(&format!("datasources.db.url = {SHOP:?}"));
    let mut server = site.stdio(&[], CURRENT);
    let process = Pid::from_child(&server.process.0);
    let mut ask = || envelope(&server.ask("tools/call", execute("SELECT count(*) FROM customers", "db"))).clone();
    ask();
    eventually("the store is open", || site.audit(&[]).len() == 1);
    let usual = rustix::process::getrlimit(Resource::Nofile);
    prlimit(Some(process), Resource::Nofile, Rlimit { current: Some(3), ..usual }).unwrap();
    let refusal = ask()["refusal"].clone();
    assert!(refusal["reason"].to_string().contains("open files"), "{refusal}");
    prlimit(Some(process), Resource::Nofile, usual).unwrap();
    assert_eq!(ask()["data"]["rows"], json!([[12]]));
    eventually("all three calls are audited", || site.audit(&[]).len() == 3);
}

#[test]
fn a_stdio_client_that_never_reads_is_no_longer_read_from() {
    let site = Site::new(&format!("datasources.db.url = {SHOP:?}"));
    let mut server = site.stdio(&[], CURRENT);
    server.send(0, "tools/call", execute("SELECT hex(zeroblob(200000))", "db"));
    site.logged("tool.end", 1);
    let (mut input, sent) = (server.process.0.stdin.take().unwrap(), Arc::new(AtomicU64::new(0)));
    let counter = sent.clone();
    let sender = std::thread::spawn(move || {
        for id in 1..=4000 {
            writeln!(input, "{}", message(id, "tools/call", execute("SELECT 1", "db"), CURRENT)).unwrap();
            counter.store(id, Ordering::Relaxed);
        }
        input
    });
    let mut last = 0;
    eventually("the sender stalls", || {
        std::thread::sleep(Duration::from_secs(1));
        std::mem::replace(&mut last, sent.load(Ordering::Relaxed)) == last
    });
    assert!(last < 4000);
    let ids: std::collections::HashSet<_> = (0..=4000).map(|_| server.receive()["id"].as_u64()).collect();
    assert_eq!(ids.len(), 4001);
    sender.join().unwrap();
}

#[test]
fn a_stdio_client_that_never_reads_gets_few_large_answers_made_for_it() {
    let site = Site::new(&format!("datasources.db.url = {SHOP:?}"));
    let mut server = site.stdio(&[], CURRENT);
    let ended = || site.log().iter().filter(|line| line.to_string().contains("tool.end")).count();
    // Each answer takes 2 MB. One at a time, or admission would refuse most.
    for id in 1..=9 {
        server.send(id, "tools/call", execute("SELECT hex(zeroblob(500000))", "db"));
        site.logged("tool.end", id as usize);
    }
    std::thread::sleep(Duration::from_secs(1));
    (10..=20).for_each(|id| server.send(id, "tools/call", execute("SELECT 1", "db")));
    std::thread::sleep(Duration::from_secs(1));
    assert!(ended() <= 10, "{} calls ran", ended());
    assert!((1..=20).all(|_| envelope(&server.receive())["status"] == "ok"));
}

#[test]
fn an_http_client_that_never_reads_is_dropped() {
    let limits = "limits.max_result_bytes = '64MiB'\nhttp = { idle_timeout = '1s', max_connections = 1 }";
    let site = Site::new(&format!("datasources.db.url = {SHOP:?}\n{limits}"));
    let server = site.http();
    let _deaf = server.begin("", execute("SELECT hex(zeroblob(4000000))", "db"));
    assert_eq!(envelope(&server.call("", execute("SELECT 1", "db")))["data"]["rows"], json!([[1]]));
}

#[test]
fn after_kill_9_a_new_host_finds_no_lock_no_scratch_file_and_a_whole_trail() {
    let database = Database::new(&rows_of_text(50_000));
    let site = Site::new(&format!(
        "datasources.db = {{ url = {:?}, limits.max_memory = '4MiB' }}\naudit.required = true",
        database.arg()
    ));
    let scratch = tempfile::TempDir::new().unwrap();
    let endless_spill = "SELECT DISTINCT a.body, b.id FROM t a, t b ORDER BY 1";
    let host = Process(site.command(&["query", "db", endless_spill]).env("TMPDIR", scratch.path()).spawn().unwrap());
    eventually("it spills", || open_files(host.0.id()).iter().any(|file| file.starts_with(&scratch)));
    drop(host);

    assert_eq!(fs::read_dir(&scratch).unwrap().count(), 0);
    writer::Writer::start(&database.path).execute("DELETE FROM t WHERE id > 3");
    assert_eq!(site.run(&["query", "db", COUNT, "--format=csv"]).stdout, "count(*)\n3\n");
    assert_eq!(site.audit(&[]).iter().map(|row| row["outcome"].clone()).collect::<Vec<_>>(), ["started", "ok"]);
}
