//! Defaults, CHECK constraints and rough numbers of rows.

use sqlparser::tokenizer::{Token, TokenWithSpan};

use super::Sqlite;
use crate::analysis::tokenize;
use crate::analysis::tokens::{closing, is_any};
use crate::call::Call;
use crate::dialect::Dialect;
use crate::engine::ask;
use crate::envelope::Value;
use crate::schema::{TableInfo, TableKind};
use crate::threads::WORKERS;

const DEFAULTS: &str = "SELECT 'main', t.name, 'default', c.name, c.dflt_value
    FROM sqlite_schema t, pragma_table_info(t.name) c WHERE t.type = 'table' AND t.rootpage > 0 AND c.dflt_value NOT NULL";
const DEFINITIONS: &str = "SELECT name, sql FROM sqlite_schema WHERE type = 'table' AND rootpage > 0";
/// A larger table's rows are estimated from how densely these fill their range of rowids.
const COUNTED_ROWS: u32 = 1000;

pub(super) async fn read(engine: &Sqlite, call: &Call, tables: &[TableInfo]) -> Vec<Vec<Value>> {
    let (mut rows, mut definitions) = (ask(engine, call, DEFAULTS).await, ask(engine, call, DEFINITIONS).await);
    let is_wanted = |name: &str| tables.iter().any(|table| table.kind == TableKind::Table && table.name == name);
    definitions.retain(|row| row[0].as_str().is_some_and(is_wanted));
    let detail = |table: &Value, kind: &str, text: String| {
        vec![Value::Text("main".into()), table.clone(), Value::Text(kind.into()), Value::Null, Value::Text(text)]
    };
    for definition in &definitions {
        let count = ask(engine, call, &estimate(definition[0].as_str().unwrap_or_default())).await;
        rows.extend(
            count.iter().filter_map(|count| Some(detail(&definition[0], "rows", count[0].as_i64()?.to_string()))),
        );
    }
    let checks = WORKERS.run(move || {
        let of_table = |row: &Vec<Value>| {
            let checks = checks_in(row[1].as_str().unwrap_or_default());
            checks.into_iter().map(|check| detail(&row[0], "check", check)).collect::<Vec<_>>()
        };
        definitions.iter().flat_map(of_table).collect::<Vec<_>>()
    });
    rows.extend(checks.await);
    rows
}

/// It fails for a table without rowids. Each of its parts reads only a few pages.
fn estimate(table: &str) -> String {
    let table = Dialect::Sqlite.quote(table);
    format!(
        "SELECT iif(count(*) < {COUNTED_ROWS}, count(*),
           CAST(count(*) * (1.0 + (SELECT max(_rowid_) FROM {table}) - min(id)) / (1.0 + max(id) - min(id)) AS INTEGER))
         FROM (SELECT _rowid_ AS id FROM {table} ORDER BY 1 LIMIT {COUNTED_ROWS})"
    )
}

/// Without their comments.
fn checks_in(definition: &str) -> Vec<String> {
    let mut tokens = tokenize(definition, Dialect::Sqlite).unwrap_or_default();
    let is_space = |token: &TokenWithSpan| matches!(token.token, Token::Whitespace(_));
    tokens.dedup_by(|next, last| is_space(next) && (is_space(last) || is_any(last, "check")));
    let write = |token: &TokenWithSpan| match &token.token {
        Token::Whitespace(_) => " ".to_owned(),
        Token::SingleQuotedString(text) => format!("'{}'", text.replace('\'', "''")),
        other => other.to_string(),
    };
    let starts = (0..tokens.len()).filter(|place| is_any(&tokens[*place], "check"));
    let conditions = starts.filter_map(|start| tokens.get(start + 2..closing(&tokens, start + 1)?));
    conditions.map(|condition| condition.iter().map(write).collect::<String>().trim().to_owned()).collect()
}
