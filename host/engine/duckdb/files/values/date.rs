//! Dates and times, in the spellings that spreadsheets and exports use.

use jiff::civil::{Date, Time};

use super::{Parsed, Shape, is_digits};

const MONTHS: [&str; 12] = [
    "january",
    "february",
    "march",
    "april",
    "may",
    "june",
    "july",
    "august",
    "september",
    "october",
    "november",
    "december",
];
const WEEKDAYS: [&str; 7] = ["monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday"];
pub(super) const ORDERS: [Order; 2] = [Order::DayFirst, Order::MonthFirst];
/// As in POSIX, a year of two digits is from 1969 to 2068.
const FIRST_SHORT_YEAR: i16 = 1969;
/// DuckDB keeps microseconds.
const DIGITS_OF_SECOND: usize = 6;
const LONGEST_TEXT: usize = 48;

/// How `01/02/2024` is meant.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(in super::super) enum Order {
    DayFirst,
    MonthFirst,
}

#[derive(Clone, Copy, Default)]
pub(super) struct Parts {
    has_time: bool,
    has_offset: bool,
    lacks_offset: bool,
    pub(super) has_short_year: bool,
}

impl Parts {
    pub(super) fn add(&mut self, other: Self) {
        self.has_time |= other.has_time;
        self.has_offset |= other.has_offset;
        self.lacks_offset |= other.lacks_offset;
        self.has_short_year |= other.has_short_year;
    }

    /// None if only some values are instants.
    pub(super) fn sql_type(self) -> Option<&'static str> {
        match self {
            Self { has_offset: true, .. } => (!self.lacks_offset).then_some("TIMESTAMPTZ"),
            Self { has_time, .. } => Some(if has_time { "TIMESTAMP" } else { "DATE" }),
        }
    }
}

pub(super) fn parse(text: &str, order: Order) -> Option<Parsed<'_>> {
    if text.len() > LONGEST_TEXT {
        return None;
    }
    let ((date_text, time_text), mut shape) = (split_off_time(text)?, Shape::default());
    let date = parse_date(date_text, order, &mut shape)?;
    let is_iso = date_text.len() == 10 && date_text.as_bytes()[4] == b'-' && date_text.as_bytes()[7] == b'-';
    let (time, offset) = if time_text.is_empty() { (None, "") } else { parse_time(time_text, &mut shape)? };
    shape.is_respelled |= !is_iso;
    (shape.date.has_time, shape.date.has_offset) = (time.is_some(), !offset.is_empty());
    shape.date.lacks_offset = offset.is_empty();
    let text = match time {
        _ if !shape.is_respelled => text.into(),
        Some(time) => format!("{date} {time}{offset}").into(),
        None => date.to_string().into(),
    };
    Some(Parsed { text, shape })
}

/// Whether it starts with a date, whatever its time is like.
pub(super) fn resembles(text: &str) -> bool {
    let is_date = |(date, _)| ORDERS.iter().any(|order| parse_date(date, *order, &mut Shape::default()).is_some());
    text.len() <= LONGEST_TEXT && split_off_time(text).is_some_and(is_date)
}

fn split_off_time(text: &str) -> Option<(&str, &str)> {
    let Some(colon) = text.find(':') else { return Some((text, "")) };
    text[..colon].rfind([' ', 'T']).map(|gap| (&text[..gap], &text[gap + 1..]))
}

