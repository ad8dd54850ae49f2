//! Reshapes lists of values that the parser lacks, most of which also give names to values.
//!
//! | Written | Parsed as |
//! |---|---|
//! | ClickHouse's `WITH 3 AS n` | `WITH marker AS (SELECT 3 AS n)` |
//! | ClickHouse's `ARRAY JOIN a AS x, b` | `ARRAY JOIN marker(a AS x, b)` |
//! | DuckDB's `[x + 1 FOR x IN l IF x > 0]` | `[x + 1, l, x > 0]` |
//! | Trino's `VALUES 1, 2` | `VALUES (ARRAY[1, 2])` |

use sqlparser::ast::{Expr, Ident, ObjectName, Query, SelectItem};
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::tokens::{closing, ends_array_join, is_any, is_at, starts_with};
use crate::analysis::{Analysis, names};
use crate::dialect::Dialect::{self, Clickhouse, Duckdb, Trino};

/// Without quotes, no caller can write this.
const MARKER: &str = "named values";
const CLAUSES: &str = "except fetch group having intersect limit offset order prewhere qualify union where window";
const JOIN_WORDS: &str = "array cross full global inner join left right";

/// Whether this CTE or table function is one that stands for a list of values.
pub(crate) fn holds_named_values(name: &Ident) -> bool {
    name.quote_style.is_none() && name.value == MARKER
}

/// The same, for the name in a FROM item.
pub(crate) fn is_array_join(name: &ObjectName) -> bool {
    name.0.first().and_then(|part| part.as_ident()).is_some_and(holds_named_values)
}

/// The values in a query's WITH, with their names.
pub(crate) fn named_values(query: &Query) -> impl Iterator<Item = (&Expr, &Ident)> {
    let ctes = query.with.iter().flat_map(|with| &with.cte_tables).filter(|cte| holds_named_values(&cte.alias.name));
    ctes.flat_map(|cte| cte.query.body.as_select()).flat_map(|select| &select.projection).filter_map(
        |item| match item {
            SelectItem::ExprWithAlias { expr, alias } => Some((expr, alias)),
            _ => None,
        },
    )
}

/// Where the tokens inside one pair of brackets have got to.
#[derive(Clone, Copy, PartialEq)]
enum Place {
    Other,
    /// Between square brackets, and then past a FOR there.
    List,
    Comprehension,
    Cte,
    NamedValue,
    ArrayJoin,
    Values,
}

pub(super) fn reshape(tokens: Vec<TokenWithSpan>, dialect: Dialect, analysis: &mut Analysis) -> Vec<TokenWithSpan> {
    if !matches!(dialect, Clickhouse | Duckdb | Trino) {
        return tokens;
    }
    let mut reshaped: Vec<TokenWithSpan> = Vec::with_capacity(tokens.len());
    let (mut place, mut enclosing, mut next) = (Place::Other, Vec::new(), 0);
    while let Some(token) = tokens.get(next) {
        let (before, rest) = tokens.split_at(next);
        let mut add =
            |added: Vec<Token>| reshaped.extend(added.into_iter().map(|it| TokenWithSpan::new(it, token.span)));
        let is_in_with = matches!(place, Place::Cte | Place::NamedValue);
        if ends(place, before, rest) {
            let has_name =
                matches!(before, [.., word, name] if is_any(word, "as") && matches!(name.token, Token::Word(_)));
            if place == Place::NamedValue && !has_name {
                analysis.note_unresolved("a value in WITH without AS");
            }
            add(closing_of(std::mem::replace(&mut place, Place::Other)));
        }
        next += 1;
        if matches!(place, Place::List | Place::Comprehension) && dialect == Duckdb {
            let variables = variables_of_comprehension(rest);
            if !variables.is_empty() || (place == Place::Comprehension && is_any(token, "if")) {
                next += 2 * variables.len();
                analysis.value_names.extend(variables.iter().map(|name| names::key(dialect, name)));
                place = Place::Comprehension;
                add(vec![Token::Comma]);
                continue;
            }
        }
        add(vec![token.token.clone()]);

        let (marker, keyword) = (|| Token::make_word(MARKER, None), Token::make_keyword);
        let starts_with_clause = is_any(token, "with") && starts_query(before) && !starts_with(rest, "with recursive");
        match &token.token {
            Token::LParen | Token::LBrace => enclosing.push(std::mem::replace(&mut place, Place::Other)),
            Token::LBracket => enclosing.push(std::mem::replace(&mut place, Place::List)),
            Token::RParen | Token::RBrace | Token::RBracket => place = enclosing.pop().unwrap_or(Place::Other),
            other if dialect == Clickhouse && (starts_with_clause || (is_in_with && *other == Token::Comma)) => {
                place = if starts_cte(&rest[1..]) { Place::Cte } else { Place::NamedValue };
                if place == Place::NamedValue {
                    add(vec![marker(), keyword("AS"), Token::LParen, keyword("SELECT")]);
                }
            }
            _ if dialect == Clickhouse && ends_array_join(&tokens[..next]) => {
                place = Place::ArrayJoin;
                add(vec![marker(), Token::LParen]);
            }
            _ if dialect == Trino && is_any(token, "values") && !is_at(rest, 1, &Token::LParen) => {
                place = Place::Values;
                add(vec![Token::LParen, keyword("ARRAY"), Token::LBracket]);
            }
            _ => {}
        }
    }
    let end = tokens.last().map(|last| last.span);
    reshaped.extend(
        end.into_iter().flat_map(|end| closing_of(place).into_iter().map(move |it| TokenWithSpan::new(it, end))),
    );
    reshaped
}

