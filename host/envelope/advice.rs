//! Advice that fits the shape of a query.

use sqlparser::dialect::GenericDialect;
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, Tokenizer};

use crate::text::{LONGEST_NAME, cut};

const MOST_NAMES: usize = 8;

pub(super) fn for_further_rows(given: usize) -> String {
    format!(
        "There are more rows than these {given}. Narrow or aggregate the query, or page through it: sort by a unique \
         key, and skip {given} rows with OFFSET."
    )
}

pub(super) fn for_cut_values(columns: &[&str], most_bytes: u64) -> String {
    let names: Vec<&str> = columns.iter().take(MOST_NAMES).map(|name| cut(name, LONGEST_NAME)).collect();
    let more = if columns.len() > MOST_NAMES { " and more" } else { "" };
    format!(
        "Values in {}{more} are cut at {most_bytes} bytes. Select a substring of one to read a later part.",
        names.join(", ")
    )
}

/// Reads tokens only, since the query has run and need not be one that sqlparser can parse.
pub(super) fn for_too_many_rows(sql: &str, max_rows: u64) -> String {
    let Ok(tokens) = Tokenizer::new(&GenericDialect, sql).tokenize() else {
        return format!("Narrow the query with WHERE until it gives at most {max_rows} rows.");
    };
    let keywords: Vec<Keyword> = (tokens.iter())
        .filter_map(|token| match token {
            Token::Word(word) => Some(word.keyword),
            _ => None,
        })
        .collect();
    if keywords.windows(2).any(|pair| pair == [Keyword::GROUP, Keyword::BY]) {
        // Cutting groups off gives totals that look complete and are not.
        format!(
            "Group by fewer or coarser columns, or narrow the query with WHERE or HAVING, until it gives at most \
             {max_rows} groups."
        )
    } else if keywords.contains(&Keyword::LIMIT) {
        format!("Lower the outermost LIMIT to {max_rows} or less, or narrow the query with WHERE.")
    } else {
        format!(
            "Narrow the query with WHERE, summarise with count() or GROUP BY, or add ORDER BY and LIMIT {max_rows} \
             to see the first rows."
        )
    }
}
