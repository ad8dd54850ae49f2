//! Database files as they are found in the wild.

use std::ffi::OsStr;
use std::fs::{self, File};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::{FileExt, PermissionsExt, symlink};
use std::path::Path;
use std::time::Duration;

use serde_json::json;
use sqlcordon::{Limit, Overrides, RefusalKind};

use crate::support::writer::Writer;
use crate::support::*;

const TABLE: &str = "CREATE TABLE t(x); INSERT INTO t VALUES ('é😀');";
const FILL: &str = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 500) \
                    INSERT INTO t SELECT randomblob(900) FROM n;";
const FIRST: &str = "SELECT x FROM t LIMIT 1";

fn contents(folder: &Path) -> Vec<(std::ffi::OsString, Vec<u8>)> {
    let mut files: Vec<_> = (fs::read_dir(folder).unwrap().map(Result::unwrap))
        .map(|entry| (entry.file_name(), fs::read(entry.path()).unwrap()))
        .collect();
    files.sort();
    files
}

async fn assert_unusable(path: &Path, cause: &str) {
    let refusal = refusal(&host(path, Overrides::new()), "SELECT count(*) FROM t").await;
    assert_eq!(refusal.kind, RefusalKind::DatabaseFile, "{refusal}");
    assert!(refusal.reason.contains(cause) && !refusal.reason.contains('/'), "{refusal}");
}

#[tokio::test]
async fn any_page_size_and_encoding_is_read_from_file_and_log() {
    for (page_size, encoding) in [(512, "UTF-8"), (1024, "UTF-16le"), (8192, "UTF-16be"), (65_536, "UTF-8")] {
        let setup = format!("PRAGMA page_size = {page_size}; PRAGMA encoding = '{encoding}'; {TABLE}");
        let database = Database::new(&setup);
        let cordon = database.host();
        assert_eq!(rows(&cordon, FIRST).await, json!([["é😀"]]));

        let mut writer = Writer::start(&database.path);
        writer.execute(&format!("PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0; {FILL}"));
        assert_eq!(
            rows(&cordon, "SELECT count(*), (SELECT * FROM pragma_integrity_check) FROM t").await,
            json!([[501, "ok"]])
        );
        assert_eq!(rows(&cordon, "PRAGMA journal_mode").await, json!([["wal"]]));
    }
}

#[tokio::test]
async fn a_log_that_spans_several_index_regions_is_read_live_and_after_a_crash() {
    let database = Database::new(&format!("PRAGMA page_size = 512; PRAGMA journal_mode = WAL; {TABLE}"));
    let mut writer = Writer::start(&database.path);
    writer.execute(&format!("PRAGMA wal_autocheckpoint = 0; {}", FILL.repeat(10)));
    writer.execute(&format!("PRAGMA cache_size = 5; BEGIN; {FILL}"));
    let check = "SELECT count(*), (SELECT * FROM pragma_integrity_check) FROM t";
    let cordon = database.host();
    assert_eq!(rows(&cordon, check).await, json!([[5001, "ok"]]));

    drop(writer);
    let left_behind = contents(database.folder.path());
    assert_eq!(rows(&cordon, check).await, json!([[5001, "ok"]]));
    assert_eq!(contents(database.folder.path()), left_behind);
    fs::remove_file(format!("{}-shm", database.arg())).unwrap();
    assert_eq!(rows(&cordon, check).await, json!([[5001, "ok"]]));
    assert_eq!(contents(database.folder.path()).len(), 2);
}

#[tokio::test]
async fn pages_past_four_gibibytes_are_read() {
    let database = Database::new(TABLE);
    // A sparse file: SQLite is told that it is 5 GiB long, and so puts the next table after that.
    let file = File::options().write(true).open(&database.path).unwrap();
    file.set_len(5 << 30).unwrap();
    file.write_all_at(&(((5_u64 << 30) / 4096) as u32).to_be_bytes(), 28).unwrap();
    Writer::start(&database.path).execute("CREATE TABLE far AS SELECT 42");
    let sql = "SELECT *, (SELECT rootpage * 4096 > 1 << 32 FROM sqlite_schema WHERE name = 'far') FROM far";
    assert_eq!(rows(&database.host(), sql).await, json!([[42, 1]]));
}

