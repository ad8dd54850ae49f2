//! Finds the places where an engine may read a table's name, by tokens alone.
//!
//! The parser must have taken each for a table too. One that it took for something else would not be replaced.

use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::{Input, unconfinable};
use crate::analysis::tokens::{dotted_name, ends_array_join, is_any, is_at, starts_with};
use crate::call::Fault;
use crate::dialect::Dialect::{self, Clickhouse, Duckdb, Postgres, Sqlite};

const STARTS_OF_QUERIES: &str = "select with values from table";
/// In parentheses, DuckDB takes these for queries, and a table's name after them.
const DUCKDB_VERBS: &str = "describe desc pivot pivot_longer pivot_wider show summarize unpivot";
const AFTER_FROM: &str = "fetch for group having limit offset order prewhere qualify where window";
const SET_OPERATIONS: &str = "except intersect minus union";
/// The parser has forms of their own for these table functions, which read only their arguments.
const GENERATORS: &str = "json_table openjson unnest xmltable";

/// Which part of a query the tokens inside one pair of brackets have reached.
#[derive(Clone, Copy, PartialEq)]
enum Part {
    Start,
    /// WITH, EXPLAIN or a set operation, after which a query starts.
    Prefix,
    SelectList,
    From,
    /// In FROM, after ClickHouse's ARRAY JOIN, where a comma is followed by a value.
    Arrays,
    Other,
}

pub(super) fn check(input: &Input<'_>) -> Result<(), Fault> {
    let tokens = &*input.parsed.tokens;
    let is_known = |place: &usize| {
        input.bindings().tables.contains_key(&tokens[*place].span.start)
            || (is_any(&tokens[*place], GENERATORS) && is_at(tokens, place + 1, &Token::LParen))
    };
    let places = in_from_clauses(tokens, input.dialect).into_iter().chain(after_in(tokens, input.dialect));
    match places.into_iter().find(|place| !is_known(place)) {
        Some(place) => Err(unconfinable(&format!(
            "{}, which could name a table here,",
            tokens[place].to_string().chars().take(128).collect::<String>()
        ))),
        None => Ok(()),
    }
}

fn in_from_clauses(tokens: &[TokenWithSpan], dialect: Dialect) -> Vec<usize> {
    let (mut places, mut part, mut enclosing, mut expects_table) = (Vec::new(), Part::Start, Vec::new(), false);
    for (place, token) in tokens.iter().enumerate() {
        let follows = |words: &str| place > 0 && is_any(&tokens[place - 1], words);
        let is_label = follows("as") || (place > 0 && is_at(tokens, place - 1, &Token::Period));
        let is = |words: &str| !is_label && is_any(token, words);
        let was_expected = std::mem::take(&mut expects_table);
        let starts_query = was_expected || matches!(part, Part::Start | Part::Prefix);
        let is_in_from = matches!(part, Part::From | Part::Arrays);
        match token.token {
            Token::LParen | Token::LBracket | Token::LBrace => {
                enclosing.push(if part == Part::Start { Part::Other } else { part });
                expects_table = was_expected;
                part = match () {
                    () if was_expected => Part::From,
                    () if follows("trim") => Part::Other,
                    () => Part::Start,
                };
            }
            Token::RParen | Token::RBracket | Token::RBrace => part = enclosing.pop().unwrap_or(Part::Other),
            Token::Comma if part == Part::From => expects_table = true,
            _ if is("select") => part = Part::SelectList,
            _ if is(SET_OPERATIONS) && !is_at(tokens, place.wrapping_sub(1), &Token::Mul) => part = Part::Prefix,
            _ if is("from") && (starts_query || part == Part::SelectList) && !ends_distinct_from(&tokens[..place]) => {
                (part, expects_table) = (Part::From, true);
            }
            _ if is("table") && (starts_query || is_at(tokens, place + 1, &Token::LParen)) => {
                (part, expects_table) = (if was_expected { Part::From } else { Part::Other }, true);
            }
            _ if (was_expected || part == Part::Start)
                && (is("with") || (place == 0 && is("explain describe desc"))) =>
            {
                part = Part::Prefix;
            }
            _ if starts_query && is("values") => part = Part::Other,
            _ if was_expected
                && (is("lateral") || (dialect == Postgres && is("only")))
                && is_name_or_group(tokens, place + 1) =>
            {
                expects_table = true;
            }
            _ if is_in_from && is(AFTER_FROM) && !was_expected => part = Part::Other,
            _ if was_expected => places.push(place),
            _ if is_in_from && dialect == Clickhouse && ends_array_join(&tokens[..=place]) => part = Part::Arrays,
            _ if is_in_from && (is("join straight_join") || (is("apply") && follows("cross outer"))) => {
                (part, expects_table) = (Part::From, true);
            }
            _ if part == Part::Start => {
                let next = tokens.get(place + 1);
                expects_table = dialect == Duckdb
                    && is(DUCKDB_VERBS)
                    && next.is_some_and(|next| {
                        matches!(&next.token, Token::Word(_) | Token::SingleQuotedString(_))
                            && !is_any(next, STARTS_OF_QUERIES)
                    });
                part = Part::Other;
            }
            _ => {}
        }
    }
    places
}

fn is_name_or_group(tokens: &[TokenWithSpan], place: usize) -> bool {
    tokens.get(place).is_some_and(|token| matches!(token.token, Token::Word(_) | Token::LParen))
}

/// Whether a FROM after these tokens is that of `IS DISTINCT FROM`.
fn ends_distinct_from(before: &[TokenWithSpan]) -> bool {
    let last_two = &before[before.len().saturating_sub(2)..];
    starts_with(last_two, "is distinct") || starts_with(last_two, "not distinct")
}

/// SQLite reads `x IN t` as a table, and ClickHouse also `x IN (t)`.
fn after_in(tokens: &[TokenWithSpan], dialect: Dialect) -> impl Iterator<Item = usize> {
    let operators =
        (0..tokens.len()).filter(move |place| matches!(dialect, Sqlite | Clickhouse) && is_any(&tokens[*place], "in"));
    operators.filter_map(move |operator| {
        let groups = tokens[operator + 1..].iter().take_while(|token| token.token == Token::LParen).count();
        let start = operator + 1 + groups;
        let end = start + (2 * dotted_name(&tokens[start..]).len()).checked_sub(1)?;
        let is_table = match (dialect, groups) {
            _ if is_any(&tokens[start], "false null true") => false,
            (Sqlite, _) => groups == 0,
            (_, 0) => !is_at(tokens, end, &Token::LParen) && !is_in_position(tokens, operator),
            _ => is_at(tokens, end, &Token::RParen),
        };
        is_table.then_some(start)
    })
}

/// Whether this IN is that of `position(a IN b)`, with one token for `a`.
fn is_in_position(tokens: &[TokenWithSpan], operator: usize) -> bool {
    operator >= 3 && is_any(&tokens[operator - 3], "position") && is_at(tokens, operator - 2, &Token::LParen)
}
