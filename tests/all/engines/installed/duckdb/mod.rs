//! DuckDB, in its guest and in its worker with the real library.

/// Runs each test in the guest and in the worker.
macro_rules! on_both {
    ($($test:ident),* $(,)?) => {$(
        mod $test {
            #[tokio::test]
            #[ignore = "needs the servers"]
            async fn in_the_guest() {
                super::$test("wasm").await;
            }

            #[tokio::test]
            #[ignore = "needs the servers"]
            async fn in_the_worker() {
                super::$test("process").await;
            }
        }
    )*};
}

mod both;
mod comparison;
mod csv;
mod folders;
mod formats;
mod guest;
mod worker;

use std::process::Command;

use serde_json::Value as Json;
use sqlcordon::Cordon;

use super::server::tool;
use crate::support::*;

const RUNAWAY: &str = "SELECT levenshtein(repeat('a', 300000 + id), repeat('b', 300000)) FROM parts";

/// Native DuckDB, on `parts.duckdb`.
fn shell_command(database: &Database) -> Command {
    let mut command = Command::new(tool("duckdb/bin/duckdb"));
    command.arg("parts.duckdb").current_dir(&database.folder);
    command
}

fn shell(database: &Database, sql: &str) {
    let run = Run::of(shell_command(database).arg(sql));
    assert_eq!(run.code, Some(0), "{}", run.stderr);
}

/// The URL of a file in the database's folder.
fn url_of(database: &Database, name: &str, isolation: &str) -> String {
    format!("duckdb:{}?isolation={isolation}", database.folder.path().join(name).display())
}

fn parts(isolation: &str) -> (Database, String) {
    let database = Database::new("");
    shell(
        &database,
        "CREATE TABLE parts(id INT PRIMARY KEY, label TEXT); INSERT INTO parts VALUES (1, 'bolt'), (2, 'nut')",
    );
    let url = url_of(&database, "parts.duckdb", isolation);
    (database, url)
}

/// The rows, or the reason of the refusal. And then the warnings, a line each.
async fn outcome(cordon: &Cordon, sql: &str) -> (Json, String) {
    let envelope = query(cordon, sql).await;
    let warnings: Vec<&str> = envelope.warnings.iter().map(|warning| &*warning.detail).collect();
    let warnings = warnings.join("\n");
    (envelope.into_result().map_or_else(|refusal| refusal.reason.into(), |data| json(data.rows)), warnings)
}
