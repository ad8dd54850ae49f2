//! Bounds the size of the syntax tree before there is one.
//!
//! The parser builds a flat chain such as `1+1+…` in a loop, past its own recursion limit, but the
//! tree is as deep as the chain is long, and is cloned and dropped recursively.

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan};

const MOST_TOKENS: usize = 100_000;
pub(super) const MOST_NESTING: usize = 64;
/// Operators and keywords from the root to any leaf. A CASE of 1,000 branches has 3,000.
const LONGEST_CHAIN: usize = 4000;
/// SQLite's own bound is 500.
const MOST_SET_OPERATIONS: usize = 1000;
/// The parser clones the left operand of these operators, so a chain of them takes quadratic time.
const CLONING_OPERATOR_WEIGHT: usize = 10;

/// The parser recurses for these past its own limit, and with large frames.
const MOST_JOINS_AND_TYPES: usize = 512;

/// The text between one pair of brackets.
#[derive(Default)]
struct Group {
    /// Of the element after the last comma: its own links, and its deepest inner group.
    links: usize,
    deepest_inner: usize,
    deepest_element: usize,
}

impl Group {
    fn depth(&self) -> usize {
        self.deepest_element.max(self.links + self.deepest_inner)
    }
}

pub(super) fn check(tokens: &[TokenWithSpan]) -> Result<(), String> {
    if tokens.len() > MOST_TOKENS {
        return Err(format!("the SQL has {} tokens, and at most {MOST_TOKENS} are allowed", tokens.len()));
    }
    let (mut group, mut enclosing, mut set_operations) = (Group::default(), Vec::new(), 0);
    let is_recursive = |pair: &&[TokenWithSpan]| match (&pair[0].token, &pair[1].token) {
        (Token::Word(word), Token::Lt) if matches!(word.keyword, Keyword::ARRAY | Keyword::MAP | Keyword::STRUCT) => {
            true
        }
        (Token::Word(word), _) => word.keyword == Keyword::JOIN,
        _ => false,
    };
    if tokens.windows(2).filter(is_recursive).count() > MOST_JOINS_AND_TYPES {
        return Err(format!("the SQL has more than {MOST_JOINS_AND_TYPES} joins or nested types"));
    }
    for token in tokens {
        match &token.token {
            Token::LParen | Token::LBracket | Token::LBrace => {
                group.links += 1;
                enclosing.push(std::mem::take(&mut group));
            }
            Token::RParen | Token::RBracket | Token::RBrace => {
                let inner = group.depth();
                group = enclosing.pop().unwrap_or(group);
                group.deepest_inner = group.deepest_inner.max(inner);
            }
            Token::Comma => group = Group { deepest_element: group.depth(), ..Group::default() },
            Token::Number(..) | Token::SingleQuotedString(_) | Token::Period => {}
            Token::Word(word) => match word.keyword {
                Keyword::NoKeyword => {}
                Keyword::UNION | Keyword::INTERSECT | Keyword::EXCEPT | Keyword::MINUS => set_operations += 1,
                Keyword::GLOB | Keyword::MATCH | Keyword::REGEXP | Keyword::DIV => {
                    group.links += CLONING_OPERATOR_WEIGHT
                }
                _ => group.links += 1,
            },
            _ => group.links += 1,
        }
        if enclosing.len() > MOST_NESTING {
            return Err(format!("the SQL nests more than {MOST_NESTING} levels deep"));
        }
        if group.depth() > LONGEST_CHAIN {
            return Err(format!("an expression chains more than {LONGEST_CHAIN} operators"));
        }
        if set_operations > MOST_SET_OPERATIONS {
            return Err(format!("the SQL has more than {MOST_SET_OPERATIONS} set operations"));
        }
    }
    Ok(())
}
