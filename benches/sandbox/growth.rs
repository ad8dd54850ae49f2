//! Time and memory when a job grows tenfold.

use std::path::Path;

use rusqlite::Connection;
use rusqlite::config::DbConfig;
use sqlcordon::{Builder, Cordon, Datasource, Org, Overrides, Request};

use crate::{builder, host, milliseconds, percentile, resident_megabytes, tpch_data, tpch_queries};

const LOOKUP: &str = "SELECT * FROM customer WHERE c_custkey = 77";

pub async fn run(database: &Path) {
    println!("\nGrowth{:<46}{:>12}{:>12}{:>8}", "", "small", "tenfold", "ratio");
    let roomy =
        || Overrides::new().timeout(std::time::Duration::from_secs(600)).max_rows(1_000_000).max_result_bytes(1 << 30);
    compare(["TPC-H scale 0.1, 1: Q1, Q3 and Q6, ms", "  guest memory, MB", "  look-up, ms"], async |factor| {
        let scale = factor as f64 / 10.0;
        let (cordon, queries, mut total, mut memory) =
            (host(&tpch_data::database(scale), roomy()), tpch_queries::for_sqlite(scale), 0.0, 0);
        for sql in [&queries[0], &queries[2], &queries[5]] {
            total += milliseconds(async { memory = answer(&cordon, Request::new(sql)).await }).await;
        }
        [total, memory as f64 / 1e6, median(&cordon, Request::new(LOOKUP), 200).await]
    })
    .await;

    compare(["10,000, 100,000 result rows, ms", "  resident growth, MB"], async |factor| {
        let (cordon, sql) = (host(database, roomy()), format!("SELECT * FROM orders LIMIT {}", factor * 10_000));
        let before = resident_megabytes(std::process::id());
        let _held = cordon.query(Request::new(&sql)).await;
        let growth = resident_megabytes(std::process::id()) - before;
        [median(&cordon, Request::new(sql), 5).await, growth]
    })
    .await;

    compare(
        ["100, 1,000 organisations: start, ms", "  a look-up by each, ms", "  resident growth, MB"],
        async |factor| {
            let names: Vec<String> = (0..factor * 100).map(|number| format!("org{number}")).collect();
            let with_one = builder().datasource(Datasource::sqlite("bench", database));
            let recipe = names.iter().fold(with_one, |recipe, name| recipe.org(Org::new(name).datasource("bench")));
            visit_all(recipe, names.iter().map(|name| Request::new(LOOKUP).org(name))).await
        },
    )
    .await;

    compare(["20, 200 datasources: start, ms", "  a look-up on each, ms", "  resident growth, MB"], async |factor| {
        let names: Vec<String> = (0..factor * 20).map(|number| format!("source{number}")).collect();
        let recipe = names.iter().fold(builder(), |recipe, name| recipe.datasource(Datasource::sqlite(name, database)));
        visit_all(recipe, names.iter().map(|name| Request::new(LOOKUP).datasource(name))).await
    })
    .await;

    compare(
        ["100 MB, 1 GB of WAL with no index: first query, ms", "  a later one, ms", "  resident growth, MB"],
        async |factor| {
            let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).expect("a folder");
            let (path, request) =
                (folder.path().join("log.sqlite"), Request::new("SELECT length(body) FROM t WHERE id = 77"));
            fill_log(&path, factor * 25_000).expect("a long log");
            // Nothing is kept from a file that changed a moment ago.
            std::thread::sleep(std::time::Duration::from_secs(3));
            let (cordon, before) = (host(&path, roomy()), resident_megabytes(std::process::id()));
            let first = median(&cordon, request.clone(), 1).await;
            [first, median(&cordon, request, 20).await, resident_megabytes(std::process::id()) - before]
        },
    )
    .await;
}

async fn compare<const N: usize>(labels: [&str; N], measure: impl AsyncFn(usize) -> [f64; N]) {
    let (small, large) = (measure(1).await, measure(10).await);
    for ((label, small), large) in labels.iter().zip(small).zip(large) {
        println!("{label:<52}{small:>12.2}{large:>12.2}{:>8.1}", large / small);
    }
}

async fn visit_all(recipe: Builder, requests: impl Iterator<Item = Request>) -> [f64; 3] {
    let (before, mut built) = (resident_megabytes(std::process::id()), None);
    let start = milliseconds(async { built = recipe.build().ok() }).await;
    let (cordon, mut total) = (built.expect("a host"), 0.0);
    for request in requests {
        total += milliseconds(answer(&cordon, request)).await;
    }
    [start, total, resident_megabytes(std::process::id()) - before]
}

/// Gives the guest's memory.
async fn answer(cordon: &Cordon, request: Request) -> u64 {
    let envelope = cordon.query(request).await;
    assert_eq!(envelope.refusal, None);
    envelope.usage.memory_bytes.unwrap_or_default()
}

async fn median(cordon: &Cordon, request: Request, rounds: usize) -> f64 {
    let mut samples = Vec::new();
    for _ in 0..rounds {
        samples.push(milliseconds(answer(cordon, request.clone())).await);
    }
    percentile(&mut samples, 50)
}

/// Each row takes a page.
fn fill_log(path: &Path, rows: usize) -> rusqlite::Result<()> {
    let writer = Connection::open(path)?;
    writer.set_db_config(DbConfig::SQLITE_DBCONFIG_NO_CKPT_ON_CLOSE, true)?;
    writer.execute_batch(&format!(
        "PRAGMA journal_mode = WAL; PRAGMA wal_autocheckpoint = 0; PRAGMA synchronous = OFF;
         CREATE TABLE t(id INTEGER PRIMARY KEY, body BLOB);
         WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < {rows}) INSERT INTO t SELECT i,
         zeroblob(4000) FROM n"
    ))
}
