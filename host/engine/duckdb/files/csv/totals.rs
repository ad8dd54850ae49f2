//! Recognises a row of totals, which would double every sum.

use super::super::values::{Column, is_typed};
use super::records::Record;
use super::rows::Oddity;

/// How its label starts or ends, in lower case.
const WORDS: [&str; 10] = ["total", "totaal", "sum", "summe", "gesamt", "итого", "合计", "总计", "合計", "합계"];
const LONGEST_LABEL: usize = 24;
/// With fewer rows above it, one may be their sum by chance.
const ROWS_AGAINST_CHANCE: u64 = 5;

/// Whether its first value says that it is a total, whatever its numbers are.
pub(super) fn is_labelled(row: &Record) -> bool {
    let label = row.filled().next().unwrap_or_default().trim_end_matches([':', 's']);
    let is_label =
        |word: &str| word.len() == label.len() && word.chars().eq(label.chars().flat_map(char::to_lowercase));
    WORDS.into_iter().chain(["grand total", "subtotal"]).any(is_label) && row.filled().any(is_typed)
}

/// A company can be named Total, and a number can be a sum by chance, so only both together make a row no data.
/// `columns` have seen all rows above it.
pub(super) fn judge_last(row: &Record, columns: &[Column]) -> Option<Oddity> {
    let rows_summed =
        columns.iter().zip(row.cells()).filter_map(|(column, cell)| column.count_if_sum_is(cell)).max()?;
    let has_word = |cell: &str| {
        let label = cell.trim_end_matches(':').to_lowercase();
        label == "all" || WORDS.iter().any(|word| label.starts_with(word) || label.ends_with(word))
    };
    let has_label = row.filled().filter(|cell| cell.len() <= LONGEST_LABEL).any(has_word);
    match rows_summed {
        2.. if has_label => Some(Oddity::Total),
        _ if is_labelled(row) => Some(Oddity::Total),
        2.. if row.cell(0).is_empty() && columns[0].has_values => Some(Oddity::KeptTotal),
        ROWS_AGAINST_CHANCE.. => Some(Oddity::KeptTotal),
        _ => None,
    }
}
