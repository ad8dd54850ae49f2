//! The 22 TPC-H queries. These are not audited TPC-H results.

use std::path::Path;

use sqlcordon::{Overrides, Request};

use crate::{host, milliseconds, native, native_rows, native_with_cache_of, percentile, tpch_queries, verdict};

const ROUNDS: usize = 5;

pub async fn run(database: &Path) {
    let limits = Overrides::new().max_rows(1_000_000).max_result_bytes(1 << 30);
    let cordon = host(database, limits.clone());
    let (plain, cached) = (native(database), native_with_cache_of(&cordon, database));

    println!("\nTPC-H scale 0.1, in ms, median of {ROUNDS} interleaved rounds");
    println!("{:<6}{:>10}{:>20}{:>16}{:>16}", "", "native", "native, same cache", "kept instance", "new instance");
    let mut log_sums = [0.0; 4];
    let queries = tpch_queries::for_sqlite(0.1);
    for (index, sql) in queries.iter().enumerate() {
        let expected = native_rows(&cached, sql).expect("a native answer").len();
        let answer = async |cordon: &sqlcordon::Cordon| {
            assert_eq!(cordon.query(Request::new(sql)).await.into_result().expect("an answer").row_count, expected);
        };
        answer(&cordon).await;
        let mut samples = [const { Vec::new() }; 4];
        for _ in 0..ROUNDS {
            let new_host = host(database, limits.clone());
            samples[0].push(milliseconds(async { native_rows(&plain, sql) }).await);
            samples[1].push(milliseconds(async { native_rows(&cached, sql) }).await);
            samples[2].push(milliseconds(answer(&cordon)).await);
            samples[3].push(milliseconds(answer(&new_host)).await);
        }
        let medians = samples.map(|mut samples| percentile(&mut samples, 50));
        println!("Q{:<5}{:>10.1}{:>20.1}{:>16.1}{:>16.1}", index + 1, medians[0], medians[1], medians[2], medians[3]);
        log_sums.iter_mut().zip(medians).for_each(|(sum, median)| *sum += median.ln());
    }
    let [plain, cached, kept, new] = log_sums.map(|sum| (sum / queries.len() as f64).exp());
    println!("Geometric mean, as a multiple of native at its defaults:");
    println!("  kept instance  {}", verdict(kept / plain, 1.25));
    println!("  new instance   {}", verdict(new / plain, 1.6));
    println!("Kept instance, as a multiple of native with the same cache: {:.2}", kept / cached);
}
