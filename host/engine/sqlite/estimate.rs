//! How many rows a statement's loops will visit. SQLite's own guess takes every table to have a million.

use std::collections::HashMap;
use std::sync::Arc;

use super::plan::{Program, ROOT_PAGES};
use super::{Sqlite, details};
use crate::call::{Call, Fault};
use crate::dialect::Dialect;
use crate::engine::estimate::explain;
use crate::engine::{Loop, Reach, Statement, ask};
use crate::gates::Estimate;
use crate::threads::WORKERS;

/// These two are what SQLite itself assumes without statistics.
const ROWS_WITH_ONE_KEY: f64 = 10.0;
const SHARE_IN_A_RANGE: f64 = 0.25;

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

/// A table without rowids has to be counted.
async fn rows_in(engine: &Sqlite, call: &Call, table: &str) -> Option<f64> {
    let mut rows = ask(engine, call, &details::estimate(table)).await;
    if rows.is_empty() {
        rows = ask(engine, call, &format!("SELECT count(*) FROM {}", Dialect::Sqlite.quote(table))).await;
    }
    Some(rows.first()?.first()?.as_i64()? as f64)
}
