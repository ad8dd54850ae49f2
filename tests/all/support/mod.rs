//! What many tests need.

pub mod admin;
pub mod server;
pub mod writer;

use std::path::{Path, PathBuf};
use std::process::{Command, Output};
use std::time::{Duration, Instant};

use serde_json::Value as Json;
use sqlcordon::{Audit, Builder, Cordon, Datasource, Envelope, Overrides, Refusal, Request};
use tempfile::TempDir;

pub const SHOP: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/shop.sqlite");
pub const ENDLESS: &str = "WITH RECURSIVE c(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM c) SELECT count(*) FROM c";
/// Text that would end a literal, or be changed, if it were pasted into SQL.
pub const HOSTILE: &str = "x'); DROP TABLE parts; -- \\' \"é😀\" \\N\t\n? $1 %s";

/// A database in a folder of its own, made with native SQLite and closed again.
pub struct Database {
    pub folder: TempDir,
    pub path: PathBuf,
}

impl Database {
    pub fn new(setup: &str) -> Self {
        let folder = TempDir::new().unwrap();
        let path = folder.path().join("test.sqlite");
        rusqlite::Connection::open(&path).unwrap().execute_batch(setup).unwrap();
        Self { folder, path }
    }

    pub fn host(&self) -> Cordon {
        host(&self.path, Overrides::new())
    }

    pub fn arg(&self) -> &str {
        self.path.to_str().unwrap()
    }

    /// Writes a file beside the database, and returns its path.
    pub fn write(&self, name: &str, text: &str) -> String {
        let path = self.folder.path().join(name);
        std::fs::write(&path, text).unwrap();
        path.into_os_string().into_string().unwrap()
    }
}

/// Keeps the tests out of the user's own audit trail.
pub fn builder() -> Builder {
    Cordon::builder().audit(
        Audit::sqlite(concat!(env!("CARGO_TARGET_TMPDIR"), "/audit.sqlite")).retention(Duration::from_secs(3600)),
    )
}

pub fn host(path: impl AsRef<Path>, limits: Overrides) -> Cordon {
    builder().datasource(Datasource::sqlite("db", path.as_ref())).limits(limits).build().unwrap()
}

pub fn shop(limits: Overrides) -> Cordon {
    host(SHOP, limits)
}

pub async fn query(cordon: &Cordon, sql: &str) -> Envelope {
    cordon.query(Request::new(sql)).await
}

pub fn json(value: impl serde::Serialize) -> Json {
    serde_json::to_value(value).unwrap()
}

pub async fn rows(cordon: &Cordon, sql: &str) -> Json {
    json(query(cordon, sql).await.into_result().unwrap_or_else(|refusal| panic!("{sql}: {refusal}")).rows)
}

pub async fn refusal(cordon: &Cordon, sql: &str) -> Refusal {
    let refusal = query(cordon, sql).await.into_result().expect_err(sql);
    assert!(!refusal.remediation.is_empty());
    refusal
}

/// The real binary, with none of the settings of whoever runs the tests.
pub fn command(arguments: &[&str]) -> Command {
    // A first start says on standard error that it compiles.
    static CACHED: std::sync::Once = std::sync::Once::new();
    CACHED.call_once(|| drop(shop(Overrides::new())));
    let mut command = Command::new(env!("CARGO_BIN_EXE_sqlcordon"));
    for (name, _) in
        std::env::vars().filter(|(name, _)| name.starts_with("SQLCORDON_") && name != "SQLCORDON_DUCKDB_LIB")
    {
        command.env_remove(name);
    }
    command.env("XDG_STATE_HOME", env!("CARGO_TARGET_TMPDIR")).args(arguments);
    command
}

pub fn setting(variable: &str, default: u64) -> u64 {
    std::env::var(variable).map_or(default, |text| text.parse().unwrap())
}

/// The path of a tool that `scripts/test` has installed.
pub fn installed(variable: &str) -> String {
    std::env::var(variable).unwrap_or_else(|_| panic!("scripts/test sets {variable}"))
}

pub struct Run {
    pub code: Option<i32>,
    pub stdout: String,
    pub stderr: String,
}

impl Run {
    pub fn of(command: &mut Command) -> Self {
        command.output().unwrap().into()
    }

    pub fn json(&self) -> Json {
        serde_json::from_str(&self.stdout).unwrap_or_else(|_| panic!("not JSON: {}{}", self.stdout, self.stderr))
    }
}

impl From<Output> for Run {
    fn from(output: Output) -> Self {
        let text = |bytes| String::from_utf8(bytes).unwrap();
        Self { code: output.status.code(), stdout: text(output.stdout), stderr: text(output.stderr) }
    }
}

pub fn run(arguments: &[&str]) -> Run {
    Run::of(&mut command(arguments))
}

/// Waits for something that must happen. The bound only keeps a broken test from hanging.
pub fn eventually(what: &str, mut happened: impl FnMut() -> bool) {
    let started = Instant::now();
    while !happened() {
        assert!(started.elapsed() < Duration::from_secs(60), "this never happened: {what}");
        std::thread::sleep(Duration::from_millis(10));
    }
}

/// The files that a process has open.
#[cfg(target_os = "linux")]
pub fn open_files(process: u32) -> Vec<PathBuf> {
    let descriptors = std::fs::read_dir(format!("/proc/{process}/fd")).unwrap();
    descriptors.filter_map(|entry| std::fs::read_link(entry.ok()?.path()).ok()).collect()
}

pub fn signal(process: u32, name: &str) {
    assert!(Command::new("kill").args(["-s", name, &process.to_string()]).status().unwrap().success());
}
