//! The types of values that a file holds as text.

mod column;
mod date;
mod number;

use std::borrow::Cow;

pub(super) use column::{Column, Context, Typed};
pub(super) use date::Order;
pub(super) use number::Digits;

/// The workbook's guest puts it before text that would lose something as a number, such as `1.10`.
pub(super) const TEXT_MARK: char = '\u{fdd0}';

/// What people and programs write for a missing number or date. In a column of text, these are text.
const NULL_MARKERS: [&str; 11] = ["-", "--", "?", "\\N", "n/a", "na", "nan", "nat", "none", "null", "\u{2013}"];

/// A way to read a column.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Format {
    Boolean,
    /// With this decimal mark.
    Number(char),
    Date(Order),
}

/// A value, spelled as DuckDB reads it.
pub(super) struct Parsed<'a> {
    pub(super) text: Cow<'a, str>,
    pub(super) shape: Shape,
}

/// What one value needs of its column's type, or what all of them do.
#[derive(Clone, Copy, Default)]
pub(super) struct Shape {
    is_respelled: bool,
    /// The other decimal mark, or the other order of day and month, would not give the same value.
    depends_on_format: bool,
    pub(super) digits: Digits,
    date: date::Parts,
}

/// How often something was met, and where first.
#[derive(Clone, Copy, Default)]
pub(super) struct Tally {
    pub(super) count: u64,
    pub(super) first_line: u64,
}

impl Format {
    pub(super) fn parse(self, text: &str) -> Option<Parsed<'_>> {
        match self {
            Self::Boolean => ["true", "false"]
                .iter()
                .any(|word| word.eq_ignore_ascii_case(text))
                .then(|| Parsed { text: text.into(), shape: Shape::default() }),
            Self::Number(mark) => number::parse(text, mark),
            Self::Date(order) => date::parse(text, order),
        }
    }

    /// The format that values of this one can be mistaken for.
    fn rival(self) -> Self {
        match self {
            Self::Boolean => self,
            Self::Number(mark) => Self::Number(if mark == '.' { ',' } else { '.' }),
            Self::Date(Order::DayFirst) => Self::Date(Order::MonthFirst),
            Self::Date(Order::MonthFirst) => Self::Date(Order::DayFirst),
        }
    }
}

impl Shape {
    pub(super) fn add(&mut self, other: Self) {
        self.is_respelled |= other.is_respelled;
        self.depends_on_format |= other.depends_on_format;
        self.digits.add(other.digits);
        self.date.add(other.date);
    }
}

impl Tally {
    pub(super) fn add(&mut self, line: u64) {
        self.first_line = if self.count == 0 { line } else { self.first_line };
        self.count += 1;
    }

    /// As in "line 7", or "line 7 and 2 more".
    pub(super) fn lines(self) -> String {
        match self.count {
            0 | 1 => format!("line {}", self.first_line),
            count => format!("line {} and {} more", self.first_line, count - 1),
        }
    }
}

pub(super) fn is_null_marker(text: &str) -> bool {
    let is_spreadsheet_error =
        text.starts_with('#') && (text == "#N/A" || text.ends_with(['!', '?']) && text.len() < 9);
    text.is_empty() || is_spreadsheet_error || NULL_MARKERS.iter().any(|marker| marker.eq_ignore_ascii_case(text))
}

/// Whether it is a number or a date in any spelling.
pub(super) fn is_typed(text: &str) -> bool {
    let parses = |format: Format| format.parse(text).or_else(|| format.rival().parse(text)).is_some();
    number::is_amount(text) || [Format::Boolean, Format::Date(Order::DayFirst)].into_iter().any(parses)
}

pub(super) fn is_date(text: &str) -> bool {
    date::ORDERS.into_iter().any(|order| date::parse(text, order).is_some())
}

fn is_digits(text: &str) -> bool {
    text.bytes().all(|byte| byte.is_ascii_digit())
}
