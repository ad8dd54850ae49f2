//! From text to one syntax tree, in bounded time and stack.

mod ambiguity;
mod bounds;
mod grammar;
mod named_values;
mod normalise;
mod passed_functions;
pub(crate) mod tokens;
mod unparsed;
mod verbs;

use sqlparser::ast::Statement;
use sqlparser::parser::{Parser, ParserError};
use sqlparser::tokenizer::{Token, TokenWithSpan, Tokenizer, TokenizerError};

use super::{Analysis, Bindings, Parsed, Unanalysable, names};
use crate::dialect::Dialect;
use crate::limits::Stop;
use crate::text::cut;
use grammar::Grammar;
pub(crate) use named_values::{holds_named_values, is_array_join, named_values};
pub(crate) use normalise::is_join_modifier;

/// The parser descends up to three levels for each pair of parentheses.
const PARSER_DEPTH: usize = 3 * bounds::MOST_NESTING;
/// Those of a short statement, with its spaces.
const USUAL_TOKENS: usize = 64;

/// The result has no bindings yet.
pub(super) fn parse(sql: &str, dialect: Dialect, stop: &Stop, analysis: &mut Analysis) -> Result<Parsed, Unanalysable> {
    let with = |tokens, statement| Ok(Parsed { tokens, statement, bindings: Bindings::default() });
    let grammar = Grammar::new(dialect, stop);
    let mut tokens = Vec::with_capacity(USUAL_TOKENS);
    let tokenized = Tokenizer::new(&grammar, sql).tokenize_with_location_into_buf(&mut tokens);
    tokenized.map_err(|error| Unanalysable::Malformed(error.to_string()))?;
    if let Some(ambiguity) = ambiguity::find(sql, &tokens, dialect) {
        analysis.note_side_effect(ambiguity);
        return with(tokens, None);
    }
    tokens.retain(|token| !matches!(token.token, Token::Whitespace(_)));
    let is_code = |token: &TokenWithSpan| token.token != Token::SemiColon;
    tokens.truncate(tokens.iter().rposition(is_code).ok_or(Unanalysable::Empty)? + 1);
    tokens.drain(..tokens.iter().position(is_code).unwrap_or(0));

    bounds::check(&tokens).map_err(Unanalysable::TooLarge)?;
    let hints = normalise::take_query_hints(&mut tokens, dialect);
    verbs::check_hints(&hints, analysis);
    if verbs::settle(&tokens, dialect, analysis) {
        return with(tokens, None);
    }
    let normal = named_values::reshape(normalise::normalise(&tokens, dialect, analysis), dialect, analysis);

    grammar.allow_steps_for(normal.len());
    let mut parser = Parser::new(&grammar).with_recursion_limit(PARSER_DEPTH).with_tokens_with_locations(normal);
    let parsed = parser.parse_statement().and_then(|statement| match parser.peek_token_ref() {
        next if next.token == Token::EOF => Ok(statement),
        next => parser.expected_ref("the end of the statement", next),
    });
    stop.check()?;
    let normal = parser.into_tokens();
    for name in
        grammar.places_of_types().into_iter().map(|place| tokens::dotted_name(&normal[place.min(normal.len())..]))
    {
        analysis.types.extend((!name.is_empty()).then(|| name.iter().map(|part| names::key(dialect, part)).collect()));
    }
    match parsed {
        _ if grammar.is_exhausted() => Err(Unanalysable::TooLarge("the SQL takes too many steps to parse".into())),
        Ok(statement) => with(tokens, Some(statement)),
        Err(ParserError::RecursionLimitExceeded) => {
            Err(Unanalysable::TooLarge(format!("the SQL nests more than {} levels deep", bounds::MOST_NESTING)))
        }
        Err(ParserError::ParserError(message) | ParserError::TokenizerError(message)) => {
            // That one message prints the parser's own data.
            let message = if message.starts_with("No infix parser") { "an operator is unknown" } else { &message };
            unparsed::judge(&tokens, dialect, cut(message, 512).to_owned(), analysis)?;
            with(tokens, None)
        }
    }
}

/// All tokens, with white space and comments.
pub(crate) fn tokenize(sql: &str, dialect: Dialect) -> Result<Vec<TokenWithSpan>, TokenizerError> {
    Tokenizer::new(grammar::stock(dialect), sql).tokenize_with_location()
}

/// One statement of any kind, from someone who is trusted.
pub(crate) fn parse_trusted(tokens: Vec<TokenWithSpan>, dialect: Dialect) -> Result<Statement, ParserError> {
    let mut parser = Parser::new(grammar::stock(dialect)).with_tokens_with_locations(tokens);
    let statement = parser.parse_statement()?;
    parser.expect_token(&Token::EOF).map(|_| statement)
}

/// Whether ORDER BY applies to the whole result. Tokens are enough for that, so the SQL need not parse.
pub(crate) fn orders_its_result(sql: &str, dialect: Dialect) -> Result<bool, TokenizerError> {
    let mut all = tokenize(sql, dialect)?;
    all.retain(|token| !matches!(token.token, Token::Whitespace(_) | Token::SemiColon));
    let mut inner = &*all;
    while tokens::is_one_group(inner) {
        inner = &inner[1..inner.len() - 1];
    }
    let outermost: Vec<_> = tokens::outermost(inner).cloned().collect();
    Ok(outermost.windows(2).any(|pair| tokens::starts_with(pair, "order by")))
}