#[tokio::test]
async fn odd_names_and_symbolic_links_work() {
    let database = Database::new(&format!("PRAGMA journal_mode = WAL; {TABLE}"));
    let long = "n".repeat(255);
    let mut names: Vec<&[u8]> = vec![b"a b?mode=rw#%20'\n.db", b"file:x", b"-", long.as_bytes()];
    names.extend(cfg!(target_os = "linux").then_some(&b"\xff\xfe"[..]));
    for name in names {
        let path = database.folder.path().join(OsStr::from_bytes(name));
        fs::copy(&database.path, &path).unwrap();
        assert_eq!(rows(&host(&path, Overrides::new()), FIRST).await, json!([["é😀"]]));
    }

    let elsewhere = tempfile::tempdir().unwrap();
    symlink(&database.path, elsewhere.path().join("link")).unwrap();
    let mut writer = Writer::start(&database.path);
    writer.execute("UPDATE t SET x = 'only in the log'");
    let linked = host(elsewhere.path().join("link"), Overrides::new());
    assert_eq!(rows(&linked, FIRST).await, json!([["only in the log"]]));
}

#[test]
fn a_wal_database_in_a_read_only_folder_is_read_without_privileges() {
    use std::os::unix::process::CommandExt;

    let database = Database::new(&format!("PRAGMA journal_mode = WAL; {TABLE}"));
    let folder = database.folder.path();
    // Another user may not be able to reach the build folder.
    let program = folder.join("sqlcordon");
    assert!(
        std::process::Command::new("cp").arg(env!("CARGO_BIN_EXE_sqlcordon")).arg(&program).status().unwrap().success()
    );
    fs::set_permissions(folder, fs::Permissions::from_mode(0o555)).unwrap();
    let mut command = std::process::Command::new(program);
    command.args(["query", database.arg(), FIRST, "--format", "csv"]).env_clear().env("HOME", folder);
    if rustix::process::geteuid().is_root() {
        command.uid(65_534).gid(65_534);
    }
    let run = Run::of(&mut command);
    fs::set_permissions(folder, fs::Permissions::from_mode(0o755)).unwrap();
    assert_eq!(run.stdout, "x\né😀\n", "{}", run.stderr);
    assert!(run.stderr.contains("cannot cache machine code"));
    assert_eq!(fs::read_dir(folder).unwrap().count(), 2);
}

#[tokio::test]
async fn an_unusable_file_is_refused_with_the_cause() {
    let database = Database::new(&format!("{TABLE} {FILL}"));
    let (folder, bytes) = (database.folder.path(), fs::read(&database.path).unwrap());
    assert_unusable(&folder.join("absent"), "does not exist").await;
    assert_unusable(folder, "not a regular file").await;
    assert!(std::process::Command::new("mkfifo").arg(folder.join("pipe")).status().unwrap().success());
    assert_unusable(&folder.join("pipe"), "not a regular file").await;

    let scrambled: Vec<u8> = bytes.iter().map(|byte| byte ^ 0x5a).collect();
    let damaged = [&bytes[..4096], &vec![0xff; bytes.len() - 4096]].concat();
    for (content, cause) in [
        (&b"id,name\n"[..], "not a SQLite database"),
        (&scrambled, "encrypted"),
        (&bytes[..50], "truncated"),
        (&bytes[..bytes.len() - 4096], "truncated"),
        (&damaged, "corrupt"),
    ] {
        fs::write(&database.path, content).unwrap();
        assert_unusable(&database.path, cause).await;
    }
    fs::write(&database.path, "").unwrap();
    assert_eq!(rows(&database.host(), "SELECT count(*) FROM sqlite_schema").await, json!([[0]]));
}

#[tokio::test]
async fn a_full_text_index_of_an_unknown_format_is_blamed_on_the_file() {
    let database = Database::new("CREATE VIRTUAL TABLE f USING fts5(body); UPDATE f_config SET v = 0");
    assert_eq!(refusal(&database.host(), "SELECT * FROM f").await.kind, RefusalKind::DatabaseFile);
}

#[tokio::test]
async fn a_hot_journal_is_refused_and_left_for_a_writer_to_roll_back() {
    let database = Database::new(&format!("{TABLE} {FILL}"));
    Writer::start(&database.path).execute("PRAGMA cache_size = 5; BEGIN; UPDATE t SET x = zeroblob(900)");
    let left_behind = contents(database.folder.path());
    assert_unusable(&database.path, "hot journal").await;
    assert_eq!(contents(database.folder.path()), left_behind);
    Writer::start(&database.path).execute("SELECT count(*) FROM t");
    assert_eq!(rows(&database.host(), FIRST).await, json!([["é😀"]]));
}

