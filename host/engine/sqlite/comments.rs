//! SQLite has no COMMENT statement, but it keeps the comments written inside a CREATE statement.

use std::collections::HashMap;

use sqlparser::dialect::SQLiteDialect;
use sqlparser::tokenizer::{Token, Tokenizer, Whitespace};

#[derive(Debug, Default)]
pub(super) struct Comments {
    pub(super) table: Option<String>,
    /// By the first word of a definition, which for a column is its name.
    pub(super) columns: HashMap<String, String>,
}

impl Comments {
    /// A comment describes the column before it on its line, else the column after it. One that
    /// comes before the column list, or on the line where that opens, describes the table.
    pub(super) fn of(create: &str) -> Self {
        let mut comments = Self::default();
        if !create.contains("--") && !create.contains("/*") {
            return comments;
        }
        let tokens = Tokenizer::new(&SQLiteDialect {}, create).tokenize_with_location().unwrap_or_default();
        let (mut depth, mut expects_column, mut last_code_line) = (0, false, 1);
        let (mut column, mut pending): (Option<String>, Option<String>) = (None, None);
        for token in tokens {
            match token.token {
                Token::Whitespace(
                    Whitespace::SingleLineComment { comment, .. } | Whitespace::MultiLineComment(comment),
                ) => {
                    let follows_code = token.span.start.line == last_code_line;
                    match &column {
                        None if follows_code || depth == 0 => append(comments.table.get_or_insert_default(), &comment),
                        Some(name) if follows_code => {
                            append(comments.columns.entry(name.clone()).or_default(), &comment)
                        }
                        _ => append(pending.get_or_insert_default(), &comment),
                    }
                    continue;
                }
                Token::Whitespace(_) => continue,
                Token::LParen => {
                    depth += 1;
                    expects_column = depth == 1;
                }
                Token::RParen if depth == 1 => break,
                Token::RParen => depth -= 1,
                Token::Comma => expects_column = depth == 1,
                Token::Word(word) if expects_column => {
                    comments.columns.extend(pending.take().map(|text| (word.value.clone(), text)));
                    (column, expects_column) = (Some(word.value), false);
                }
                _ => {}
            }
            last_code_line = token.span.end.line;
        }
        comments
    }
}

fn append(text: &mut String, comment: &str) {
    for word in comment.split_whitespace() {
        if !text.is_empty() {
            text.push(' ');
        }
        text.push_str(word);
    }
}
