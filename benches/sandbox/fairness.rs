//! One organisation's calls over HTTP, while others keep runaways pending on the real binary.

use std::path::Path;
use std::time::{Duration, Instant};

use sha2::{Digest, Sha256};
use tokio::task::JoinSet;

use crate::server::{self, Client};
use crate::{milliseconds, percentile, verdict};

const PHASE: Duration = Duration::from_secs(8);
const ENDLESS: &str = "WITH RECURSIVE c(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM c) SELECT count(*) FROM c";
const NOISY_ORGS: usize = 50;

pub async fn run(database: &Path) {
    let folder = tempfile::tempdir().expect("a folder");
    let mut config = format!("datasources.db.url = {database:?}\nlimits.timeout = 3\n");
    config += "capacity.max_guest_memory = '1GiB'\n";
    for org in (0..NOISY_ORGS).map(|number| format!("noisy{number}")).chain(["quiet".into(), "large".into()]) {
        let digest = hex::encode(Sha256::digest(&org));
        let limits = if org == "large" { "max_memory = '4GiB'" } else { "" };
        config += &format!(
            "orgs.{org} = {{ tokens = ['sha256:{digest}'], datasources = ['db'], limits = {{ {limits} }} }}\n"
        );
    }
    let (_server, client) = server::start(folder.path(), &config);
    client.execute("quiet", "SELECT 1").await;
    println!("\nAnother organisation's look-ups over HTTP, in ms\n{:<44}{:>8}{:>8}{:>8}", "", "p50", "p95", "p99");
    look_ups(&client, "alone").await;
    let one_org = |count| vec!["noisy0".to_owned(); count];
    let many_orgs = (0..4 * NOISY_ORGS).map(|number| format!("noisy{}", number % NOISY_ORGS)).collect();
    // The host has memory for only one of these at a time, so the others wait.
    let hungry = ENDLESS.replacen("SELECT 1", "SELECT length(zeroblob(300000000) || '')", 1);
    for (label, orgs, sql) in [
        ("beside one organisation's 64 runaways", one_org(64), ENDLESS),
        ("beside 50 organisations with 4 each", many_orgs, ENDLESS),
        ("beside a 4 GiB one that waits for memory", vec!["large".to_owned(); 4], &hungry),
    ] {
        let p95 = beside(&client, orgs, sql, look_ups(&client, label)).await;
        println!("  p95: {}", verdict(p95, 25.0));
    }

    let mut rows = 100_000.0;
    rows *= 300.0 / count_to(&client, rows).await;
    let (alone, loaded) =
        (count_to(&client, rows).await, beside(&client, one_org(8), ENDLESS, count_to(&client, rows)).await);
    println!("A query of {alone:.0} ms beside 8 runaways, as a multiple of that: {}", verdict(loaded / alone, 2.0));
}

/// Measures while each of `orgs` keeps `sql` pending.
async fn beside(client: &Client, orgs: Vec<String>, sql: &str, measure: impl Future<Output = f64>) -> f64 {
    let mut runaways = JoinSet::new();
    for org in orgs {
        let (client, sql) = (client.clone(), sql.to_owned());
        runaways.spawn(async move { while client.execute(&org, &sql).await["refusal"]["limit"] == "timeout" {} });
    }
    let figure = measure.await;
    assert!(runaways.try_join_next().is_none(), "every runaway was kept pending");
    runaways.shutdown().await;
    tokio::time::sleep(Duration::from_secs(1)).await;
    figure
}

/// The median of nine, in ms.
async fn count_to(client: &Client, rows: f64) -> f64 {
    let (sql, mut samples) = (ENDLESS.replace("FROM c)", &format!("FROM c LIMIT {rows:.0})")), Vec::new());
    for _ in 0..9 {
        samples.push(milliseconds(async { assert_eq!(client.execute("quiet", &sql).await["status"], "ok") }).await);
    }
    percentile(&mut samples, 50)
}

async fn look_ups(client: &Client, label: &str) -> f64 {
    let (started, mut samples) = (Instant::now(), Vec::new());
    while started.elapsed() < PHASE {
        tokio::time::sleep(Duration::from_millis(5)).await;
        let sql = format!("SELECT * FROM customer WHERE c_custkey = {}", 1 + samples.len() * 7919 % 15_000);
        samples.push(
            milliseconds(async { assert_eq!(client.execute("quiet", &sql).await["data"]["row_count"], 1) }).await,
        );
    }
    let [p50, p95, p99] = [50, 95, 99].map(|percent| percentile(&mut samples, percent));
    println!("{label:<44}{p50:>8.2}{p95:>8.2}{p99:>8.2}");
    p95
}
