//! What the sandbox costs and how promptly it stops, beside native SQLite of the same version.
//!
//! `cargo bench` runs every part but `memory`, `scopes`, `growth`, `tenants`, `duckdb` and `peers`, and `cargo bench -- tpch` one part.

mod chart;
mod duckdb;
mod everyday;
mod fairness;
mod gates;
mod growth;
mod lateness;
mod lookup;
mod memory;
mod peers;
mod postgres;
mod scopes;
mod server;
mod tenants;
mod tpch;
mod tpch_data;
mod tpch_queries;

use std::path::Path;
use std::process::Command;
use std::time::Instant;

use rusqlite::{Connection, OpenFlags};
use sqlcordon::{Audit, Builder, Cordon, Datasource, Overrides};

#[tokio::main(flavor = "current_thread")]
async fn main() {
    let chosen: Vec<String> = std::env::args().skip(1).filter(|argument| !argument.starts_with('-')).collect();
    let is_named = |part: &str| chosen.iter().any(|name| name == part);
    let runs = |part: &str| chosen.is_empty() || is_named(part);
    let database = tpch_data::database(0.1);
    let ours = host(&database, Overrides::new()).query(sqlcordon::Request::new("SELECT sqlite_version()")).await;
    assert_eq!(ours.into_result().expect("an answer").rows[0][0].as_str(), Some(rusqlite::version()));
    println!("SQLite {} on both sides", rusqlite::version());

    if runs("lookup") {
        lookup::run(&database).await;
    }
    if runs("gates") {
        gates::run(&database).await;
    }
    if runs("everyday") {
        everyday::run().await;
    }
    if runs("tpch") {
        tpch::run(&database).await;
    }
    if runs("fairness") {
        fairness::run(&database).await;
    }
    if runs("lateness") {
        lateness::run(&database).await;
    }
    if is_named("memory") {
        memory::run(&database).await;
    }
    if is_named("scopes") {
        scopes::run().await;
    }
    if is_named("growth") {
        growth::run(&database).await;
    }
    if is_named("tenants") {
        tenants::run(&database).await;
    }
    if is_named("duckdb") {
        duckdb::run().await;
    }
    if is_named("peers") {
        peers::run(&database).await;
    }
}

fn builder() -> Builder {
    Cordon::builder().audit(Audit::sqlite(concat!(env!("CARGO_TARGET_TMPDIR"), "/bench-audit.sqlite")))
}

fn host(path: &Path, limits: Overrides) -> Cordon {
    builder().datasource(Datasource::sqlite("bench", path)).limits(limits).build().expect("a host")
}

fn native(path: &Path) -> Connection {
    Connection::open_with_flags(path, OpenFlags::SQLITE_OPEN_READ_ONLY | OpenFlags::SQLITE_OPEN_NO_MUTEX)
        .expect("a native connection")
}

/// A kept instance's cache may take half of `max_memory`.
fn native_with_cache_of(cordon: &Cordon, path: &Path) -> Connection {
    let (connection, cache_kib) = (native(path), cordon.deployment_limits().max_memory() / 2 / 1024);
    connection.execute_batch(&format!("PRAGMA cache_size = -{cache_kib}")).expect("a larger cache");
    connection
}

/// Prepares `sql` and copies every value out, as a call through the host does.
fn native_rows(connection: &Connection, sql: &str) -> rusqlite::Result<Vec<Vec<rusqlite::types::Value>>> {
    let mut statement = connection.prepare(sql)?;
    let columns = statement.column_count();
    statement.query_map([], |row| (0..columns).map(|column| row.get(column)).collect())?.collect()
}

async fn milliseconds(work: impl Future) -> f64 {
    let started = Instant::now();
    work.await;
    started.elapsed().as_secs_f64() * 1e3
}

fn resident_megabytes(process: u32) -> f64 {
    let listed = Command::new("ps").args(["-o", "rss=", "-p", &process.to_string()]).output().expect("ps to run");
    String::from_utf8_lossy(&listed.stdout).trim().parse::<f64>().expect("a size in KiB") * 1024.0 / 1e6
}

fn percentile(samples: &mut [f64], percent: usize) -> f64 {
    samples.sort_by(f64::total_cmp);
    samples[(samples.len() * percent).div_ceil(100) - 1]
}

fn verdict(figure: f64, target: f64) -> String {
    format!("{figure:.2} (target {target}: {})", if figure <= target { "met" } else { "MISSED" })
}
