//! Judges a statement that the parser cannot read by its tokens alone. It may be valid, as engines have more syntax.
//!
//! Where a token could be harmless or not, it is taken to be not.

use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::tokens::{is_any, is_at, starts_with};
use super::verbs::{QUERY_VERBS, WRITING_VERBS};
use crate::analysis::{Analysis, Unanalysable};
use crate::dialect::Dialect::{self, Clickhouse, Mysql, Postgres};

/// A statement that starts as a query can do more than read only with one of these.
const WRITING_PHRASES: &[&str] = &[
    "FOR UPDATE",
    "FOR SHARE",
    "FOR NO KEY UPDATE",
    "FOR KEY SHARE",
    "LOCK IN SHARE MODE",
    "NEXT VALUE FOR",
    "WITH SESSION",
    "WITH FUNCTION",
    "AS PROCEDURE",
    "PARALLEL WITH",
    "PROCEDURE ANALYSE",
    "DELETE",
    "INSERT",
    "MERGE",
    "UPDATE",
    "INTO",
];

/// Each needs a table or an operand after it.
const UNFINISHED_WORDS: &str = "and from having join or where";

/// `problem` is the parser's. The error is for a statement that no engine would take.
pub(super) fn judge(
    tokens: &[TokenWithSpan],
    dialect: Dialect,
    problem: String,
    analysis: &mut Analysis,
) -> Result<(), Unanalysable> {
    if let Some(effect) = find_side_effect(tokens, dialect, analysis) {
        analysis.note_side_effect(format!("{effect} is not allowed"));
    } else if is_surely_wrong(tokens, dialect) {
        return Err(Unanalysable::Malformed(problem));
    }
    note_calls(tokens, dialect, analysis);
    analysis.has_unknown_outputs = true;
    analysis.note_unresolved("syntax that the parser lacks");
    analysis.unparsed = Some(problem);
    Ok(())
}

fn find_side_effect(tokens: &[TokenWithSpan], dialect: Dialect, analysis: &Analysis) -> Option<String> {
    let appears = |phrase: &&str| {
        let is_qualified = |start: usize| is_at(tokens, start.wrapping_sub(1), &Token::Period);
        (0..tokens.len()).any(|start| starts_with(&tokens[start..], phrase) && !is_qualified(start))
    };
    let starts_clause = |clause: &&str| {
        let is_name = |token: &TokenWithSpan| matches!(token.token, Token::Word(_)) && !is_any(token, "as from");
        dialect == Clickhouse && tokens.windows(2).any(|pair| is_any(&pair[0], clause) && is_name(&pair[1]))
    };
    let is_explained = |verb: &&str| *verb != "analyze" && analysis.explain_options.contains(*verb);
    let assigns = dialect == Mysql && tokens.iter().any(|token| token.token == Token::Assignment);
    (WRITING_PHRASES.iter().copied().find(appears))
        .or_else(|| ["SETTINGS", "FORMAT"].into_iter().find(starts_clause))
        .or(assigns.then_some("assigning a variable"))
        .map(str::to_owned)
        .or_else(|| WRITING_VERBS.split_ascii_whitespace().find(is_explained).map(str::to_uppercase))
}

fn is_surely_wrong(tokens: &[TokenWithSpan], dialect: Dialect) -> bool {
    let verb = tokens.iter().find(|token| token.token != Token::LParen);
    let reads = verb.is_some_and(|verb| is_any(verb, QUERY_VERBS) || is_any(verb, "desc describe explain show"));
    let count = |wanted: Token| tokens.iter().filter(|token| token.token == wanted).count();
    let lacks_operand = |place: usize| {
        let before = &tokens[place.saturating_sub(1)];
        // ClickHouse reserves no word.
        let is_keyword = dialect != Clickhouse && before.token != Token::Period && !is_any(before, "as");
        let needs_one = matches!(tokens[place].token, Token::Plus | Token::Minus | Token::Eq)
            || (is_keyword && is_any(&tokens[place], UNFINISHED_WORDS));
        needs_one && tokens.get(place + 1).is_none_or(|next| is_any(next, "where") && dialect != Clickhouse)
    };
    !reads || count(Token::LParen) != count(Token::RParen) || (0..tokens.len()).any(lacks_operand)
}

fn note_calls(tokens: &[TokenWithSpan], dialect: Dialect, analysis: &mut Analysis) {
    let mut qualifier = String::new();
    for (place, token) in tokens.iter().enumerate() {
        let Token::Word(word) = &token.token else { continue };
        let name = word.value.trim_end().to_lowercase();
        let follows_dot = is_at(tokens, place.wrapping_sub(1), &Token::Period);
        // These two can also call a function without parentheses.
        let is_called = is_at(tokens, place + 1, &Token::LParen)
            || (dialect == Postgres && follows_dot)
            || (dialect == Clickhouse && tokens[place.saturating_sub(2)..place].iter().any(|t| is_any(t, "apply")));
        if is_called {
            analysis.attributes.extend(follows_dot.then(|| format!("{qualifier}.{name}")));
            analysis.functions.insert(name.clone());
        }
        qualifier = name;
    }
}
