//! Gives the parser tokens that it understands as the engine would. The SQL that runs is not changed.

use sqlparser::keywords::Keyword;
use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::passed_functions;
use super::tokens::{is_any, is_at, is_one_group, starts_with, word};
use crate::analysis::Analysis;
use crate::dialect::Dialect;

/// The words that have a meaning in a SQLite query. To SQLite any other is a plain name, so that
/// `date 'x'` is the column `date` under an alias, and `true` can be a column too.
const SQLITE_KEYWORDS: &[Keyword] = {
    use Keyword::*;
    &[
        ALL, AND, AS, ASC, BETWEEN, BY, CASE, CAST, COLLATE, CROSS, CURRENT, DELETE, DESC, DISTINCT, ELSE, END, ESCAPE,
        EXCEPT, EXISTS, EXPLAIN, FILTER, FIRST, FOLLOWING, FROM, FULL, GLOB, GROUP, GROUPS, HAVING, IN, INDEXED, INNER,
        INSERT, INTERSECT, INTO, IS, JOIN, LAST, LEFT, LIKE, LIMIT, MATCH, NATURAL, NOT, NOTNULL, NULL, NULLS, OFFSET,
        ON, OR, ORDER, OUTER, OVER, PARTITION, PLAN, PRECEDING, QUERY, RANGE, RECURSIVE, REGEXP, RIGHT, ROW, ROWS,
        SELECT, SET, THEN, UNBOUNDED, UNION, UPDATE, USING, VALUES, WHEN, WHERE, WINDOW, WITH,
    ]
};

const FRAME_EXCLUSIONS: &[&str] = &["EXCLUDE CURRENT ROW", "EXCLUDE GROUP", "EXCLUDE TIES", "EXCLUDE NO OTHERS"];

/// Removes T-SQL's closing `OPTION (…)`, which sqlparser lacks, and gives its tokens.
pub(super) fn take_query_hints(tokens: &mut Vec<TokenWithSpan>, dialect: Dialect) -> Vec<TokenWithSpan> {
    let start = tokens.iter().position(|token| dialect == Dialect::Sqlserver && is_any(token, "option"));
    let Some(start) = start.filter(|start| *start > 0 && is_at(tokens, start + 1, &Token::LParen)) else {
        return Vec::new();
    };
    let ends_statement = is_one_group(&tokens[start + 1..]);
    if ends_statement { tokens.split_off(start) } else { Vec::new() }
}

pub(super) fn normalise(tokens: &[TokenWithSpan], dialect: Dialect, analysis: &mut Analysis) -> Vec<TokenWithSpan> {
    let mut normal: Vec<TokenWithSpan> = Vec::with_capacity(tokens.len());
    let mut rest = tokens;
    while let Some(token) = rest.first() {
        let (before, mut taken) = (&tokens[..tokens.len() - rest.len()], 1);
        if dialect == Dialect::Clickhouse {
            analysis.functions.extend(passed_functions::first_argument(rest));
        }
        if let Some(length) = clickhouse_placeholder(rest).filter(|_| dialect == Dialect::Clickhouse) {
            taken = length;
            normal.push(TokenWithSpan::new(Token::Placeholder("?".into()), token.span));
        } else if let Some((length, replacement)) = substitute(before, rest, dialect) {
            taken = length;
            normal.extend(replacement.into_iter().map(|other| TokenWithSpan::new(other, token.span)));
        } else if dialect == Dialect::Sqlite {
            // In quotes, it is the function behind the operator.
            analysis.has_match |= matches!(&token.token, Token::Word(word) if word.value.eq_ignore_ascii_case("match"));
            normal.push(as_sqlite_reads(normal.last(), rest));
        } else {
            normal.push(token.clone());
        }
        rest = &rest[taken..];
    }
    normal
}

/// The number of tokens in `{name:Type}`.
fn clickhouse_placeholder(tokens: &[TokenWithSpan]) -> Option<usize> {
    let inside = tokens.get(3..).filter(|_| is_at(tokens, 0, &Token::LBrace) && is_at(tokens, 2, &Token::Colon))?;
    let is_beyond_a_type =
        |token: &TokenWithSpan| matches!(token.token, Token::LBrace | Token::RBrace) || is_any(token, "select");
    let end = inside.iter().position(is_beyond_a_type)?;
    (word(&tokens[1]).is_some() && is_at(inside, end, &Token::RBrace)).then_some(end + 4)
}

