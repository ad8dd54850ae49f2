//! Finds a statement's loops in its bytecode: <https://sqlite.org/opcode.html>.
//!
//! EXPLAIN QUERY PLAN would be easier to read, but it names a table only by its alias, also inside a view.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

use super::failure::Failure;
use super::instance::Connection;
use crate::engine::{Loop, Plan, Statement};
use crate::envelope::Value;

/// In P5 of the instruction that closes a loop.
const FULL_SCAN: i64 = 1;
/// The search for the heaviest loops is quadratic.
const MOST_LOOPS: usize = 512;

#[derive(Default)]
pub(super) struct Program {
    tables_by_root: HashMap<i64, String>,
    /// The table that each cursor was last opened on, itself or through an index.
    cursors: HashMap<i64, String>,
    /// The cursor of an automatic index, whose table is the next to be scanned.
    indexing: Option<i64>,
    yields: HashSet<i64>,
    loops: Vec<(RangeInclusive<i64>, Loop)>,
    /// Stretches that run only the first time that they are reached.
    run_once: Vec<RangeInclusive<i64>>,
    is_recursive: bool,
    has_sort: bool,
}

pub(super) fn read(connection: &mut Connection<'_>, statement: &Statement) -> Result<Plan, Failure> {
    let mut program = Program::default();
    connection.for_each_row("SELECT rootpage, tbl_name FROM sqlite_schema", &[], |row| {
        if let [Value::Integer(root), Value::Text(table)] = row {
            program.tables_by_root.insert(*root, table.clone());
        }
    })?;
    connection
        .for_each_row(&format!("EXPLAIN {}", statement.sql_to_run()), &statement.params, |row| program.take(row))?;
    Ok(Plan {
        heaviest_loops: program.heaviest_loops(),
        is_recursive: program.is_recursive,
        has_sort: program.has_sort,
    })
}

impl Program {
    pub(super) fn take(&mut self, instruction: &[Value]) {
        use Value::{Integer, Text};

        let [Integer(address), Text(opcode), Integer(p1), Integer(p2), _, _, p5, comment] = instruction else { return };
        let walk =
            |table: Option<&String>, is_full_scan| (*p2..=*address, Loop { table: table.cloned(), is_full_scan });
        match &**opcode {
            "OpenRead" | "ReopenIdx" => {
                self.cursors.extend(self.tables_by_root.get(p2).map(|table| (*p1, table.clone())))
            }
            "OpenEphemeral" => self.is_recursive |= comment.as_str().is_some_and(|text| text.ends_with("Queue table")),
            "OpenAutoindex" => self.indexing = Some(*p1),
            "Rewind" => self.cursors.extend(self.indexing.take().zip(self.cursors.get(p1).cloned())),
            "SorterOpen" => self.has_sort = true,
            "Once" => self.run_once.push(*address..=*p2),
            "Next" | "Prev" => self.loops.push(walk(self.cursors.get(p1), p5.as_i64() == Some(FULL_SCAN))),
            "VNext" => self.loops.push(walk(None, true)),
            // A loop over a subquery that is run row by row starts with a Yield.
            "Yield" => _ = self.yields.insert(*address),
            "Goto" if p2 < address && self.yields.contains(p2) => self.loops.push(walk(None, true)),
            _ => {}
        }
    }

    /// A full scan counts for twice a search.
    pub(super) fn heaviest_loops(&self) -> Vec<Loop> {
        let loops = &self.loops[..self.loops.len().min(MOST_LOOPS)];
        let nest_around = |(inner, _): &(RangeInclusive<i64>, Loop)| -> Vec<Loop> {
            let once = self.run_once.iter().filter(|once| once.contains(inner.start()) && inner.end() < once.end());
            let floor = once.map(|once| *once.start()).max().unwrap_or(0).min(i64::MAX - 1);
            let repeats = |outer: &RangeInclusive<i64>| {
                (floor + 1..=*inner.start()).contains(outer.start()) && outer.contains(inner.end())
            };
            // A loop is listed where it closes, and so after those inside it.
            loops.iter().rev().filter(|(outer, _)| repeats(outer)).map(|(_, walk)| walk.clone()).collect()
        };
        let weight = |nest: &Vec<Loop>| nest.iter().map(|walk| 1 + usize::from(walk.is_full_scan)).sum::<usize>();
        loops.iter().rev().map(nest_around).max_by_key(weight).unwrap_or_default()
    }
}
