//! Finds a table's header among a file's first records, below any title.

use super::super::error::ReadError;
use super::super::options::Header;
use super::super::values::{is_date, is_null_marker, is_typed};
use super::delimiter;
use super::records::Record;
use crate::schema::Note;

/// A header is looked for in this many records.
const MOST_TITLE_RECORDS: usize = 30;
const SET_HEADER: &str = "If that is wrong, set ?header= in the URL to the header's line, or to false.";

pub(super) struct Layout {
    pub(super) header: Option<Record>,
    /// The rows are the records from this line on.
    pub(super) first_line: u64,
    /// Whether no line stands above the table.
    pub(super) starts_the_file: bool,
    pub(super) width: usize,
    /// For each column, whether it mostly holds numbers or dates.
    pub(super) is_typed: Vec<bool>,
}

impl Layout {
    pub(super) fn find(sample: &[Record], given: Option<Header>, notes: &mut Vec<Note>) -> Result<Self, ReadError> {
        let is_hint = |record: &Record| record.line == 1 && delimiter::hinted_by(record.cell(0)).is_some();
        let records: Vec<&Record> = sample.iter().filter(|record| !record.is_empty() && !is_hint(record)).collect();
        let start = match given {
            Some(Header::AtLine(line)) => records.iter().position(|record| record.line >= line),
            Some(Header::Absent) => (!records.is_empty()).then_some(0),
            None => start_of_table(&records),
        };
        let Some((top, below)) = start.and_then(|start| records[start..].split_first()) else {
            return Err(match given.filter(|_| !records.is_empty()) {
                Some(_) => ReadError::malformed("no header is at the line that was named", SET_HEADER),
                None => ReadError::malformed("it is empty", "Export it again, or remove it."),
            });
        };
        if records[0].line < top.line && given.is_none() {
            notes.push(Note::new(format!("what stands above line {} is skipped as a title", top.line), SET_HEADER));
        }

        let is_typed = typed_columns(below);
        let has_header =
            given.map_or_else(|| is_header(top, below, &is_typed), |given| !matches!(given, Header::Absent));
        if given.is_none() && !(has_header && is_names(top)) {
            let taken_for = if has_header { "the header" } else { "a row, so the columns are numbered" };
            notes.push(Note::new(format!("line {} is taken for {taken_for}", top.line), SET_HEADER));
        }
        // A header can lack names for the last columns, but then every row has those.
        let narrowest = below.iter().filter(|row| filled(row) > 1).map(|row| row.len()).min();
        Ok(Self {
            header: has_header.then(|| (*top).clone()),
            first_line: top.line + u64::from(has_header),
            starts_the_file: top.line == 1,
            width: top.len().max(narrowest.unwrap_or(0)),
            is_typed,
        })
    }
}

fn filled(record: &Record) -> usize {
    record.filled().count()
}

/// Whether it could be a header, and not a row of a table that has numbers or dates.
fn is_names(record: &Record) -> bool {
    record.filled().all(|cell| !is_typed(cell)) && !record.filled().skip(1).any(is_null_marker)
}

fn typed_columns(rows: &[&Record]) -> Vec<bool> {
    let is_mostly_typed = |place: usize| {
        let cells = rows.iter().map(|row| row.cell(place)).filter(|cell| !is_null_marker(cell));
        cells.map(|cell| if is_typed(cell) { 1 } else { -1 }).sum::<i32>() > 0
    };
    (0..rows.iter().map(|row| row.len()).max().unwrap_or(0)).map(is_mostly_typed).collect()
}

/// The place of the header, or of the first row if there is none.
fn start_of_table(records: &[&Record]) -> Option<usize> {
    let lower_half = &records[records.len() / 2..];
    let mut counts: Vec<usize> = lower_half.iter().map(|record| filled(record)).collect();
    counts.sort_unstable();
    let usual = *counts.get(counts.len() / 2)?;
    let is_title = |record: &Record| {
        // A header may leave its first name out, as pandas does for its index.
        let is_short =
            2 * filled(record) <= usual && (usual > 2 || record.cell(record.len() - 1).is_empty() || record.len() == 1);
        is_short || (record.cell(0).starts_with("# ") && (record.len() == 1 || filled(record) != usual))
    };
    let top = &records[..records.len().min(MOST_TITLE_RECORDS)];
    let first = top.iter().position(|record| !is_title(record)).unwrap_or(0);

    // Longer titles show only by names that follow them, above numbers or dates.
    let is_full = |record: &Record| filled(record) >= usual;
    let head = top.iter().take_while(|record| is_names(record) || !is_full(record)).count();
    let is_later_header = |place: &usize| {
        let (record, above) = (records[*place], records[*place - 1]);
        let follows_gap = record.line > above.line + above.line_breaks as u64 + 1;
        let is_set_apart =
            follows_gap || top[first..*place].iter().all(|title| !is_full(title) || title.cell(0).starts_with("# "));
        let has_rows_between = top[first..*place].iter().skip(1).filter(|row| is_full(row)).count() > 0 && !follows_gap;
        is_full(record) && is_set_apart && !has_rows_between && typed_columns(&records[*place + 1..]).contains(&true)
    };
    Some((first + 1..head).find(is_later_header).unwrap_or(first))
}

/// Above numbers or dates, a header has text, or years or dates where the rows have none.
fn is_header(top: &Record, rows: &[&Record], is_typed_column: &[bool]) -> bool {
    let is_year = |cell: &str| cell.parse().is_ok_and(|year: u16| (1900..2100).contains(&year));
    let stands_out = |place: usize| {
        let cell = top.cell(place);
        let only_here = |is: &dyn Fn(&str) -> bool| is(cell) && !rows.iter().any(|row| is(row.cell(place)));
        !(is_typed(cell) || is_null_marker(cell)) || only_here(&is_year) || only_here(&is_date)
    };
    is_names(top)
        || !is_typed_column.contains(&true) && !rows.is_empty()
        || (0..is_typed_column.len()).any(|place| is_typed_column[place] && stands_out(place))
}
