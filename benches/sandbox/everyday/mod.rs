//! Everyday SQL of many kinds, beside stock native SQLite with the same cache.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use rusqlite::Connection;
use rusqlite::types::Value as NativeValue;
use sqlcordon::{Overrides, Request, Value};

use crate::{host, milliseconds, native_rows, native_with_cache_of, percentile, verdict};

const ROUNDS: usize = 7;
/// The two sides have different libraries for `sin` and the like, which may differ in the last digits.
const TOLERANCE: f64 = 1e-12;

pub async fn run() {
    let database = database();
    let cordon = host(&database, Overrides::new());
    let native = native_with_cache_of(&cordon, &database);

    println!("\nEveryday SQL, in ms, median of {ROUNDS} interleaved rounds");
    println!("{:<32}{:>10}{:>10}{:>8}", "", "native", "guest", "ratio");
    let mut by_kind: BTreeMap<&str, Vec<f64>> = BTreeMap::new();
    for (name, sql) in queries() {
        let answer = async || cordon.query(Request::new(sql)).await.into_result().expect(name).rows;
        let (ours, theirs) = (answer().await, native_rows(&native, sql).expect(name));
        let is_same = ours.len() == theirs.len() && ours.iter().flatten().zip(theirs.iter().flatten()).all(are_same);
        assert!(is_same && !ours.is_empty(), "{name}: {ours:?}, and natively {theirs:?}");

        let mut samples = [const { Vec::new() }; 2];
        for _ in 0..ROUNDS {
            samples[0].push(milliseconds(async { native_rows(&native, sql) }).await);
            samples[1].push(milliseconds(answer()).await);
        }
        let [native, guest] = samples.map(|mut samples| percentile(&mut samples, 50));
        println!("{name:<32}{native:>10.1}{guest:>10.1}{:>8.2}", guest / native);
        by_kind.entry(name.split(':').next().unwrap_or(name)).or_default().push(guest / native);
    }
    let kinds = by_kind.iter().map(|(kind, ratios)| format!("{kind} {:.2}", geometric_mean(ratios)));
    println!("By kind: {}", Vec::from_iter(kinds).join(", "));
    let mut all = Vec::from_iter(by_kind.into_values().flatten());
    println!("Geometric mean of {}: {}", all.len(), verdict(geometric_mean(&all), 1.1));
    println!("Worst: {}", verdict(percentile(&mut all, 100), 1.6));
}

fn queries() -> impl Iterator<Item = (&'static str, &'static str)> {
    let lines = include_str!("queries.sql").lines();
    let pairs = lines.clone().zip(lines.skip(1));
    pairs.filter_map(|(comment, sql)| Some((comment.strip_prefix("-- ")?, sql)).filter(|_| !sql.is_empty()))
}

/// It is made once for each version of its recipe.
fn database() -> PathBuf {
    let recipe = include_str!("data.sql");
    let name = format!("everyday-{:08x}.sqlite", crc32fast::hash(recipe.as_bytes()));
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join(name);
    if !path.exists() {
        let unfinished = tempfile::NamedTempFile::new_in(env!("CARGO_TARGET_TMPDIR")).expect("a new file");
        Connection::open(unfinished.path()).and_then(|new| new.execute_batch(recipe)).expect("the rows to load");
        unfinished.persist(&path).expect("the file to move");
    }
    path
}

fn are_same(pair: (&Value, &NativeValue)) -> bool {
    match pair {
        (Value::Null, NativeValue::Null) => true,
        (Value::Integer(ours), NativeValue::Integer(theirs)) => ours == theirs,
        (Value::Real(ours), NativeValue::Real(theirs)) => (ours - theirs).abs() <= TOLERANCE * theirs.abs(),
        (Value::Text(ours), NativeValue::Text(theirs)) => ours == theirs,
        _ => false,
    }
}

fn geometric_mean(ratios: &[f64]) -> f64 {
    (ratios.iter().map(|ratio| ratio.ln()).sum::<f64>() / ratios.len() as f64).exp()
}
