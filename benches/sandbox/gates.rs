//! What the gates add to a key look-up.

use std::path::Path;

use serde_json::json;
use sqlcordon::{Datasource, Plugin, Request, Scope};

use crate::{builder, milliseconds, percentile, verdict};

const LOOKUPS: usize = 5000;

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

    let mut samples = [const { Vec::new() }; 4];
    // In blocks, so that each host also pays for the work that it does between its calls.
    for block in 0..LOOKUPS / 100 {
        for ((_, cordon), samples) in hosts.iter().zip(&mut samples) {
            for n in 100 * block..100 * (block + 1) {
                let request =
                    Request::new(format!("SELECT * FROM customer WHERE c_custkey = {}", 1 + n * 7919 % 15_000));
                samples.push(1e3 * milliseconds(async { assert!(cordon.query(request).await.data.is_some()) }).await);
            }
        }
    }
    let medians = samples.map(|mut samples| percentile(&mut samples, 50));
    println!("\nKey look-up with gates, in µs, p50 of {LOOKUPS}");
    hosts.iter().zip(medians).for_each(|((label, _), median)| println!("{label:<24}{median:>8.0}"));
    println!("The gate adds, under a scope: {}", verdict(medians[3] - medians[2], 100.0));
    println!("Without one, where it also brings the analysis: {}", verdict(medians[1] - medians[0], 100.0));
}
