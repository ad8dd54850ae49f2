//! How many rows a statement's loops will visit. SQLite's own guess takes every table to have a million.

use std::collections::HashMap;
use std::sync::Arc;

use super::Sqlite;
use super::plan::{Program, ROOT_PAGES};
use crate::call::{Call, Fault};
use crate::dialect::Dialect;
use crate::engine::estimate::explain;
use crate::engine::{Loop, Reach, Statement, ask};
use crate::gates::Estimate;
use crate::threads::WORKERS;

/// These two are what SQLite itself assumes without statistics.
const ROWS_WITH_ONE_KEY: f64 = 10.0;
const SHARE_IN_A_RANGE: f64 = 0.25;
const MOST_COUNTED: u32 = 100_000;
/// Of one number, with its key.
const SMALLEST_ROW_BYTES: f64 = 8.0;

/// None for a recursive statement, whose work its text does not show.
pub(super) async fn of(
    engine: &Sqlite,
    call: &Arc<Call>,
    explained: &Arc<Statement>,
) -> Result<Option<Estimate>, Fault> {
    let Some(Ok(instructions)) = explain(engine, call, explained).await?.map(|rows| rows.into_whole()) else {
        return Ok(None);
    };
    let root_pages = ask(engine, call, ROOT_PAGES).await;
    let reading = WORKERS.run(move || {
        let mut program = Program::default();
        root_pages.iter().for_each(|row| program.take_root_page(row));
        instructions.iter().for_each(|instruction| program.take(instruction));
        program.all_nests().filter(|_| !root_pages.is_empty())
    });
    let Some(nests) = reading.await else { return Ok(None) };

    let mut sizes = HashMap::new();
    for table in nests.iter().flatten().filter_map(|walk| walk.table.as_deref()) {
        if !sizes.contains_key(table) {
            let Some(rows) = rows_in(engine, call, table).await else { return Ok(None) };
            sizes.insert(table, rows);
        }
    }
    // A subquery's rows come from the tables, so the largest of those stands for it.
    let largest = sizes.values().copied().fold(ROWS_WITH_ONE_KEY, f64::max);
    let visits = |walk: &Loop| {
        let size = walk.table.as_deref().map_or(largest, |table| sizes[table]);
        let reached = match walk.reach {
            Reach::All => size,
            Reach::Range => ROWS_WITH_ONE_KEY.max(size * SHARE_IN_A_RANGE),
            Reach::Key => ROWS_WITH_ONE_KEY,
        };
        reached.min(size).max(1.0)
    };
    let cost = nests.iter().map(|nest| nest.iter().map(visits).product::<f64>()).sum::<f64>();
    Ok(Some(Estimate { cost: cost.max(1.0), rows: None }))
}

/// Counting a large table would take as long as a scan, so that gets the most rows that it can have.
async fn rows_in(engine: &Sqlite, call: &Call, table: &str) -> Option<f64> {
    let number = async |sql: String| ask(engine, call, &sql).await.first()?.first()?.as_f64();
    let table = Dialect::Sqlite.quote(table);
    let counted = number(format!("SELECT 1.0 * count(*) FROM (SELECT 1 FROM {table} LIMIT {MOST_COUNTED})")).await?;
    if counted < MOST_COUNTED.into() {
        return Some(counted);
    }
    let file_bytes =
        number("SELECT 1.0 * page_count * page_size FROM pragma_page_count, pragma_page_size".into()).await?;
    let rowids =
        number(format!("SELECT 1.0 + (SELECT max(_rowid_) FROM {table}) - (SELECT min(_rowid_) FROM {table})")).await;
    Some(rowids.unwrap_or(f64::MAX).min(file_bytes / SMALLEST_ROW_BYTES).max(counted))
}
