//! What the gates add to a key look-up.

use std::path::Path;
use std::time::Duration;

use serde_json::json;
use sqlcordon::{Cordon, Datasource, Plugin, Request, Scope};

use crate::{builder, milliseconds, percentile};

const LOOKUPS: usize = 3000;

pub async fn run(database: &Path) {
    let plugin = Plugin::new("fixtures/gates/require-where.wasm").settings(json!({"tables": ["customer"]}));
    let open = Datasource::sqlite("bench", database);
    let scoped = open.clone().scope(Scope::new().table("customer").sensitive("customer.c_phone"));
    let hosts = [
        ("no scope", builder().datasource(open.clone())),
        ("no scope, a Rust gate", builder().datasource(open).plugin(plugin.clone())),
        ("a scope", builder().datasource(scoped.clone())),
        ("a scope, a Rust gate", builder().datasource(scoped).plugin(plugin)),
    ]
    .map(|(label, builder)| (label, builder.build().expect("a host")));

    println!("\nKey look-up with gates, in µs, p50 of {LOOKUPS}\n{:<24}{:>12}{:>16}", "", "1 ms apart", "back to back");
    let (apart, packed) = (medians(&hosts, Duration::from_millis(1)).await, medians(&hosts, Duration::ZERO).await);
    for (index, (label, _)) in hosts.iter().enumerate() {
        println!("{label:<24}{:>12.0}{:>16.0}", apart[index], packed[index]);
    }
    for (label, medians) in [("1 ms apart", apart), ("back to back", packed)] {
        println!("{label}, the gate adds {:.0} under a scope,", medians[3] - medians[2]);
        println!("  and {:.0} without one, where it brings the analysis too", medians[1] - medians[0]);
    }
}

/// Back to back, a call also pays for preparing the next instance, which otherwise happens between calls.
async fn medians(hosts: &[(&str, Cordon); 4], pause: Duration) -> [f64; 4] {
    let mut samples = [const { Vec::new() }; 4];
    for block in 0..LOOKUPS / 100 {
        for ((_, cordon), samples) in hosts.iter().zip(&mut samples) {
            for n in 100 * block..100 * (block + 1) {
                std::thread::sleep(pause);
                let request =
                    Request::new(format!("SELECT * FROM customer WHERE c_custkey = {}", 1 + n * 7919 % 15_000));
                samples.push(1e3 * milliseconds(async { assert!(cordon.query(request).await.data.is_some()) }).await);
            }
        }
    }
    samples.map(|mut samples| percentile(&mut samples, 50))
}
