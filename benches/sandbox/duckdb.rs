//! DuckDB's guest, beside native DuckDB of the same version on one thread. `scripts/duckdb-bench` runs it.

use std::io::{BufRead, BufReader, Write};
use std::path::Path;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use sqlcordon::{Cordon, Datasource, Overrides, Request};

use crate::{builder, lateness, milliseconds, percentile, tpch_data, tpch_queries, verdict};

const SCALE: f64 = 0.5;
const ROUNDS: usize = 3;
/// As a multiple of native.
const TARGET: f64 = 2.0;
const SCAN: &str = "SELECT o_orderpriority, sum(o_totalprice), max(o_comment), min(o_orderdate) FROM orders GROUP BY 1";

pub async fn run() {
    let folder = tempfile::tempdir().expect("a folder");
    let folder = folder.path();
    let mut loader = Native::open(folder, "tpch.duckdb");
    loader.run(&tpch_data::files_for_duckdb(SCALE, folder));
    loader.run("COPY orders TO 'orders.parquet'; COPY orders TO 'orders.csv'");
    drop(loader);

    println!("\nDuckDB at TPC-H scale {SCALE}, in ms, median of {ROUNDS} interleaved rounds");
    println!("{:<16}{:>10}{:>10}", "", "native", "guest");
    let roomy = || Overrides::new().max_memory(512 << 20).max_rows(1_000_000).max_result_bytes(1 << 30);
    let (mut native, guest) = (Native::open(folder, "-readonly tpch.duckdb"), host(folder, "tpch.duckdb", roomy()));
    let mut log_sum = 0.0;
    for (number, sql) in (1..).zip(tpch_queries::for_duckdb(SCALE)) {
        log_sum += compare(&format!("Q{number}"), &mut native, &guest, &sql).await.ln();
    }
    println!("  geometric mean: {}", verdict((log_sum / 22.0).exp(), TARGET));
    for file in ["orders.parquet", "orders.csv"] {
        let mut native = Native::open(folder, "");
        native.run(&format!("CREATE VIEW orders AS FROM '{file}'"));
        let guest = host(folder, file, roomy());
        let first = milliseconds(answer(&guest, SCAN)).await;
        let ratio = compare(file, &mut native, &guest, SCAN).await;
        let megabytes = folder.join(file).metadata().expect("the file").len() / 1_000_000;
        println!("  as a multiple: {}; the first query on its {megabytes} MB took {first:.0}", verdict(ratio, TARGET));
    }

    let (mut kept, mut new) = (Vec::new(), Vec::new());
    for key in 1..=50 {
        let (sql, cordon) = (format!("FROM customer WHERE c_custkey = {key}"), host(folder, "tpch.duckdb", roomy()));
        new.push(milliseconds(answer(&cordon, &sql)).await);
        kept.push(milliseconds(answer(&cordon, &sql.replace("= ", "= 100 + "))).await);
    }
    println!("A key look-up, p50 in ms, on a kept instance: {}", verdict(percentile(&mut kept, 50), 5.0));
    println!("  and on a new one: {}", verdict(percentile(&mut new, 50), 100.0));

    println!("\nLateness, in ms\n{:<50}{:>8}{:>8}{:>8}", "", "p50", "p99", "max");
    let (hasty, mut worst) = (host(folder, "tpch.duckdb", Overrides::new().timeout(Duration::from_millis(100))), 0.0);
    for sql in include_str!("../../fixtures/duckdb-runaways.sql").lines() {
        let [p50, p99, max] = lateness::measure(&hasty, sql).await;
        worst = p99.max(worst);
        println!("{sql:<50.48}{p50:>8.1}{p99:>8.1}{max:>8.1}");
    }
    println!("Worst p99: {}", verdict(worst, 5.0));
}

fn host(folder: &Path, file: &str, limits: Overrides) -> Cordon {
    let url = format!("duckdb:{}?isolation=wasm", folder.join(file).display());
    builder().datasource(Datasource::new("bench", url)).limits(limits).build().expect("a host")
}

async fn answer(cordon: &Cordon, sql: &str) {
    cordon.query(Request::new(sql)).await.into_result().expect("an answer");
}

/// Gives the guest's time as a multiple of native's. Both have run the query before.
async fn compare(label: &str, native: &mut Native, guest: &Cordon, sql: &str) -> f64 {
    let mut samples = [const { Vec::new() }; 2];
    for _ in 0..=ROUNDS {
        samples[0].push(milliseconds(async { native.run(sql) }).await);
        samples[1].push(milliseconds(answer(guest, sql)).await);
    }
    let [native, guest] = samples.map(|mut samples| percentile(&mut samples[1..], 50));
    println!("{label:<16}{native:>10.1}{guest:>10.1}");
    guest / native
}

/// DuckDB's shell, which discards the rows and ends at an error.
struct Native(Child);

impl Native {
    fn open(folder: &Path, arguments: &str) -> Self {
        let mut command = Command::new(std::env::var("BENCH_DUCKDB").expect("scripts/duckdb-bench to set it"));
        command.args(["-bail", "-cmd", ".mode trash", "-cmd", "SET threads = 1"]).args(arguments.split_whitespace());
        Self(command.current_dir(folder).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().expect("DuckDB"))
    }

    fn run(&mut self, sql: &str) {
        writeln!(self.0.stdin.as_mut().expect("its input"), "{sql};\n.print done").expect("it to read");
        let mut lines = BufReader::new(self.0.stdout.as_mut().expect("its output")).lines();
        assert!(lines.any(|line| line.is_ok_and(|line| line == "done")), "{sql}");
    }
}

impl Drop for Native {
    fn drop(&mut self) {
        _ = self.0.wait();
    }
}
