//! What tokens alone can tell about a statement, whether or not sqlparser knows its syntax.

use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::tokens::{is_any, is_at, starts_with, word};
use crate::analysis::{Analysis, StatementKind, TableUse};
use crate::dialect::Dialect;

pub(super) const QUERY_VERBS: &str = "from pivot pivot_longer pivot_wider select summarize table unpivot values with";

/// A statement that starts with none of these and does not read is a syntax error, such as a misspelt SELECT.
pub(super) const WRITING_VERBS: &str = "abort alter analyze assert attach backup begin binlog bulk cache call change check \
    checkpoint checksum close cluster comment commit copy create dbcc deallocate declare delete deny detach discard do \
    drop end exchange exec execute export fetch flush force get grant handler if import insert install kill list \
    listen load lock loop ls merge move notify optimize prepare purge put reassign reconfigure refresh reindex release \
    remove rename repair replace reset restart restore revoke rm rollback savepoint security set shutdown start stop \
    system truncate undrop uninstall unlisten unload unlock unset update upsert use vacuum waitfor while xa";

/// T-SQL needs no semicolon, so any of these reserved words starts a further statement.
const TSQL_VERBS: &str = "alter backup begin break bulk checkpoint close commit continue create dbcc deallocate \
    declare delete deny drop exec execute goto grant if insert kill open print raiserror readtext reconfigure restore \
    return revert revoke rollback save set setuser shutdown truncate update updatetext use waitfor while writetext";

/// T-SQL's table hints that take or hold more than a read's passing locks. They can stand almost anywhere.
const TSQL_HINTS: &str = "holdlock querytraceon repeatableread serializable tablock tablockx updlock xlock";

/// sqlparser skips over the rest of a SHOW that it does not know, so these must not be in it.
const NOT_IN_SHOW: &str = "alter delete drop insert into parallel pivot select truncate update values with";

/// The guest holds the same lists, and applies them when no gate has run.
const PRAGMAS_THAT_READ_AN_ARGUMENT: &str = "foreign_key_check foreign_key_list index_info index_list index_xinfo \
    integrity_check quick_check table_info table_list table_xinfo";
const PRAGMAS_THAT_ACT: &str = "incremental_vacuum optimize shrink_memory wal_checkpoint";

/// True if there is nothing more to learn by parsing. `tokens` is not empty.
pub(super) fn settle(tokens: &[TokenWithSpan], dialect: Dialect, analysis: &mut Analysis) -> bool {
    let tsql_verb = || {
        tokens
            .iter()
            .find(|token| dialect == Dialect::Sqlserver && (is_any(token, TSQL_VERBS) || is_any(token, TSQL_HINTS)))
    };
    let writes = |first: &&TokenWithSpan| !is_any(first, "select with") && is_any(first, WRITING_VERBS);
    if let Some(verb) = tokens.first().filter(writes).or_else(tsql_verb) {
        analysis.note_side_effect(format!("{} is not allowed", verb.to_string().to_uppercase()));
    } else if tokens.iter().any(|token| separates_statements(&token.token, dialect)) {
        analysis.note_side_effect("more than one statement is not allowed");
    } else if tokens.windows(4).any(|four| takes_name_from_value(four, dialect)) {
        analysis.note_side_effect("taking a table's or column's name from a value is not allowed");
    } else if dialect == Dialect::Clickhouse && tokens.windows(3).any(is_settings_clause) {
        analysis.note_side_effect("a SETTINGS clause is not allowed");
    } else if starts_with(tokens, "pragma") {
        pragma(&tokens[1..], dialect, analysis);
    } else {
        if starts_with(tokens, "show") {
            let names_file =
                |token: &TokenWithSpan| token.token != Token::Period && token.to_string().contains(['.', '/']);
            let is_more = |token: &&TokenWithSpan| {
                is_any(token, NOT_IN_SHOW) || (dialect == Dialect::Duckdb && names_file(token))
            };
            if let Some(token) = tokens.iter().find(is_more) {
                analysis.note_side_effect(format!("{token} is not allowed in a SHOW"));
                return true;
            }
            let calls = tokens.windows(2).filter(|pair| pair[1].token == Token::LParen);
            let name = |pair: &[TokenWithSpan]| pair[0].to_string().trim_matches(['"', '`']).to_lowercase();
            analysis.functions.extend(calls.map(name));
        }
        if is_any(&tokens[0], "explain describe desc") {
            let options = tokens[1..].iter().take_while(|token| !is_any(token, QUERY_VERBS));
            let text = |token: &TokenWithSpan| token.to_string().trim_matches(['"', '`']).to_lowercase();
            analysis.explain_options.extend(options.map(text));
        }
        return false;
    }
    true
}

fn is_settings_clause(three: &[TokenWithSpan]) -> bool {
    is_any(&three[0], "settings") && matches!(three[1].token, Token::Word(_)) && three[2].token == Token::Eq
}

/// A hint such as `MERGE JOIN` or `USE HINT` has a verb in it, and starts no statement.
pub(super) fn check_hints(hints: &[TokenWithSpan], analysis: &mut Analysis) {
    if let Some(hint) = hints.iter().find(|hint| is_any(hint, TSQL_HINTS)) {
        analysis.note_side_effect(format!("the hint {hint} is not allowed"));
    }
}

/// A parameter would choose it after the gates have run. A literal is only refused for a stage or a sequence.
fn takes_name_from_value(tokens: &[TokenWithSpan], dialect: Dialect) -> bool {
    let has = |place: usize, text: &str| tokens[place].to_string().to_lowercase().contains(text);
    match dialect {
        Dialect::Clickhouse => {
            is_at(tokens, 0, &Token::LBrace) && is_at(tokens, 2, &Token::Colon) && has(3, "identifier")
        }
        Dialect::Snowflake if is_any(&tokens[0], "identifier") && is_at(tokens, 1, &Token::LParen) => {
            !matches!(tokens[2].token, Token::SingleQuotedString(_)) || has(2, "@") || has(2, "nextval")
        }
        _ => false,
    }
}

fn separates_statements(token: &Token, dialect: Dialect) -> bool {
    *token == Token::SemiColon || (*token == Token::LongArrow && dialect == Dialect::Snowflake)
}

/// A reading PRAGMA counts as a read of the table function that SQLite has for it.
fn pragma(tokens: &[TokenWithSpan], dialect: Dialect, analysis: &mut Analysis) {
    let tokens = if is_at(tokens, 1, &Token::Period) { &tokens[2..] } else { tokens };
    let reads = |(name, argument): &(&TokenWithSpan, &[TokenWithSpan])| match argument {
        _ if dialect != Dialect::Sqlite => false,
        [] => !is_any(name, PRAGMAS_THAT_ACT),
        _ => is_any(name, PRAGMAS_THAT_READ_AN_ARGUMENT),
    };
    let Some(name) = tokens.split_first().filter(reads).and_then(|(name, _)| word(name)) else {
        return analysis.note_side_effect("this PRAGMA is not allowed");
    };
    let name = format!("pragma_{}", name.to_ascii_lowercase());
    analysis.kind = StatementKind::Show;
    analysis.functions.insert(name.clone());
    analysis.tables.push(TableUse { written: name.clone(), name, is_filtered: false, index: None });
}