/// Syntax that sqlparser lacks: how many tokens it has, and what stands in for them. The gates judge both alike.
fn substitute(before: &[TokenWithSpan], rest: &[TokenWithSpan], dialect: Dialect) -> Option<(usize, Vec<Token>)> {
    use Dialect::{Clickhouse, Duckdb, Mysql, Postgres, Sqlite, Sqlserver, Trino};

    let last = before.last();
    let follows = |words: &str| last.is_some_and(|last| is_any(last, words));
    let follows_name =
        matches!(last.map(|last| &last.token), Some(Token::Word(word)) if word.keyword == Keyword::NoKeyword);
    let length_before = |phrases: &[&str], next: Token| {
        let lengths = phrases.iter().filter(|phrase| starts_with(rest, phrase)).map(|phrase| phrase.split(' ').count());
        lengths.into_iter().find(|length| is_at(rest, *length, &next))
    };
    if let Token::EscapedStringLiteral(text) = &rest[0].token {
        return Some((1, vec![Token::SingleQuotedString(text.clone())]));
    }
    let keyword = Token::make_keyword;
    Some(match (&*word(&rest[0])?.to_ascii_lowercase(), dialect) {
        ("exclude", _) if follows("preceding following row") => {
            (length_before(FRAME_EXCLUSIONS, Token::RParen)?, vec![])
        }
        ("materialized" | "not", _) if follows("as") => {
            (length_before(&["materialized", "not materialized"], Token::LParen)?, vec![])
        }
        ("not", Sqlite) if rest.get(1).is_some_and(|next| is_any(next, "glob match")) => (1, vec![]),
        ("cross", Sqlite | Mysql) if starts_with(rest, "cross join") => (1, vec![keyword("INNER")]),
        ("isnull", Sqlite | Postgres | Duckdb) if !follows("as") => (1, vec![keyword("IS"), keyword("NULL")]),
        ("symmetric", Postgres) if follows("between") => (1, vec![]),
        ("table", Postgres | Duckdb | Mysql | Trino) if last.is_none() => {
            (1, vec![keyword("SELECT"), Token::Mul, keyword("FROM")])
        }
        ("from", Duckdb) if starts_query(before) && !has_own_select(rest) => {
            (1, vec![keyword("SELECT"), Token::Mul, keyword("FROM")])
        }
        ("mod", Mysql) if !is_at(rest, 1, &Token::LParen) && last.is_some_and(|last| last.token != Token::Period) => {
            (1, vec![Token::Mod])
        }
        ("from", _) if follows("leading trailing both") && dialect != Sqlite => {
            (1, vec![Token::SingleQuotedString(" ".into()), keyword("FROM")])
        }
        ("with", Sqlserver) if starts_with(rest, "with rollup") || starts_with(rest, "with cube") => (2, vec![]),
        (name, Sqlserver) if name.starts_with("@p") && follows("first next") => {
            (1, vec![Token::Placeholder("?".into())])
        }
        ("final", Clickhouse) if follows_name => (1, vec![]),
        ("limit", Clickhouse) if follows_limit_by(before) => {
            let is_count = |token: &&TokenWithSpan| {
                matches!(token.token, Token::Number(..) | Token::Comma) || is_any(token, "offset")
            };
            (1 + rest[1..].iter().take_while(is_count).count(), vec![])
        }
        _ if is_join_modifier(before, rest, dialect) => (1, vec![]),
        ("filter", Duckdb) if is_at(rest, 1, &Token::LParen) && last?.token == Token::RParen => (
            2 + usize::from(starts_with(&rest[2..], "where")),
            vec![keyword("FILTER"), Token::LParen, keyword("WHERE")],
        ),
        ("glob", Duckdb) if matches!(rest.get(1)?.token, Token::SingleQuotedString(_)) => (1, vec![keyword("LIKE")]),
        ("timestamp_s" | "timestamp_ms" | "timestamp_ns", Duckdb)
            if matches!(rest.get(1)?.token, Token::SingleQuotedString(_)) =>
        {
            (1, vec![keyword("TIMESTAMP")])
        }
        ("array", Trino) if is_at(rest, 1, &Token::LParen) => (1, vec![Token::make_word("array", Some('"'))]),
        _ => return None,
    })
}

