//! The host under load, faults and damaged files.

mod damage;
mod faults;
mod soak;

/// A number from `/proc/PID/status`, such as `VmRSS` in KiB.
fn status_of(process: u32, field: &str) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    let line = status.lines().find_map(|line| line.strip_prefix(field)?.strip_prefix(':')).unwrap();
    line.split_whitespace().next().unwrap().parse().unwrap()
}

fn rows_of_text(count: u32) -> String {
    format!(
        "CREATE TABLE t(id INTEGER PRIMARY KEY, body TEXT);
         WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {count})
         INSERT INTO t SELECT i, printf('%d%.*c', i * 7919 % 10007, 200, 'x') FROM n;"
    )
}
