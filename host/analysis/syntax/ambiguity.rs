//! Finds text that the engine could split into tokens differently than sqlparser does.
//!
//! What one side takes for a comment or a string, the other might run. Real queries have no need
//! for any of these forms, so they are refused and not interpreted.

use sqlparser::tokenizer::{Token, TokenWithSpan, Whitespace};

use crate::dialect::Dialect::{
    self, Bigquery, Clickhouse, Duckdb, Mysql, Postgres, Snowflake, Sqlite, Sqlserver, Trino,
};

/// Optimiser hints with which MySQL and MariaDB change a setting for one statement.
const SETTING_HINTS: &[&str] = &["MAX_EXECUTION_TIME", "MAX_STATEMENT_TIME", "RESOURCE_GROUP", "SET_VAR"];

/// `tokens` are those of `sql`, still with its white space.
pub(super) fn find(sql: &str, tokens: &[TokenWithSpan], dialect: Dialect) -> Option<String> {
    let unclear = |what: &str| format!("{what} cannot be checked, because {dialect} may read it in another way");
    let may_start_comment = sql.as_bytes().windows(2).any(|pair| pair == b"/*" || pair == b"--");
    let mut last_code = &Token::EOF;
    for (index, TokenWithSpan { token, .. }) in tokens.iter().enumerate() {
        if let Token::Whitespace(Whitespace::MultiLineComment(text)) = token
            && let Some(effect) = active_comment(text, dialect)
        {
            return Some(format!("{effect} is not allowed"));
        }
        let next = tokens.get(index + 1).map_or(&Token::EOF, |next| &next.token);
        // A string on the next line continues an E'…' string, escapes and all.
        let continues_escapes =
            matches!((last_code, token), (Token::EscapedStringLiteral(_), Token::SingleQuotedString(_)));
        let continued = continues_escapes.then_some("a continued E'…' string");
        if may_start_comment && swallows_comment(token, next, dialect) {
            return Some(unclear("a comment directly after an operator"));
        }
        if let Some(what) = continued.or_else(|| alone(token, dialect)).or_else(|| adjacent(token, next, dialect)) {
            return Some(unclear(what));
        }
        if !matches!(token, Token::Whitespace(_)) {
            last_code = token;
        }
    }
    None
}

fn active_comment(text: &str, dialect: Dialect) -> Option<&'static str> {
    match dialect {
        Mysql if text.starts_with('!') || text.starts_with("M!") => Some("an executable comment"),
        Mysql if text.starts_with('+') => {
            let hints = text.to_ascii_uppercase();
            SETTING_HINTS.iter().any(|hint| hints.contains(hint)).then_some("a hint that changes a setting or timeout")
        }
        // The extension pg_hint_plan reads these.
        Postgres if text.starts_with('+') => {
            let mut words = text.split(|c: char| !c.is_alphanumeric() && c != '_');
            words.any(|word| word.eq_ignore_ascii_case("set")).then_some("a hint that changes a setting or timeout")
        }
        _ => None,
    }
}

