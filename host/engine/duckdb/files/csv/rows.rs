//! Tells a table's rows from the records between and below them.

use std::collections::{BTreeMap, VecDeque};

use super::super::error::ReadError;
use super::super::values::{Tally, is_null_marker, is_typed};
use super::layout::Layout;
use super::records::{Dialect, Quoting, Record, Records};
use crate::schema::Note;

const MOST_FOOTER_RECORDS: usize = 20;
/// A row costs time for each column, however short it is in the file.
const CELLS_IN_A_TURN: usize = 32 * 1024;

/// What is not as in a clean file.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Oddity {
    Footer,
    Total,
    KeptTotal,
    KeptFooter,
    RepeatedHeader,
    Rule,
    Empty,
    Short,
    Long,
    StrayQuote,
    RowsInValue,
    Spaces,
}

pub(super) struct Rows<'a> {
    layout: &'a Layout,
    dialect: Dialect,
    keeps_footer: bool,
    pub(super) oddities: BTreeMap<Oddity, Tally>,
    /// They are the footer, unless a row follows.
    held: VecDeque<Record>,
    /// The empty records since the last row.
    empty: Tally,
    last_row_is_prose: Option<u64>,
}

impl<'a> Rows<'a> {
    pub(super) fn new(layout: &'a Layout, dialect: Dialect, keeps_footer: bool) -> Self {
        let (oddities, held, empty) = Default::default();
        Self { layout, dialect, keeps_footer, oddities, held, empty, last_row_is_prose: None }
    }

    pub(super) fn visit_all(
        &mut self,
        records: &mut Records<'_>,
        mut visit: impl FnMut(&Record) -> Result<(), ReadError>,
    ) -> Result<(), ReadError> {
        let (mut record, mut ends_with_delimiters, mut cells) = (Record::default(), false, 0);
        while records.read(&mut record)? {
            cells += self.layout.width;
            if cells > CELLS_IN_A_TURN {
                cells = 0;
                records.take_turn()?;
            }
            if record.line < self.layout.first_line {
                records.is_regular &= !record.was_trimmed;
            } else if record.is_empty() {
                self.empty.add(record.line);
                ends_with_delimiters = record.len() > 1;
                // DuckDB skips only bare line breaks, and those only if the table has several columns.
                records.is_regular &= record.len() == 1 && !record.was_trimmed && self.layout.width > 1;
            } else if record.line == self.layout.first_line && record.is_rule() {
                self.note(Oddity::Rule, record.line);
            } else if self.is_repeated_header(&record) {
                self.note(Oddity::RepeatedHeader, record.line);
            } else if self.may_be_footer(&record) {
                self.held.push_back(record.clone());
                self.release(MOST_FOOTER_RECORDS, &mut visit)?;
            } else {
                self.release(0, &mut visit)?;
                self.note_empty();
                self.check(&record)?;
                visit(&record)?;
            }
        }
        if ends_with_delimiters && self.held.is_empty() {
            self.note_empty();
        }
        std::mem::take(&mut self.held).into_iter().for_each(|record| self.note(Oddity::Footer, record.line));
        self.last_row_is_prose.into_iter().for_each(|line| self.note(Oddity::KeptFooter, line));
        Ok(())
    }

    pub(super) fn note(&mut self, oddity: Oddity, line: u64) {
        self.oddities.entry(oddity).or_default().add(line);
    }

    fn note_empty(&mut self) {
        let Tally { count, first_line } = std::mem::take(&mut self.empty);
        if count > 0 {
            self.oddities.entry(Oddity::Empty).or_insert(Tally { count: 0, first_line }).count += count;
        }
    }

    /// Takes held records for rows, until only `keep` are left.
    fn release(
        &mut self,
        keep: usize,
        visit: &mut impl FnMut(&Record) -> Result<(), ReadError>,
    ) -> Result<(), ReadError> {
        while self.held.len() > keep
            && let Some(record) = self.held.pop_front()
        {
            self.check(&record)?;
            visit(&record)?;
        }
        Ok(())
    }

    /// Where files were joined end to end. In a table of text, it may be a row.
    fn is_repeated_header(&self, record: &Record) -> bool {
        self.layout.header.as_ref().is_some_and(|header| header.has_same_cells_as(record))
            && self.layout.is_typed.contains(&true)
    }

