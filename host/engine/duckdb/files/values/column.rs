//! Settles a column's type from all of its values. What cannot be told for sure stays text, with a note.

use std::borrow::Cow;

use super::super::Options;
use super::{Format, Order, Parsed, Shape, TEXT_MARK, Tally, date, is_digits, is_null_marker, number};
use crate::schema::Note;

/// A format is given up after this many values that do not fit it, if fewer do.
const MOST_MISSES: u64 = 100;

const SET_DECIMAL: &str = "To say which is meant, set ?decimal=point or ?decimal=comma in the URL.";
const SET_DATES: &str = "To say which is meant, set ?dates=dmy or ?dates=mdy in the URL.";
const SET_TEXT: &str = "If they are versions or codes, name the column in ?text= in the URL.";
const CONVERT: &str = "It sorts and compares as text. Convert it with TRY_CAST or try_strptime, or correct the file.";

pub(in super::super) struct Column {
    candidates: Vec<Candidate>,
    null_markers: Tally,
    has_spaces: bool,
    pub(in super::super) has_values: bool,
}

struct Candidate {
    format: Format,
    shape: Shape,
    hits: u64,
    /// Of the hits, if they are numbers.
    sum: f64,
    misses: Tally,
    /// Misses that a person would still take for a number or a date.
    near_misses: u64,
    /// Misses that are all digits, such as `007`.
    codes: u64,
}

/// What the rest of the file says about its decimal mark.
#[derive(Default)]
pub(in super::super) struct Context {
    /// The one that all other columns with fractions have.
    pub(in super::super) mark: Option<char>,
    /// Whether the file is of a kind that often has decimal commas.
    pub(in super::super) doubts_point: bool,
}

pub(in super::super) struct Typed {
    pub(in super::super) sql: String,
    /// None for text.
    pub(in super::super) format: Option<Format>,
    /// Whether DuckDB reads its values right as they stand in the file.
    pub(in super::super) is_as_written: bool,
    pub(in super::super) notes: Vec<Note>,
}

impl Column {
    pub(in super::super) fn new(options: &Options) -> Self {
        let marks = options.decimal.map_or(vec!['.', ','], |mark| vec![mark]);
        Self::with([Format::Boolean].into_iter().chain(marks.into_iter().map(Format::Number)), options)
    }

    /// For JSON's strings, where a number that was put in quotes is meant as text.
    pub(in super::super) fn of_dates(options: &Options) -> Self {
        Self::with([], options)
    }

    fn with(formats: impl IntoIterator<Item = Format>, options: &Options) -> Self {
        let orders = options.dates.map_or(date::ORDERS.into(), |order| vec![order]);
        let candidates = formats.into_iter().chain(orders.into_iter().map(Format::Date)).map(Candidate::new).collect();
        Self { candidates, null_markers: Tally::default(), has_spaces: false, has_values: false }
    }

    /// An empty cell is NULL in any type.
    pub(in super::super) fn add(&mut self, cell: &str, line: u64) {
        if cell.is_empty() {
            return;
        }
        let (text, mut is_value) = (cell.trim(), false);
        (self.has_values, self.has_spaces) = (true, self.has_spaces || text.len() < cell.len());
        for candidate in self.candidates.iter_mut().filter(|candidate| !candidate.is_given_up()) {
            match candidate.format.parse(text) {
                Some(parsed) => candidate.add_hit(&parsed),
                None if !is_value && is_null_marker(text) => return self.null_markers.add(line),
                None => candidate.add_miss(text, line),
            }
            is_value = true;
        }
    }

    /// How many numbers it holds, if `cell` is their sum.
    pub(in super::super) fn count_if_sum_is(&self, cell: &str) -> Option<u64> {
        let is_sum = |candidate: &&Candidate| {
            let number = candidate.format.parse(cell.trim()).and_then(|parsed| parsed.text.parse::<f64>().ok());
            // The values may have been rounded after they were summed.
            let slack = if candidate.shape.digits.has_fraction() { candidate.sum.abs() / 1e4 } else { 0.0 };
            number.is_some_and(|number| number != 0.0 && (number - candidate.sum).abs() <= slack)
        };
        self.fitting().find(is_sum).map(|candidate| candidate.hits)
    }

    /// Whether its numbers are about those by which spreadsheets count the days of 1950 to 2065.
    pub(in super::super) fn may_count_days(&self) -> bool {
        self.fitting().any(|candidate| (18_000.0..60_000.0).contains(&(candidate.sum / candidate.hits as f64)))
    }

    /// The decimal mark, if this column leaves no doubt about it.
    pub(in super::super) fn mark(&self) -> Option<char> {
        match self.fitting().collect::<Vec<_>>()[..] {
            [Candidate { format: Format::Number(mark), shape, .. }] if shape.digits.has_fraction() => Some(*mark),
            _ => None,
        }
    }

    pub(in super::super) fn settle(&self, context: &Context) -> Typed {
        let mut notes = Vec::new();
        let chosen = self.choose(context, &mut notes);
        let Some((candidate, sql)) = chosen.and_then(|chosen| Some((chosen, chosen.sql_type(&mut notes)?))) else {
            return Typed::text(notes);
        };
        if self.null_markers.count > 0 {
            let detail = format!("a mark such as n/a or #N/A is read as NULL, on {}", self.null_markers.lines());
            notes.push(Note::new(detail, "Aggregates leave those rows out."));
        }
        if candidate.shape.digits.may_be_versions() {
            notes.push(Note::new("it is read as numbers, so 1.10 would be the same as 1.1", SET_TEXT));
        }
        let is_as_written = !candidate.shape.is_respelled && self.null_markers.count == 0 && !self.has_spaces;
        Typed { sql, format: Some(candidate.format), is_as_written, notes }
    }