fn parse_date(text: &str, order: Order, shape: &mut Shape) -> Option<Date> {
    let after_weekday = text.split_once([',', ' ']).filter(|(word, _)| place_among(&WEEKDAYS, word).is_some());
    let text = after_weekday.map_or(text, |(_, rest)| rest.trim_start()).trim_end_matches(',');
    let mut words = text.split([' ', '-', '/', '.', ',']).filter(|word| !word.is_empty());
    let (Some(first), Some(second), Some(third), None) = (words.next(), words.next(), words.next(), words.next())
    else {
        return None;
    };
    let (year, month, day) = match (place_among(&MONTHS, first), place_among(&MONTHS, second)) {
        (Some(month), _) => (third, month, second),
        (_, Some(month)) if first.len() == 4 => (first, month, third),
        (_, Some(month)) => (third, month, first),
        _ => {
            // Versions and codes have other separators, or dots without leading zeros.
            let separator = ['-', '/', '.'].into_iter().find(|separator| text.matches(*separator).count() == 2)?;
            let may_be_version =
                separator == '.' && third.len() != 4 && [first, second, third].iter().any(|part| part.len() < 2);
            if may_be_version || text.len() != first.len() + second.len() + third.len() + 2 {
                return None;
            }
            shape.depends_on_format = first.len() != 4 && number(first) != number(second);
            match order {
                _ if first.len() == 4 => (first, number(second)?, third),
                Order::DayFirst => (third, number(second)?, first),
                Order::MonthFirst => (third, number(first)?, second),
            }
        }
    };
    shape.date.has_short_year = year.len() == 2;
    let year = match year.parse::<i16>().ok().filter(|_| is_digits(year)).zip(Some(year.len()))? {
        (year @ 1.., 4) => year,
        (year, 2) => FIRST_SHORT_YEAR + (year - FIRST_SHORT_YEAR).rem_euclid(100),
        _ => return None,
    };
    let day = ["st", "nd", "rd", "th"].iter().find_map(|ending| day.strip_suffix(ending)).unwrap_or(day);
    Date::new(year, month, number(day)?).ok()
}

/// Also gives the offset from UTC, as DuckDB reads it.
fn parse_time<'a>(text: &'a str, shape: &mut Shape) -> Option<(Option<Time>, &'a str)> {
    let (clock, suffix) = text.split_at(text.find(|c: char| !matches!(c, '0'..=':' | '.')).unwrap_or(text.len()));
    let (clock, fraction) = clock.split_once('.').unwrap_or((clock, "0"));
    let mut fields = clock.split(':');
    let (hour, minute, second) = (number(fields.next()?)?, fields.next()?, fields.next().unwrap_or("00"));
    let digits = fraction.trim_end_matches('0');
    let is_clock = minute.len() == 2 && second.len() == 2 && fields.next().is_none();
    if !is_clock || fraction.is_empty() || !is_digits(fraction) || digits.len() > DIGITS_OF_SECOND {
        return None;
    }
    let is_word = |word: &str| suffix.trim_start().eq_ignore_ascii_case(word);
    let (hour, offset) = match suffix.trim_start() {
        "" | "Z" => (hour, suffix.trim_start()),
        "UTC" | "GMT" => (hour, "Z"),
        _ if (is_word("am") || is_word("pm")) && (1..=12).contains(&hour) => {
            (hour % 12 + 12 * i8::from(is_word("pm")), "")
        }
        offset => (hour, is_offset(offset).then_some(offset)?),
    };
    shape.is_respelled |= clock.len() != 8 || offset != suffix;
    let nanoseconds = digits.parse().unwrap_or(0) * 10_i32.pow(9 - digits.len() as u32);
    Some((Some(Time::new(hour, number(minute)?, number(second)?, nanoseconds).ok()?), offset))
}

/// `+01`, `+0100` or `+01:00`.
fn is_offset(text: &str) -> bool {
    let Some((hours, rest)) = text.strip_prefix(['+', '-']).and_then(|digits| digits.split_at_checked(2)) else {
        return false;
    };
    let minutes = if rest.is_empty() { "00" } else { rest.strip_prefix(':').unwrap_or(rest) };
    minutes.len() == 2 && number(hours).zip(number(minutes)).is_some_and(|(hours, minutes)| hours < 16 && minutes < 60)
}

fn number(text: &str) -> Option<i8> {
    text.parse().ok().filter(|_| text.len() <= 2 && is_digits(text))
}

/// From 1. Three letters of a name are enough.
fn place_among(names: &[&str], word: &str) -> Option<i8> {
    if word.len() < 3 || is_digits(word) {
        return None;
    }
    let is_start = |name: &&str| name.get(..word.len()).is_some_and(|start| start.eq_ignore_ascii_case(word));
    names.iter().position(is_start).map(|place| place as i8 + 1)
}
