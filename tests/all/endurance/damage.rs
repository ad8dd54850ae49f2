//! Seeded damage to a database, its log and its index, read through the real guest.

use std::collections::BTreeSet;
use std::fs;

use sqlcordon::{Overrides, RefusalKind, Request, SchemaFilter};

use super::rows_of_text;
use crate::support::writer::Writer;
use crate::support::*;

const SUFFIXES: [&str; 3] = ["", "-wal", "-shm"];
const QUERIES: [&str; 3] = [
    "SELECT sum(length(body)) FROM t",
    "SELECT id FROM t WHERE body > '5' ORDER BY body LIMIT 9",
    "PRAGMA integrity_check",
];

/// Headers decide most, so they get most of the blows.
fn damage(bytes: &mut Vec<u8>, random: &mut fastrand::Rng) {
    for _ in 0..random.usize(1..6) {
        let start = [0, random.usize(..bytes.len()) / 512 * 512][random.usize(..2)];
        let at = (start + random.usize(..140)).min(bytes.len() - 1);
        match random.u8(..16) {
            0 => bytes.truncate(random.usize(1..=bytes.len())),
            1..6 => bytes[at..].iter_mut().take(4).for_each(|byte| *byte = 0xFF),
            _ => bytes[at] = random.u8(..),
        }
    }
}

#[tokio::test]
async fn any_damage_gives_rows_or_a_refusal() {
    let database = Database::new(&format!("PRAGMA page_size = 512; PRAGMA journal_mode = WAL; {}", rows_of_text(200)));
    let mut writer = Writer::start(&database.path);
    writer.execute("CREATE INDEX by_body ON t (body); UPDATE t SET body = body || body || body WHERE id % 9 = 0");
    let path = |suffix: &str| format!("{}{suffix}", database.arg());
    let intact = SUFFIXES.map(|suffix| fs::read(path(suffix)).unwrap());
    let limits = Overrides::new().max_fuel(200_000_000).max_memory(32 << 20).timeout(std::time::Duration::from_secs(2));
    let (cordon, mut outcomes) = (host(&database.path, limits), BTreeSet::new());

    // While the writer lives, its index is trusted. Afterwards the log is scanned.
    let mut writer = Some(writer);
    for seed in 0..400 {
        writer.take_if(|_| seed == 200);
        let (mut random, mut files) = (fastrand::Rng::with_seed(seed), intact.clone());
        damage(&mut files[seed as usize % 3], &mut random);
        SUFFIXES.iter().zip(files).for_each(|(suffix, bytes)| fs::write(path(suffix), bytes).unwrap());
        let mut refusals = vec![cordon.describe(Request::schema(SchemaFilter::new())).await.refusal];
        for sql in QUERIES {
            refusals.push(query(&cordon, sql).await.refusal);
        }
        for refusal in refusals {
            let is_ours = |refusal: &sqlcordon::Refusal| refusal.reason.contains("sqlcordon failed");
            assert!(!refusal.as_ref().is_some_and(is_ours), "seed {seed}: {refusal:?}");
            outcomes.insert(refusal.map_or("ok", |refusal| refusal.kind.as_str()));
        }
    }
    assert!(outcomes.contains("ok") && outcomes.contains(RefusalKind::DatabaseFile.as_str()), "{outcomes:?}");
}