    fn fitting(&self) -> impl Iterator<Item = &Candidate> {
        self.candidates.iter().filter(|candidate| candidate.hits > 0 && candidate.misses.count == 0)
    }

    fn choose(&self, context: &Context, notes: &mut Vec<Note>) -> Option<&Candidate> {
        let mut fitting = self.fitting();
        let Some(first) = fitting.next() else {
            let nearest = self.candidates.iter().min_by_key(|candidate| (candidate.rank(), candidate.misses.count));
            notes.extend(nearest.and_then(Candidate::note_on_misses));
            return None;
        };
        let rival = fitting.next().filter(|_| first.shape.depends_on_format);
        let is_named = self.candidates.iter().all(|candidate| candidate.format != first.format.rival());
        let mut stay_text = |why: &str, remedy: &str| {
            notes.push(Note::new(format!("it is text, since {why}"), remedy));
            None
        };
        let chosen = match (first.format, rival) {
            _ if is_named => return Some(first),
            (Format::Date(_), Some(_)) => return stay_text("day and month cannot be told apart", SET_DATES),
            (Format::Date(_), _) if first.shape.date.has_short_year => {
                return stay_text("its dates have years of two digits", SET_DATES);
            }
            (Format::Number(_), Some(comma)) if context.mark == Some(',') => comma,
            (Format::Number(_), Some(_)) if context.mark.is_none() && first.shape.is_respelled => {
                return stay_text("its commas may be decimal marks or stand between thousands", SET_DECIMAL);
            }
            // Ids have dots between groups of digits too.
            (Format::Number(','), _) if !first.shape.digits.has_fraction() && context.mark != Some(',') => return None,
            _ => first,
        };
        let is_doubtful = rival.is_some() && context.doubts_point && context.mark.is_none();
        notes.extend(chosen.assumption().filter(|_| chosen.shape.is_respelled || is_doubtful));
        Some(chosen)
    }
}

impl Candidate {
    fn new(format: Format) -> Self {
        Self { format, shape: Shape::default(), hits: 0, sum: 0.0, misses: Tally::default(), near_misses: 0, codes: 0 }
    }

    fn is_given_up(&self) -> bool {
        self.misses.count > self.hits.max(MOST_MISSES)
    }

    fn add_hit(&mut self, parsed: &Parsed<'_>) {
        self.hits += 1;
        self.shape.add(parsed.shape);
        if let Format::Number(_) = self.format {
            self.sum += parsed.text.parse().unwrap_or(0.0);
        }
    }

    fn add_miss(&mut self, text: &str, line: u64) {
        self.misses.add(line);
        match self.format {
            Format::Number(_) if is_digits(text.trim_start_matches('+')) => self.codes += 1,
            Format::Number(_) => self.near_misses += u64::from(number::resembles(text)),
            Format::Date(_) => self.near_misses += u64::from(date::resembles(text)),
            Format::Boolean => {}
        }
    }

    /// Zero if most values look as if they had this format.
    fn rank(&self) -> u8 {
        u8::from(self.hits + self.near_misses <= self.misses.count - self.near_misses)
    }

    fn note_on_misses(&self) -> Option<Note> {
        let what = match self.format {
            Format::Boolean => "true or false",
            Format::Number(_) => "a plain number",
            Format::Date(_) => "a date like the others",
        };
        let detail = format!("it is text, since the value on line {} is not {what}", self.misses.first_line);
        (self.rank() == 0 && self.misses.count > self.codes).then(|| Note::new(detail, CONVERT))
    }

    fn assumption(&self) -> Option<Note> {
        let (detail, remedy) = match self.format {
            Format::Number(',') => ("numbers are read with a decimal comma", SET_DECIMAL),
            Format::Number(_) => ("numbers are read with a decimal point", SET_DECIMAL),
            Format::Date(Order::DayFirst) if self.shape.depends_on_format => ("dates are read day first", SET_DATES),
            Format::Date(_) if self.shape.depends_on_format => ("dates are read month first", SET_DATES),
            Format::Date(_) => ("it is read as dates", "Write a date in SQL as '2024-01-31'."),
            Format::Boolean => return None,
        };
        Some(Note::new(detail, remedy))
    }

    /// None for text.
    fn sql_type(&self, notes: &mut Vec<Note>) -> Option<String> {
        let (sql, why_not) = match self.format {
            Format::Boolean => (Some("BOOLEAN".to_owned()), None),
            Format::Number(_) => (
                self.shape.digits.sql_type(),
                self.shape.digits.has_fraction().then_some("no number keeps all its digits"),
            ),
            Format::Date(_) => {
                (self.shape.date.sql_type().map(str::to_owned), Some("only some of its times have a zone"))
            }
        };
        if sql.is_none() {
            *notes = Vec::from_iter(why_not.map(|why| Note::new(format!("it is text, since {why}"), CONVERT)));
        }
        sql
    }
}

impl Typed {
    pub(in super::super) fn text(notes: Vec<Note>) -> Self {
        Self { sql: "VARCHAR".to_owned(), format: None, is_as_written: true, notes }
    }

    /// A cell as DuckDB reads it. It is empty for NULL.
    pub(in super::super) fn respell<'a>(&self, cell: &'a str) -> Cow<'a, str> {
        match self.format.filter(|_| !self.is_as_written) {
            Some(format) => format.parse(cell.trim()).map(|parsed| parsed.text).unwrap_or_default(),
            None => cell.trim_start_matches(TEXT_MARK).into(),
        }
    }
}
