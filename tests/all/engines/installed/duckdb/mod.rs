//! DuckDB, in its guest and in its worker with the real library.

mod both;
mod comparison;
mod guest;
mod worker;

use std::process::Command;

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