fn alone(token: &Token, dialect: Dialect) -> Option<&'static str> {
    let only_in = |native: &[Dialect]| (!native.contains(&dialect)).then_some("this kind of string literal");
    match token {
        Token::Whitespace(Whitespace::SingleLineComment { comment, prefix }) => {
            let breaks_line = comment.trim_end().contains(['\r', '\u{b}', '\u{c}', '\u{85}', '\u{2028}', '\u{2029}']);
            let odd_space = dialect == Mysql && prefix == "--" && comment.starts_with(|c: char| !c.is_ascii());
            ((breaks_line && dialect != Sqlite) || odd_space).then_some("a comment with an unusual line break or space")
        }
        Token::Whitespace(Whitespace::MultiLineComment(text)) => {
            let is_agreed = matches!(dialect, Sqlite | Postgres | Duckdb | Sqlserver);
            let hides_end = dialect == Mysql && text.starts_with('+') && text.contains(['\'', '"', '`']);
            ((text.contains("/*") && !is_agreed) || hides_end).then_some("a nested comment, or a quote in a hint")
        }
        Token::Word(word) => match (word.quote_style, dialect) {
            (Some('['), Sqlite) if word.value.contains(']') => Some("a name in brackets that holds ]"),
            (Some(_), Clickhouse | Bigquery) if word.value.contains('\\') => Some("a quoted name with a backslash"),
            (None, _) if word.value.contains(|c: char| c == '\u{feff}' || c.is_whitespace()) => {
                Some("an invisible character")
            }
            _ => None,
        },
        Token::EscapedStringLiteral(_) => only_in(&[Postgres, Duckdb]),
        Token::DollarQuotedString(_) => only_in(&[Postgres, Duckdb, Snowflake]),
        Token::QuoteDelimitedStringLiteral(_) | Token::NationalQuoteDelimitedStringLiteral(_) => only_in(&[]),
        Token::TripleSingleQuotedString(_)
        | Token::TripleDoubleQuotedString(_)
        | Token::DoubleQuotedByteStringLiteral(_)
        | Token::TripleSingleQuotedByteStringLiteral(_)
        | Token::TripleDoubleQuotedByteStringLiteral(_) => only_in(&[Bigquery]),
        Token::SingleQuotedRawStringLiteral(text)
        | Token::DoubleQuotedRawStringLiteral(text)
        | Token::TripleSingleQuotedRawStringLiteral(text)
        | Token::TripleDoubleQuotedRawStringLiteral(text) => {
            only_in(&[Bigquery]).or(((text.len() - text.trim_end_matches('\\').len()) % 2 == 1)
                .then_some("a raw string that ends in a backslash"))
        }
        Token::HexStringLiteral(digits) if !digits.chars().all(|c| c.is_ascii_hexdigit() || c == ' ') => {
            Some("a hexadecimal literal with other characters")
        }
        Token::SingleQuotedByteStringLiteral(text)
            if dialect != Bigquery && !text.chars().all(|c| c.is_ascii_digit()) =>
        {
            Some("a bit string with other characters")
        }
        Token::NationalStringLiteral(text) if text.contains('\'') && matches!(dialect, Postgres | Duckdb | Trino) => {
            Some("a quote in an N'…' string")
        }
        Token::Sharp | Token::DoubleSharp | Token::DuckIntDiv if dialect == Clickhouse => Some("a # or // comment"),
        _ => None,
    }
}

/// The text of an operator or other punctuation.
fn symbol(token: &Token) -> String {
    let is_symbol = |text: &String| !text.contains(|c: char| c.is_alphanumeric() || "'\"`$".contains(c));
    match token {
        Token::Word(_) | Token::Whitespace(_) | Token::Number(..) | Token::EOF => String::new(),
        other => Some(other.to_string()).filter(is_symbol).unwrap_or_default(),
    }
}

/// sqlparser can take the start of a comment for part of an operator.
fn swallows_comment(token: &Token, next: &Token, dialect: Dialect) -> bool {
    let symbols = symbol(token) + &symbol(next);
    symbols.contains("/*") || (symbols.contains("--") && dialect != Mysql)
}

/// Tokens with no space between them.
fn adjacent(token: &Token, next: &Token, dialect: Dialect) -> Option<&'static str> {
    match (token, next) {
        // BigQuery's unquoted project names can end in digits.
        (Token::Number(..) | Token::HexStringLiteral(_), Token::Word(word))
            if word.quote_style.is_none() && dialect != Bigquery =>
        {
            Some("a number directly followed by a word")
        }
        (Token::Word(word), Token::SingleQuotedString(text)) if word.quote_style.is_none() && text.contains('\\') => {
            (word.value.len() == 1).then_some("a prefixed string with a backslash")
        }
        (Token::Ampersand, Token::Word(word)) if word.quote_style == Some('"') && word.value.contains(['\\', '0']) => {
            matches!(dialect, Postgres | Duckdb).then_some("a name with Unicode escapes")
        }
        // SQLite's parameters can go on in Tcl's syntax, up to a closing parenthesis.
        (Token::Placeholder(_), Token::LParen | Token::DoubleColon) if dialect == Sqlite => {
            Some("a Tcl-style parameter")
        }
        (Token::Div, Token::Div) if dialect == Clickhouse => Some("a # or // comment"),
        _ => None,
    }
}
