//! One row by its key.

use std::path::Path;

use sqlcordon::{Overrides, Request};

use crate::{host, milliseconds, native, native_rows, percentile};

const LOOKUPS: usize = 5000;

pub async fn run(database: &Path) {
    let (cordon, connection) = (host(database, Overrides::new()), native(database));
    let (mut ours, mut theirs) = (Vec::new(), Vec::new());
    for n in 0..LOOKUPS {
        let sql = format!("SELECT * FROM customer WHERE c_custkey = {}", 1 + n * 7919 % 15_000);
        let through_host = async { cordon.query(Request::new(&sql)).await.into_result().expect("an answer").row_count };
        ours.push(1e3 * milliseconds(async { assert_eq!(through_host.await, 1) }).await);
        theirs.push(
            1e3 * milliseconds(async { assert_eq!(native_rows(&connection, &sql).expect("a row").len(), 1) }).await,
        );
    }
    println!("\nKey look-up, in µs, over {LOOKUPS} keys\n{:<12}{:>8}{:>8}", "", "p50", "p99");
    for (name, samples) in [("sqlcordon", &mut ours), ("native", &mut theirs)] {
        println!("{name:<12}{:>8.0}{:>8.0}", percentile(samples, 50), percentile(samples, 99));
    }
}
