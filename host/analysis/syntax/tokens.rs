//! Looks at tokens by their text, since sqlparser's keywords are those of all dialects at once.

use sqlparser::ast::Ident;
use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan};

/// The text of an unquoted word.
pub(crate) fn word(token: &TokenWithSpan) -> Option<&str> {
    match &token.token {
        Token::Word(word) if word.quote_style.is_none() => Some(&word.value),
        _ => None,
    }
}

/// Whether `token` is one of these space-separated words, in any case.
pub(crate) fn is_any(token: &TokenWithSpan, words: &str) -> bool {
    word(token).is_some_and(|text| words.split_ascii_whitespace().any(|listed| listed.eq_ignore_ascii_case(text)))
}

/// Whether `tokens` starts with these space-separated words, in order.
pub(crate) fn starts_with(tokens: &[TokenWithSpan], phrase: &str) -> bool {
    phrase
        .split(' ')
        .enumerate()
        .all(|(index, expected)| tokens.get(index).is_some_and(|token| is_any(token, expected)))
}

pub(crate) fn is_at(tokens: &[TokenWithSpan], index: usize, expected: &Token) -> bool {
    tokens.get(index).is_some_and(|token| token.token == *expected)
}

/// The tokens outside all parentheses. A group is there by its closing one.
pub(crate) fn outermost(tokens: &[TokenWithSpan]) -> impl Iterator<Item = &TokenWithSpan> {
    let mut depth = 0;
    tokens.iter().filter(move |token| {
        depth += i32::from(token.token == Token::LParen) - i32::from(token.token == Token::RParen);
        depth == 0
    })
}

/// Whether the first token opens a parenthesis that the last one closes.
pub(crate) fn is_one_group(tokens: &[TokenWithSpan]) -> bool {
    closing(tokens, 0).is_some_and(|end| end + 1 == tokens.len())
}

/// The parts of the name that `tokens` starts with, such as `a` and `b` of `a.b(`.
pub(crate) fn dotted_name(tokens: &[TokenWithSpan]) -> Vec<Ident> {
    let mut parts = Vec::new();
    for pair in tokens.chunks(2) {
        let Token::Word(word) = &pair[0].token else { break };
        parts.push(word.to_ident(pair[0].span));
        if !is_at(pair, 1, &Token::Period) {
            break;
        }
    }
    parts
}

/// The place of the parenthesis that closes the one at `open`.
pub(crate) fn closing(tokens: &[TokenWithSpan], open: usize) -> Option<usize> {
    let mut depth = 0;
    let length = tokens.get(open..).filter(|rest| is_at(rest, 0, &Token::LParen))?.iter().position(|token| {
        depth += i32::from(token.token == Token::LParen) - i32::from(token.token == Token::RParen);
        depth == 0
    })?;
    Some(open + length)
}

/// The words in ClickHouse that an operand or a table follows.
const OPERATORS: &str = "and as between case distinct div else from global ilike in interval is join like mod not offset \
    on or regexp sample then using when";

/// Whether `tokens` ends in ClickHouse's ARRAY JOIN. After an operator, `array` is a column, and a table follows JOIN.
pub(crate) fn ends_array_join(tokens: &[TokenWithSpan]) -> bool {
    let [.., earlier, last, array, join] = tokens else { return false };
    let ends_operand = match &last.token {
        _ if is_any(last, OPERATORS) => false,
        Token::Word(word) => {
            word.keyword == Keyword::NoKeyword
                || is_any(last, "final inner left")
                || is_any(earlier, "as from")
                || earlier.token == Token::Period
        }
        other => matches!(other, Token::RParen | Token::RBracket | Token::Number(..) | Token::SingleQuotedString(_)),
    };
    ends_operand && is_any(array, "array") && is_any(join, "join")
}
