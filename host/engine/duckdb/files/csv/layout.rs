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
    /// How many cells of a row are not empty, as a rule.
    pub(super) usual_values: usize,
    /// For each column, whether it mostly holds numbers or dates.
    pub(super) is_typed: Vec<bool>,
}

impl Layout {
    pub(super) fn find(sample: &[Record], given: Option<Header>, notes: &mut Vec<Note>) -> Result<Self, ReadError> {
        let is_hint = |record: &Record| record.line == 1 && delimiter::hinted_by(record.cell(0)).is_some();
        let is_rule = |record: &Record| record.line > 1 && record.is_rule();
        let records: Vec<&Record> =
            sample.iter().filter(|record| !record.is_empty() && !is_hint(record) && !is_rule(record)).collect();
        let start = match given {
            Some(Header::AtLine(line)) => records.iter().position(|record| record.line >= line),
            Some(Header::Absent) => (!records.is_empty()).then_some(0),
            None => start_of_table(&records),
        };
        let Some((top, below)) = start.and_then(|start| records[start..].split_first()) else {
            return Err(match given.filter(|_| !records.is_empty()) {
                Some(_) => ReadError::malformed("no header is at the line that was named", SET_HEADER),
                None => ReadError::empty(),
            });
        };
        if records[0].line < top.line && given.is_none() {
            notes.push(Note::new(format!("what stands above line {} is skipped as a title", top.line), SET_HEADER));
        }

        let is_typed = typed_columns(below);
        let has_header =
            given.map_or_else(|| is_header(top, below, &is_typed), |given| !matches!(given, Header::Absent));
        let differs = is_typed.contains(&true) || starts_differently(top, below);
        if given.is_none() && !(has_header && is_names(top) && differs && !is_like_rows(top, below)) {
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
            usual_values: median_filled(&below[..below.len().div_ceil(2)]),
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

/// As `city` does above `Oslo` and `Lima`. Nothing else tells a header from a row of words.
fn starts_differently(top: &Record, rows: &[&Record]) -> bool {
    let case = |cell: &str| cell.chars().next().map(|c| (c.is_lowercase(), c.is_uppercase()));
    let stands_out = |(place, name)| case(name).is_some() && rows.iter().all(|row| case(row.cell(place)) != case(name));
    top.cells().enumerate().any(stands_out)
}

/// Whether it has an id, a time or an address above others of those.
fn is_like_rows(top: &Record, rows: &[&Record]) -> bool {
    let is_code = |cell: &str| cell.contains('@') || cell.bytes().filter(u8::is_ascii_digit).count() > 2;
    let is_text_code = |cell: &str| is_code(cell) && !is_typed(cell);
    !rows.is_empty()
        && (0..top.len()).any(|place| is_code(top.cell(place)) && rows.iter().all(|row| is_text_code(row.cell(place))))
}

fn median_filled(records: &[&Record]) -> usize {
    let mut counts: Vec<usize> = records.iter().map(|record| filled(record)).collect();
    counts.sort_unstable();
    counts.get(counts.len() / 2).copied().unwrap_or(0)
}

/// The place of the header, or of the first row if there is none.
fn start_of_table(records: &[&Record]) -> Option<usize> {
    let lower_half = &records[records.len() / 2..];
    let (usual, width) = (median_filled(lower_half), lower_half.first()?.len());
    let is_full = |record: &Record| filled(record) >= usual;
    let is_comment = |record: &Record| record.cell(0).starts_with("# ");
    let is_title = |record: &Record| {
        // A header may leave names out, as pandas does for its index, but not the last.
        let is_short =
            2 * filled(record) <= usual && (record.len() < width || record.cell(record.len() - 1).is_empty());
        let is_label = record.cell(0).ends_with(':') && !record.filled().all(|cell| cell.ends_with(':'));
        is_short || is_label || (is_comment(record) && (record.len() == 1 || record.len() != width))
    };
    let top = &records[..records.len().min(MOST_TITLE_RECORDS)];
    let first = top.iter().position(|record| !is_title(record)).unwrap_or(0);

    // A longer title shows only by the names that follow it, above numbers or dates.
    let follows_gap = |place: usize| {
        let above = records[place - 1];
        records.get(place).is_some_and(|record| record.line > above.line + above.line_breaks as u64 + 1)
    };
    let is_later_header = |&place: &usize| {
        let is_set_apart = follows_gap(place) && !follows_gap(place + 1);
        is_full(records[place])
            && (is_set_apart || top[first..place].iter().all(|title| !is_full(title) || is_comment(title)))
            && typed_columns(&records[place + 1..]).contains(&true)
    };
    let before_rows = top.iter().skip(first).take_while(|record| is_names(record) || !is_full(record)).count();
    Some((first + 1..first + before_rows).find(is_later_header).unwrap_or(first))
}

/// Above numbers or dates, a header has text, or years or dates where the rows have none.
fn is_header(top: &Record, rows: &[&Record], is_typed_column: &[bool]) -> bool {
    let is_year = |cell: &str| cell.parse().is_ok_and(|year: u16| (1900..2100).contains(&year));
    let stands_out = |place: usize| {
        let cell = top.cell(place);
        let only_here = |is: &dyn Fn(&str) -> bool| is(cell) && !rows.iter().any(|row| is(row.cell(place)));
        !(is_typed(cell) || is_null_marker(cell)) || only_here(&is_year) || only_here(&is_date)
    };
    // As in `name,1,2,3`.
    let numbers: Vec<u64> = top.cells().skip(1).filter_map(|cell| cell.parse().ok()).collect();
    let counts_up = numbers.len() > 2
        && !is_typed(top.cell(0))
        && numbers.windows(2).all(|pair| pair[1].checked_sub(pair[0]) == Some(1));
    is_names(top)
        || counts_up
        || !is_typed_column.contains(&true) && !rows.is_empty()
        || (0..is_typed_column.len()).any(|place| is_typed_column[place] && stands_out(place))
}