/// Whether the first of `rest` is past what `place` stands for.
fn ends(place: Place, before: &[TokenWithSpan], rest: &[TokenWithSpan]) -> bool {
    let is_name = before.last().is_some_and(|last| last.token == Token::Period || is_any(last, "as"));
    let is = |words: &str| !is_name && is_any(&rest[0], words);
    match place {
        Place::Other | Place::List | Place::Comprehension => false,
        _ if rest[0].token == Token::RParen => true,
        Place::Cte | Place::NamedValue => rest[0].token == Token::Comma || is("from select"),
        Place::ArrayJoin => is(CLAUSES) || is("join") || (is(JOIN_WORDS) && !is_at(rest, 1, &Token::LParen)),
        Place::Values => is(CLAUSES),
    }
}

fn closing_of(place: Place) -> Vec<Token> {
    match place {
        Place::NamedValue | Place::ArrayJoin => vec![Token::RParen],
        Place::Values => vec![Token::RBracket, Token::RParen],
        Place::Other | Place::List | Place::Comprehension | Place::Cte => Vec::new(),
    }
}

/// WITH also stands in `WITH TOTALS`, `WITH FILL` and the like.
fn starts_query(before: &[TokenWithSpan]) -> bool {
    before
        .last()
        .is_none_or(|last| last.token == Token::LParen || is_any(last, "all distinct except explain intersect union"))
}

/// `name AS (`, perhaps with a list of columns.
fn starts_cte(tokens: &[TokenWithSpan]) -> bool {
    let after_name = closing(tokens, 1).map_or(1, |end| end + 1);
    tokens.get(after_name).is_some_and(|token| is_any(token, "as")) && is_at(tokens, after_name + 1, &Token::LParen)
}

/// Those of `FOR x IN` or `FOR x, i IN`, if `tokens` starts with that.
fn variables_of_comprehension(tokens: &[TokenWithSpan]) -> Vec<Ident> {
    let name = |place: usize| match &tokens.get(place)?.token {
        Token::Word(name) => Some(name.to_ident(tokens[place].span)),
        _ => None,
    };
    let count = if is_at(tokens, 2, &Token::Comma) { 2 } else { 1 };
    match is_any(&tokens[0], "for") && tokens.get(2 * count).is_some_and(|token| is_any(token, "in")) {
        true => (0..count).map(|number| name(2 * number + 1)).collect::<Option<_>>().unwrap_or_default(),
        false => Vec::new(),
    }
}