    /// Whether it is one, if no row comes after it.
    fn may_be_footer(&self, record: &Record) -> bool {
        // In a file with empty lines between its rows, one more sets nothing apart.
        let follows_gap = self.empty.count > 0 && !self.oddities.contains_key(&Oddity::Empty);
        let (is_set_apart, is_alone) = (follows_gap || !self.held.is_empty(), record.filled().nth(1).is_none());
        let Some((place, first)) = record.cells().enumerate().find(|(_, cell)| !cell.is_empty()) else { return false };
        if self.keeps_footer || !(is_set_apart || is_alone) || is_typed(first) || is_null_marker(first) {
            return false;
        }
        // As in `(2 rows)` and `(2 rows affected)`.
        if is_alone && first.starts_with('(') && first.ends_with(')') && first.contains(" row") {
            return true;
        }
        let is_out_of_place = self.layout.is_typed.get(place) == Some(&true);
        if is_set_apart {
            return is_out_of_place || 2 * record.filled().count() <= self.layout.usual_values;
        }
        let is_remark = first.contains([':', '(']) || first.matches(' ').count() > 1;
        self.layout.width > 1 && ((is_out_of_place && first.contains([' ', ':'])) || (is_remark && record.len() == 1))
    }

    fn check(&mut self, row: &Record) -> Result<(), ReadError> {
        let (width, line) = (self.layout.width, row.line);
        if row.len() > width && row.cells().skip(width).any(|cell| !cell.is_empty()) {
            return Err(ReadError::malformed(
                format!("line {line} has {} values, and the table has {width} columns", row.len()),
                "Put a value that holds the delimiter in quotes. If the layout was misjudged, set ?delimiter= or \
                 ?header= in the URL.",
            ));
        }
        // It may be a part of a value that spans lines.
        if row.len() < width && self.dialect.quoting == Quoting::WithStrays {
            return Err(ReadError::StrayQuote(line));
        }
        let delimiters = || row.cells().map(|cell| cell.matches(self.dialect.delimiter).count()).sum::<usize>();
        let holds_rows = row.line_breaks > 0 && width > 1 && delimiters() == row.line_breaks * (width - 1);
        let found = [
            (Oddity::Short, row.len() < width),
            (Oddity::Long, row.len() > width),
            (Oddity::StrayQuote, row.has_stray_quote),
            (Oddity::RowsInValue, holds_rows && self.dialect.sheet_width.is_none()),
            (Oddity::Spaces, row.was_trimmed),
        ];
        found.into_iter().filter(|(_, is_found)| *is_found).for_each(|(oddity, _)| self.note(oddity, line));
        let is_prose = width > 1 && row.filled().nth(1).is_none() && row.cell(0).matches(' ').count() > 1;
        self.last_row_is_prose = (is_prose && row.len() == width && !self.keeps_footer).then_some(line);
        Ok(())
    }
}

impl Oddity {
    /// Whether the file is read as it stands all the same.
    pub(super) fn is_only_noted(self) -> bool {
        matches!(self, Self::KeptTotal | Self::KeptFooter | Self::RowsInValue | Self::Empty)
    }

    pub(super) fn note(self, tally: Tally) -> Note {
        const KEEP: &str = "To keep it as a row, set ?footer=false in the URL.";
        const CHECK: &str = "Check the file there.";
        const FILTER: &str = "If it is no data, leave it out with WHERE.";
        let (what, remedy) = match self {
            Self::Footer => ("a footer is skipped", KEEP),
            Self::Total => ("a row of totals is skipped", KEEP),
            Self::KeptTotal => ("what looks like a total is kept as a row", FILTER),
            Self::KeptFooter => ("what may be a footer is kept as a row", FILTER),
            Self::RepeatedHeader => ("a repeated header is skipped", "Nothing needs to be done."),
            Self::Rule => ("a rule below the header is skipped", "Nothing needs to be done."),
            Self::Empty => ("an empty row is skipped", "Nothing needs to be done."),
            Self::Short => ("a row with too few values is filled up with NULL", CHECK),
            Self::Long => ("a row has more delimiters than the header, so its values may have moved", CHECK),
            Self::StrayQuote => ("a quote that encloses no value is kept as text", CHECK),
            Self::RowsInValue => ("a value in quotes spans lines that look like rows", CHECK),
            Self::Spaces => ("spaces around a value are removed", "Put a value in quotes to keep its spaces."),
        };
        Note::new(format!("{what}, on {}", tally.lines()), remedy)
    }
}
