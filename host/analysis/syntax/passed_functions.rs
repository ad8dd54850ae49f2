//! Finds a function that ClickHouse is given by name in place of a lambda, as in `arrayMap(toString, a)`.

use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::tokens::{is_any, is_at};

/// All that take a lambda start with one of these.
const FAMILIES: [&str; 2] = ["array", "map"];
/// Common ones that take none, so that a column named like a listed function can be their first argument.
const TAKE_NO_LAMBDA: &str = "array arrayConcat arrayElement arrayIntersect arrayPushBack arrayPushFront arraySlice \
    arrayStringConcat arrayZip map mapConcat mapContains mapFromArrays";

/// The name in lower case, if `tokens` starts with such a call. It may also be a column's.
pub(super) fn first_argument(tokens: &[TokenWithSpan]) -> Option<String> {
    let Token::Word(called) = &tokens.first()?.token else { return None };
    let is_of_family = || FAMILIES.iter().any(|family| called.value.to_lowercase().starts_with(family));
    if !is_at(tokens, 1, &Token::LParen) || !is_of_family() || is_any(&tokens[0], TAKE_NO_LAMBDA) {
        return None;
    }
    // Parentheses, a plus, ALL and an alias leave no trace in the engine's tree.
    let changes_nothing =
        |token: &&TokenWithSpan| matches!(token.token, Token::LParen | Token::Plus) || is_any(token, "all");
    let (before, rest) = tokens[2..].split_at(tokens[2..].iter().take_while(changes_nothing).count());
    let Token::Word(name) = &rest.first()?.token else { return None };
    let is_part =
        |token: &&TokenWithSpan| matches!(token.token, Token::Word(_) | Token::SingleQuotedString(_) | Token::RParen);
    let argument = &rest[..rest.iter().take_while(is_part).count()];
    let count = |tokens: &[TokenWithSpan], wanted: Token| tokens.iter().filter(|token| token.token == wanted).count();
    let is_whole =
        is_at(rest, argument.len(), &Token::Comma) && count(before, Token::LParen) == count(argument, Token::RParen);
    is_whole.then(|| name.value.trim_end().to_lowercase())
}
