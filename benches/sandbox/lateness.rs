//! How long after its deadline each runaway has stopped.

use std::path::Path;
use std::thread;
use std::time::Duration;

use sqlcordon::{Cordon, Limit, Overrides, Request};

use crate::{host, milliseconds, native, native_rows, percentile, verdict};

const TIMEOUT: Duration = Duration::from_millis(30);
const ROUNDS: usize = 100;

pub async fn run(database: &Path) {
    let cordon = host(database, Overrides::new().timeout(TIMEOUT));
    let timeout_ms = TIMEOUT.as_secs_f64() * 1e3;
    println!("\nLateness under a {TIMEOUT:?} timeout, in ms: {ROUNDS} rounds, and one of sqlite3_interrupt");
    println!("{:<50}{:>8}{:>8}{:>8}{:>10}", "", "p50", "p99", "max", "native");
    let (mut worst, mut worst_p99) = (0.0_f64, 0.0_f64);
    for sql in include_str!("../../fixtures/runaways.sql").lines() {
        let [p50, p99, max] = measure(&cordon, sql).await;
        let connection = native(database);
        let interrupt = connection.get_interrupt_handle();
        let timer = thread::spawn(move || {
            thread::sleep(TIMEOUT);
            interrupt.interrupt();
        });
        let native_late = milliseconds(async { native_rows(&connection, sql) }).await - timeout_ms;
        timer.join().expect("the timer");

        (worst, worst_p99) = (worst.max(max), worst_p99.max(p99));
        println!("{sql:<50.48}{p50:>8.1}{p99:>8.1}{max:>8.1}{native_late:>10.1}");
    }
    println!("A negative figure is a query that met its memory cap first.");
    println!("Worst stop: {}. Worst p99: {}", verdict(worst, 10.0), verdict(worst_p99, 5.0));
}

/// The median, the p99 and the worst, in ms.
pub async fn measure(cordon: &Cordon, sql: &str) -> [f64; 3] {
    let mut late = Vec::new();
    for _ in 0..ROUNDS {
        // The answer waits for the guest to stop, for up to 50 ms, so this times the stop itself.
        let refused = async {
            let limit = cordon.query(Request::new(sql)).await.into_result().expect_err("a refusal").limit;
            assert!(matches!(limit, Some(Limit::Timeout | Limit::Memory)));
        };
        late.push(milliseconds(refused).await - cordon.deployment_limits().timeout().as_secs_f64() * 1e3);
    }
    [50, 99, 100].map(|percent| percentile(&mut late, percent))
}