/// Whether the first of `rest` is a word such as ASOF before JOIN. It changes which rows are joined, and no name.
pub(crate) fn is_join_modifier(before: &[TokenWithSpan], rest: &[TokenWithSpan], dialect: Dialect) -> bool {
    let modifiers = match dialect {
        Dialect::Clickhouse => "all anti any asof paste semi",
        Dialect::Duckdb => "asof positional",
        _ => return false,
    };
    let is_name = before.last().is_none_or(|last| last.token == Token::Period || is_any(last, "as from join"));
    let next = || rest[1..].iter().take(3).find(|token| !is_any(token, "full inner left outer right"));
    is_any(&rest[0], modifiers) && !is_name && next().is_some_and(|next| is_any(next, "join"))
}

/// The tokens of this level of parentheses, backwards. A group is there by its opening one.
fn backwards(before: &[TokenWithSpan]) -> impl Iterator<Item = &TokenWithSpan> {
    let depths = before.iter().rev().scan(0, |depth, token| {
        *depth += i32::from(token.token == Token::RParen) - i32::from(token.token == Token::LParen);
        (*depth >= 0).then_some((*depth, token))
    });
    depths.filter(|(depth, _)| *depth == 0).map(|(_, token)| token)
}

/// Whether the last clause was ClickHouse's `LIMIT n BY terms`, which a plain LIMIT may follow.
fn follows_limit_by(before: &[TokenWithSpan]) -> bool {
    let mut keywords = backwards(before).filter(|token| is_any(token, "by group limit order select"));
    ["by", "limit"].iter().all(|word| keywords.next().is_some_and(|token| is_any(token, word)))
}

/// Whether a FROM after these tokens is the first word of a query, or the first after its CTEs.
fn starts_query(before: &[TokenWithSpan]) -> bool {
    match before {
        [] => true,
        [.., name, last] if last.token == Token::LParen => !is_any(name, "trim"),
        [.., last] if last.token == Token::RParen => {
            backwards(before).find(|token| is_any(token, "from select with")).is_some_and(|verb| is_any(verb, "with"))
        }
        [.., last] => {
            last.token == Token::LParen || is_any(last, "except intersect union") || ends_in_union_all(before)
        }
    }
}

fn ends_in_union_all(before: &[TokenWithSpan]) -> bool {
    starts_with(&before[before.len().saturating_sub(2)..], "union all")
}

/// Whether DuckDB's `FROM t` goes on with a SELECT, outside all parentheses and before any set operation.
fn has_own_select(tokens: &[TokenWithSpan]) -> bool {
    let mut depth = 0;
    let mut own = tokens.iter().filter(|token| {
        depth += i32::from(token.token == Token::LParen) - i32::from(token.token == Token::RParen);
        depth <= 0 && (depth < 0 || is_any(token, "from select union intersect except"))
    });
    own.nth(1).is_some_and(|token| is_any(token, "select"))
}

fn as_sqlite_reads(last: Option<&TokenWithSpan>, rest: &[TokenWithSpan]) -> TokenWithSpan {
    let is_qualified = last.is_some_and(|last| last.token == Token::Period);
    let mut token = rest[0].clone();
    let is_keyword = |keyword: Keyword| match keyword {
        Keyword::DOUBLE => starts_with(rest, "double precision"),
        Keyword::PRECISION => last.is_some_and(|last| is_any(last, "double")),
        _ => SQLITE_KEYWORDS.contains(&keyword),
    };
    match &mut token.token {
        Token::Word(word) if word.keyword != Keyword::NoKeyword && (is_qualified || !is_keyword(word.keyword)) => {
            word.keyword = Keyword::NoKeyword
        }
        // Beside a dot, a string is a name.
        Token::SingleQuotedString(text) if is_qualified || is_at(rest, 1, &Token::Period) => {
            token.token = Token::make_word(text, Some('`'));
        }
        _ => {}
    }
    token
}
