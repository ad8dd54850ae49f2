//! Finds a file's delimiter from its first records.

use std::collections::HashMap;

use super::super::error::ReadError;
use super::super::input::Input;
use super::super::values::is_typed;
use super::records::{Dialect, Quoting, Record};
use super::{QUOTINGS, first_records};
use crate::schema::Note;

/// Of two that fit equally well, the later is less likely to be part of a value.
const CANDIDATES: [char; 4] = [',', '|', ';', '\t'];
/// ASCII's unit separator, which text does not hold. It keeps each line whole.
pub(super) const NONE: char = '\u{1f}';

const SET_DELIMITER: &str = "If that is wrong, set ?delimiter= in the URL.";

/// The delimiter that Excel's `sep=;` names.
pub(super) fn hinted_by(line: &str) -> Option<char> {
    let (key, rest) = line.split_at_checked(4)?;
    let hint = rest.chars().next().unwrap_or('\t');
    (key.eq_ignore_ascii_case("sep=") && rest.chars().all(|c| c == hint) && !"\" ".contains(hint)).then_some(hint)
}

pub(super) fn find(input: &Input<'_>, notes: &mut Vec<Note>) -> Result<char, ReadError> {
    let lines = sample(input, NONE)?;
    if let Some(given) = input.options.delimiter.or_else(|| hinted_by(lines.first()?.cell(0))) {
        return Ok(given);
    }
    // A name above numbers such as `1,50` is one column.
    if let [name, values @ ..] = &lines[..]
        && !name.cell(0).contains(CANDIDATES)
        && values.iter().all(|line| is_typed(line.cell(0)))
    {
        return Ok(NONE);
    }
    let mut scores = Vec::new();
    for candidate in CANDIDATES {
        if lines.iter().any(|line| line.cell(0).contains(candidate)) {
            scores.push((score(&sample(input, candidate)?), candidate));
        }
    }
    scores.sort_by_key(|(score, _)| *score);
    match scores[..] {
        [.., (second, _), (best @ Some(_), delimiter)] if second == best => {
            notes.push(Note::new(format!("two delimiters fit, and {delimiter:?} is assumed"), SET_DELIMITER));
            Ok(delimiter)
        }
        [.., (Some(_), delimiter)] => Ok(delimiter),
        _ => {
            let splits_a_line = |(_, candidate): &(_, char)| {
                sample(input, *candidate).is_ok_and(|records| records.iter().any(|record| record.len() > 1))
            };
            notes
                .extend(scores.iter().any(splits_a_line).then(|| Note::new("it is read as one column", SET_DELIMITER)));
            Ok(NONE)
        }
    }
}

/// The first records that are not empty.
fn sample(input: &Input<'_>, delimiter: char) -> Result<Vec<Record>, ReadError> {
    let read = |quoting: Quoting| first_records(input, Dialect { delimiter, quoting, sheet_width: None });
    let mut outcomes = QUOTINGS.into_iter().map(read);
    let mut records =
        outcomes.find(|outcome| !matches!(outcome, Err(ReadError::StrayQuote(_)))).unwrap_or(Ok(Vec::new()))?;
    records.retain(|record| !record.is_empty());
    Ok(records)
}

/// How many records have the commonest number of cells. None if they are no table.
fn score(records: &[Record]) -> Option<usize> {
    let is_split = |record: &Record| record.len() > 1;
    let mut counts: HashMap<usize, usize> = HashMap::new();
    for record in records.iter().filter(|record| is_split(record) && !record.has_stray_quote) {
        *counts.entry(record.len()).or_default() += 1;
    }
    // Below a line without it, it may as well be part of some values of one column.
    let (first, last) = (records.iter().position(is_split)?, records.iter().rposition(is_split)?);
    let split = records.iter().filter(|record| is_split(record)).count();
    let is_table =
        first == 0 || (split > 1 && 2 * split > records.len() - first && 10 * split > 9 * (last + 1 - first));
    is_table.then(|| counts.into_values().max().unwrap_or(0))
}
