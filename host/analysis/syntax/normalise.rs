//! Gives the parser tokens that it understands as the engine would. The SQL that runs is not changed.

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::tokens::{is_any, is_at, starts_with};
use crate::analysis::Analysis;
use crate::analysis::survey::LOCKING_HINTS;
use crate::dialect::Dialect;

/// The words that have a meaning in a SQLite query. To SQLite any other is a plain name, so that
/// `date 'x'` is the column `date` under an alias, and `true` can be a column too.
const SQLITE_KEYWORDS: &str = "ALL AND AS ASC BETWEEN BY CASE CAST COLLATE CROSS CURRENT DELETE DESC DISTINCT ELSE END \
    ESCAPE EXCEPT EXISTS EXPLAIN FILTER FIRST FOLLOWING FROM FULL GLOB GROUP GROUPS HAVING IN INDEXED INNER INSERT \
    INTERSECT INTO IS JOIN LAST LEFT LIKE LIMIT MATCH MATERIALIZED NATURAL NOT NOTNULL NULL NULLS OFFSET ON OR ORDER \
    OUTER OVER PARTITION PLAN PRECEDING QUERY RANGE RECURSIVE REGEXP RIGHT ROW ROWS SELECT SET THEN UNBOUNDED UNION \
    UPDATE USING VALUES WHEN WHERE WINDOW WITH";

/// Syntax that sqlparser lacks, and that bears on no gate.
const FRAME_EXCLUSIONS: &[&str] = &["EXCLUDE CURRENT ROW", "EXCLUDE GROUP", "EXCLUDE TIES", "EXCLUDE NO OTHERS"];

/// Removes T-SQL's closing `OPTION (…)`, which sqlparser lacks, if it holds only plain hints.
pub(super) fn take_query_hints(tokens: &mut Vec<TokenWithSpan>, dialect: Dialect, analysis: &mut Analysis) {
    let start = tokens.iter().position(|token| dialect == Dialect::Sqlserver && is_any(token, "option"));
    let Some(start) = start.filter(|start| *start > 0 && is_at(tokens, start + 1, &Token::LParen)) else { return };
    let mut depth = 0;
    let closes = |token: &TokenWithSpan| {
        depth += i32::from(token.token == Token::LParen) - i32::from(token.token == Token::RParen);
        depth == 0
    };
    if tokens[start + 1..].iter().position(closes) != Some(tokens.len() - start - 2) {
        return;
    }
    for hint in tokens.drain(start..) {
        if is_any(&hint, LOCKING_HINTS) || is_any(&hint, "querytraceon") {
            analysis.note_side_effect(format!("the hint {hint} is not allowed"));
        }
    }
}

pub(super) fn normalise(tokens: Vec<TokenWithSpan>, dialect: Dialect, analysis: &mut Analysis) -> Vec<TokenWithSpan> {
    let mut normal: Vec<TokenWithSpan> = Vec::with_capacity(tokens.len());
    let mut index = 0;
    while let Some(token) = tokens.get(index) {
        let rest = &tokens[index..];
        let closes_window =
            |phrase: &&&str| starts_with(rest, phrase) && is_at(rest, phrase.split(' ').count(), &Token::RParen);
        let follows = |words: &str| normal.last().is_some_and(|last| is_any(last, words));
        let keyword = |text: &str| TokenWithSpan::new(Token::make_keyword(text), token.span);
        index += 1;
        if let Some(phrase) = FRAME_EXCLUSIONS.iter().find(closes_window).filter(|_| follows("preceding following row"))
        {
            index += phrase.split(' ').count() - 1;
        } else if is_any(token, "symmetric") && follows("between") && dialect == Dialect::Postgres {
            // It only allows the bounds in either order.
        } else if is_any(token, "isnull")
            && matches!(dialect, Dialect::Sqlite | Dialect::Postgres | Dialect::Duckdb)
            && !follows("as")
        {
            normal.extend([keyword("IS"), keyword("NULL")]);
        } else if let (Token::EscapedStringLiteral(text), Dialect::Duckdb) = (&token.token, dialect) {
            normal.push(TokenWithSpan::new(Token::SingleQuotedString(text.clone()), token.span));
        } else if dialect == Dialect::Sqlite {
            analysis.has_match |= is_any(token, "match");
            let is_qualified = normal.last().is_some_and(|last| last.token == Token::Period);
            normal.push(as_sqlite_reads(rest, is_qualified, follows("double")));
        } else {
            normal.push(token.clone());
        }
    }
    normal
}

fn as_sqlite_reads(rest: &[TokenWithSpan], is_qualified: bool, follows_double: bool) -> TokenWithSpan {
    let mut token = rest[0].clone();
    let is_keyword = is_any(&token, SQLITE_KEYWORDS)
        || starts_with(rest, "double precision")
        || (follows_double && is_any(&token, "precision"));
    match &mut token.token {
        Token::Word(word) if !is_keyword || is_qualified => word.keyword = Keyword::NoKeyword,
        // Beside a dot, a string is a name.
        Token::SingleQuotedString(text) if is_qualified || is_at(rest, 1, &Token::Period) => {
            token.token = Token::make_word(text, Some('`'));
        }
        _ => {}
    }
    token
}
