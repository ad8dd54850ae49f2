//! Looks at tokens by their text, since sqlparser's keywords are those of all dialects at once.

use sqlparser::tokenizer::{Token, TokenWithSpan};

/// The text of an unquoted word.
pub(super) fn word(token: &TokenWithSpan) -> Option<&str> {
    match &token.token {
        Token::Word(word) if word.quote_style.is_none() => Some(&word.value),
        _ => None,
    }
}

/// Whether `token` is one of these space-separated words, in any case.
pub(super) fn is_any(token: &TokenWithSpan, words: &str) -> bool {
    word(token).is_some_and(|text| words.split_ascii_whitespace().any(|listed| listed.eq_ignore_ascii_case(text)))
}

/// Whether `tokens` starts with these space-separated words, in order.
pub(super) fn starts_with(tokens: &[TokenWithSpan], phrase: &str) -> bool {
    phrase
        .split(' ')
        .enumerate()
        .all(|(index, expected)| tokens.get(index).is_some_and(|token| is_any(token, expected)))
}

pub(super) fn is_at(tokens: &[TokenWithSpan], index: usize, expected: &Token) -> bool {
    tokens.get(index).is_some_and(|token| token.token == *expected)
}

/// The tokens outside all parentheses. A group is there by its closing one.
pub(super) fn outermost(tokens: &[TokenWithSpan]) -> impl Iterator<Item = &TokenWithSpan> {
    let mut depth = 0;
    tokens.iter().filter(move |token| {
        depth += i32::from(token.token == Token::LParen) - i32::from(token.token == Token::RParen);
        depth == 0
    })
}

/// Whether the first token opens a parenthesis that the last one closes.
pub(super) fn is_one_group(tokens: &[TokenWithSpan]) -> bool {
    let closes = outermost(tokens).next().zip(tokens.last()).is_some_and(|(end, last)| std::ptr::eq(end, last));
    is_at(tokens, 0, &Token::LParen) && closes
}
