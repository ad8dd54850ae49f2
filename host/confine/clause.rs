//! Finds where the items of a clause start and end, which the syntax tree does not say.

use std::ops::RangeInclusive;

use sqlparser::tokenizer::{Token, TokenWithSpan};

use crate::analysis::tokens::{closing, is_any, is_at, starts_with};

const BEFORE_THE_LIST: &str = "all distinct distinctrow high_priority sql_big_result sql_buffer_result \
    sql_calc_found_rows sql_no_cache sql_small_result straight_join";
const AFTER_THE_LIST: &str = "except from group having intersect limit order qualify union where window";

/// The tokens of each item of the clause whose keyword is at that place.
pub(super) fn items_after(tokens: &[TokenWithSpan], keyword: usize) -> Vec<RangeInclusive<usize>> {
    let mut start =
        keyword + 1 + tokens[keyword + 1..].iter().take_while(|token| is_any(token, BEFORE_THE_LIST)).count();
    if starts_with(&tokens[start - 1..], "distinct on") {
        start = closing(tokens, start + 1).map_or(start, |end| end + 1);
    }
    let (mut items, mut depth, mut end) = (Vec::new(), 0, start);
    while let Some(token) = tokens.get(end) {
        let continues_item = is_at(tokens, end - 1, &Token::Period)
            || (is_any(token, "from") && is_any(&tokens[end - 1], "distinct"))
            || (is_any(token, "group") && is_any(&tokens[end - 1], "within"))
            || (is_any(token, "except") && is_at(tokens, end - 1, &Token::Mul))
            || is_any(&tokens[end - 1], "as");
        match token.token {
            Token::LParen | Token::LBracket | Token::LBrace => depth += 1,
            Token::RParen | Token::RBracket | Token::RBrace if depth == 0 => break,
            Token::RParen | Token::RBracket | Token::RBrace => depth -= 1,
            Token::Comma if depth == 0 => items.push(std::mem::replace(&mut start, end + 1)..=end - 1),
            _ if depth == 0 && is_any(token, AFTER_THE_LIST) && !continues_item => break,
            _ => {}
        }
        end += 1;
    }
    items.push(start..=end - 1);
    items.retain(|item| !item.is_empty());
    items
}