#[tokio::test]
async fn waiting_for_a_lock_counts_against_the_deadline() {
    let database = Database::new(TABLE);
    let mut writer = Writer::start(&database.path);
    writer.execute("BEGIN IMMEDIATE; UPDATE t SET x = 'new'");
    assert_eq!(rows(&database.host(), FIRST).await, json!([["é😀"]]));

    writer.execute("ROLLBACK; BEGIN EXCLUSIVE; UPDATE t SET x = 'new'");
    let refusal = refusal(&host(&database.path, Overrides::new().timeout(Duration::from_millis(500))), FIRST).await;
    assert_eq!(refusal.limit, Some(Limit::Timeout));
    assert!(refusal.remediation.contains("locked"), "{refusal:?}");

    let cordon = database.host();
    let commit = async {
        tokio::time::sleep(Duration::from_millis(100)).await;
        writer.execute("COMMIT");
    };
    assert_eq!(tokio::join!(rows(&cordon, FIRST), commit).0, json!([["new"]]));
}

#[tokio::test]
async fn a_file_that_is_overwritten_or_replaced_is_read_anew() {
    let [first, second, third] =
        ["a", "b", "c"].map(|name| Database::new(&format!("CREATE TABLE t AS SELECT '{name}' {name}")));
    let cordon = first.host();
    let whole = async || json(query(&cordon, "SELECT * FROM t").await.data.map(|data| (data.columns, data.rows)));
    tokio::time::sleep(Duration::from_millis(50)).await;
    assert_eq!(whole().await, json!([["a"], [["a"]]]));
    fs::copy(&second.path, &first.path).unwrap();
    assert_eq!(whole().await, json!([["b"], [["b"]]]));
    fs::rename(&third.path, &first.path).unwrap();
    assert_eq!(whole().await, json!([["c"], [["c"]]]));
}

#[tokio::test]
async fn a_file_that_was_long_unchanged_is_still_watched_for_writers() {
    let database = Database::new(&format!("{TABLE} {FILL}"));
    let cordon = host(&database.path, Overrides::new().timeout(Duration::from_secs(2)));
    let settle_on = async |value: &str| {
        tokio::time::sleep(Duration::from_millis(50)).await;
        for _ in 0..2 {
            assert_eq!(rows(&cordon, FIRST).await, json!([[value]]));
        }
    };
    let mut writer = Writer::start(&database.path);
    settle_on("é😀").await;
    writer.execute("BEGIN EXCLUSIVE; UPDATE t SET x = 'a' WHERE rowid = 1");
    assert!(refusal(&cordon, FIRST).await.remediation.contains("locked"));
    writer.execute("COMMIT");
    assert_eq!(rows(&cordon, FIRST).await, json!([["a"]]));

    settle_on("a").await;
    Writer::start(&database.path).execute("PRAGMA cache_size = 5; BEGIN; UPDATE t SET x = zeroblob(900)");
    assert!(refusal(&cordon, FIRST).await.reason.contains("hot journal"));
    writer.execute("SELECT count(*) FROM t");

    settle_on("a").await;
    writer.execute("PRAGMA journal_mode = WAL; UPDATE t SET x = 'b' WHERE rowid = 1");
    assert_eq!(rows(&cordon, FIRST).await, json!([["b"]]));
    settle_on("b").await;
    writer.execute("UPDATE t SET x = 'c' WHERE rowid = 1");
    assert_eq!(rows(&cordon, FIRST).await, json!([["c"]]));
}

#[tokio::test]
async fn a_log_that_turns_up_beside_an_unchanged_file_is_read() {
    let database = Database::new(TABLE);
    let cordon = database.host();
    tokio::time::sleep(Duration::from_millis(50)).await;
    assert_eq!(rows(&cordon, FIRST).await, json!([["é😀"]]));
    fs::write(format!("{}-wal", database.path.display()), [0; 32]).unwrap();
    let mut writer = Writer::start(&database.path);
    writer.execute("UPDATE t SET x = 'a'");
    assert_eq!(rows(&cordon, FIRST).await, json!([["a"]]));
}
