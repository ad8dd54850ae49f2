//! One long-lived host reads while native SQLite writes from a second process.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicI64, Ordering::SeqCst};
use std::time::Duration;

use sqlcordon::{Overrides, Value};

use crate::support::writer::Writer;
use crate::support::*;

const READS: usize = 150;
const ROWS: i64 = 300;

/// Slow between pages, so that commits land in the middle of it.
const READ: &str = "SELECT min(generation), max(generation), count(*),
    sum((SELECT count(*) FROM generate_series(id, id + 150))) FROM t";

/// Every commit gives all rows the next generation. Returns the first read that does not show
/// exactly one generation, at least as new as the last commit before it began.
async fn first_wrong_read(path: &Path, mode: &str, after_commit: &'static [&'static str]) -> Option<String> {
    let mut writer = Writer::start(path);
    writer.execute(&format!("PRAGMA journal_mode = {mode}; CREATE TABLE t(id INTEGER PRIMARY KEY, generation, pad)"));
    writer.execute(&format!(
        "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {ROWS}) \
         INSERT INTO t SELECT i, 0, zeroblob(1500) FROM n"
    ));
    let (committed, done) = (Arc::new(AtomicI64::new(0)), Arc::new(AtomicBool::new(false)));
    let (published, stop) = (committed.clone(), done.clone());
    let writing = std::thread::spawn(move || {
        for then in after_commit.iter().cycle().take_while(|_| !stop.load(SeqCst)) {
            writer.execute(
                "PRAGMA synchronous = OFF; PRAGMA busy_timeout = 60000; UPDATE t SET generation = generation + 1",
            );
            published.fetch_add(1, SeqCst);
            writer.execute(then);
            std::thread::sleep(Duration::from_millis(2));
        }
    });

    let cordon = host(path, Overrides::new().timeout(Duration::from_secs(5)));
    let (mut reads, mut wrong) = (0, None);
    while wrong.is_none() && (reads < READS || committed.load(SeqCst) < 30) && !writing.is_finished() {
        let oldest_allowed = committed.load(SeqCst);
        let answer = query(&cordon, READ).await.into_result();
        let is_right = answer.as_ref().is_ok_and(|data| {
            matches!(data.rows[0][..], [Value::Integer(low), Value::Integer(high), Value::Integer(ROWS), _]
                if low == high && low >= oldest_allowed)
        });
        wrong = (!is_right).then(|| format!("after commit {oldest_allowed}: {answer:?}"));
        reads += 1;
    }
    done.store(true, SeqCst);
    writing.join().unwrap();
    wrong
}

const STAYS: &[&str] = &["", "PRAGMA wal_checkpoint(PASSIVE)", "", "PRAGMA wal_checkpoint(TRUNCATE)"];
const RECONNECTS: &[&str] = &[".close", "PRAGMA wal_checkpoint(RESTART)", ".close", ""];

#[tokio::test]
async fn every_read_is_one_current_snapshot() {
    for (mode, after_commit) in [("WAL", STAYS), ("WAL", RECONNECTS), ("DELETE", RECONNECTS), ("PERSIST", STAYS)] {
        let folder = tempfile::tempdir().unwrap();
        assert_eq!(first_wrong_read(&folder.path().join("live"), mode, after_commit).await, None, "{mode}");
    }
}

/// The same check on the same host, with its locks taken out from under it. In WAL mode reads are
/// then torn. In rollback mode the host notices each change to the file, and starts again until it times out.
#[cfg(target_os = "linux")]
mod without_locks {
    use libc::{c_int, c_long};

    use super::*;

    const MARKER: &str = "locks-taken-out";

    /// Replaces the C library's `fcntl` in this binary. On marked files, taking a lock only seems to work.
    #[expect(unsafe_code)]
    #[unsafe(no_mangle)]
    extern "C" fn fcntl(descriptor: c_int, command: c_int, argument: c_long) -> c_int {
        let path = || std::fs::read_link(format!("/proc/self/fd/{descriptor}")).unwrap();
        if command == libc::F_OFD_SETLK && path().to_string_lossy().contains(MARKER) {
            return 0;
        }
        // SAFETY: the arguments are the caller's own.
        unsafe { libc::syscall(libc::SYS_fcntl, descriptor, command, argument) as c_int }
    }

    #[tokio::test]
    async fn the_check_fails() {
        for mode in ["WAL", "DELETE"] {
            let mut wrong = None;
            for _ in 0..10 {
                let folder = tempfile::tempdir().unwrap();
                wrong = first_wrong_read(&folder.path().join(MARKER), mode, STAYS).await;
                if wrong.is_some() {
                    break;
                }
            }
            println!("{mode}: {}", wrong.expect(mode));
        }
    }
}
