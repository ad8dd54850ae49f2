//! Finds a statement's loops in its bytecode: <https://sqlite.org/opcode.html>.
//!
//! EXPLAIN QUERY PLAN would be easier to read, but it names a table only by its alias, also inside a view.

use std::collections::{HashMap, HashSet};
use std::ops::RangeInclusive;

use super::failure::Failure;
use super::instance::Connection;
use crate::engine::{Loop, Plan, Reach, Statement};
use crate::envelope::Value;

pub(super) const ROOT_PAGES: &str = "SELECT rootpage, tbl_name FROM sqlite_schema";
/// In P5 of the instruction that opens a cursor.
const SEEKS_BY_EQUALITY: i64 = 2;
/// In P5 of the instruction that closes a loop.
const FULL_SCAN: i64 = 1;
/// The search for the heaviest loops is quadratic.
const MOST_LOOPS: usize = 512;

#[derive(Default)]
pub(super) struct Program {
    tables_by_root: HashMap<i64, String>,
    /// The table that each cursor was last opened on, itself or through an index.
    cursors: HashMap<i64, String>,
    /// The cursors on a stored table that are not searched by equality alone.
    ranging: HashSet<i64>,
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
    connection.for_each_row(ROOT_PAGES, &[], |row| program.take_root_page(row))?;
    connection
        .for_each_row(&format!("EXPLAIN {}", statement.sql_to_run()), &statement.params, |row| program.take(row))?;
    Ok(Plan {
        heaviest_loops: program.heaviest_loops(),
        is_recursive: program.is_recursive,
        has_sort: program.has_sort,
    })
}

impl Program {
    pub(super) fn take_root_page(&mut self, row: &[Value]) {
        if let [Value::Integer(root), Value::Text(table)] = row {
            self.tables_by_root.insert(*root, table.clone());
        }
    }

    pub(super) fn take(&mut self, instruction: &[Value]) {
        use Value::{Integer, Text};

        let [Integer(address), Text(opcode), Integer(p1), Integer(p2), _, _, p5, comment] = instruction else { return };
        let walk = |table: Option<&String>, reach| (*p2..=*address, Loop { table: table.cloned(), reach });
        let flags = p5.as_i64().unwrap_or(0);
        match &**opcode {
            "OpenRead" | "ReopenIdx" => {
                self.cursors.extend(self.tables_by_root.get(p2).map(|table| (*p1, table.clone())));
                self.ranging.extend((flags & SEEKS_BY_EQUALITY == 0).then_some(*p1));
            }
            "OpenEphemeral" => self.is_recursive |= comment.as_str().is_some_and(|text| text.ends_with("Queue table")),
            "OpenAutoindex" => self.indexing = Some(*p1),
            "Rewind" => self.cursors.extend(self.indexing.take().zip(self.cursors.get(p1).cloned())),
            "SorterOpen" => self.has_sort = true,
            "Once" => self.run_once.push(*address..=*p2),
            "Next" | "Prev" if flags == FULL_SCAN => self.loops.push(walk(self.cursors.get(p1), Reach::All)),
            "Next" | "Prev" => {
                let reach = if self.ranging.contains(p1) { Reach::Range } else { Reach::Key };
                self.loops.push(walk(self.cursors.get(p1), reach));
            }
            "Count" => {
                self.loops.push((*address..=*address, Loop { table: self.cursors.get(p1).cloned(), reach: Reach::All }))
            }
            "VNext" => self.loops.push(walk(None, Reach::All)),
            // A loop over a subquery that is run row by row starts with a Yield.
            "Yield" => _ = self.yields.insert(*address),
            "Goto" if p2 < address && self.yields.contains(p2) => self.loops.push(walk(None, Reach::All)),
            _ => {}
        }
    }

    /// A full scan counts for twice a search.
    pub(super) fn heaviest_loops(&self) -> Vec<Loop> {
        let weight = |nest: &Vec<Loop>| nest.iter().map(|walk| 1 + usize::from(walk.is_full_scan())).sum::<usize>();
        self.nests().into_iter().max_by_key(weight).unwrap_or_default()
    }

    /// None if they do not tell all of its work.
    pub(super) fn all_nests(&self) -> Option<Vec<Vec<Loop>>> {
        (!self.is_recursive && self.loops.len() <= MOST_LOOPS).then(|| self.nests())
    }

    /// For each loop, those that repeat it, and then itself.
    fn nests(&self) -> Vec<Vec<Loop>> {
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
        loops.iter().rev().map(nest_around).collect()
    }
}
