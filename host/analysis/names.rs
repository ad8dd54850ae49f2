//! When two names are the same, by each dialect's rules for case and quoting.

use sqlparser::ast::Ident;

use crate::dialect::Dialect;
use crate::schema::Catalog;
use crate::text::cut;

/// PostgreSQL silently cuts longer names.
const POSTGRES_NAME_BYTES: usize = 63;

/// The key of a name that the caller wrote. Equal keys mean the same thing.
pub(crate) fn key(dialect: Dialect, name: &Ident) -> String {
    match (dialect, name.quote_style) {
        (Dialect::Postgres, None) => stored_key(dialect, &name.value.to_ascii_lowercase()),
        (Dialect::Snowflake, None) => name.value.to_uppercase(),
        _ => stored_key(dialect, &name.value),
    }
}

/// The key of a name in the catalog.
pub(crate) fn stored_key(dialect: Dialect, name: &str) -> String {
    match dialect {
        Dialect::Sqlite | Dialect::Duckdb => name.to_ascii_lowercase(),
        Dialect::Postgres => cut(name, POSTGRES_NAME_BYTES).to_owned(),
        Dialect::Snowflake | Dialect::Clickhouse => name.to_owned(),
        Dialect::Mysql | Dialect::Trino | Dialect::Bigquery => name.to_lowercase(),
        Dialect::Sqlserver => name.trim_end_matches(' ').to_lowercase(),
    }
}

/// Whether the server's settings decide if case and accents matter, in the names of tables at least.
pub(super) fn depends_on_server(dialect: Dialect) -> bool {
    matches!(dialect, Dialect::Mysql | Dialect::Sqlserver | Dialect::Bigquery)
}

/// The catalog's table that `name` stands for.
pub(crate) fn find_table(dialect: Dialect, catalog: &Catalog, name: &[Ident]) -> Option<usize> {
    let (table, qualifiers) = name.split_last()?;
    let is = |written: &Ident, stored: &str| key(dialect, written) == stored_key(dialect, stored);
    let in_schema = |is_wanted: &dyn Fn(&str) -> bool| {
        let found: Vec<usize> = (catalog.named(&key(dialect, table)))
            .filter(|index| is(table, &catalog.tables[*index].info.name) && is_wanted(&catalog.tables[*index].schema))
            .collect();
        // Two that differ only in case show that case matters on this server.
        match *found {
            [only] => Some(only),
            _ => found.into_iter().find(|index| catalog.tables[*index].info.name == table.value),
        }
    };
    match qualifiers {
        [] => catalog.search_path.iter().find_map(|schema| in_schema(&|other| other == schema)),
        [schema] => in_schema(&|other| is(schema, other)),
        [database, schema] if is(database, catalog.database.as_deref()?) => in_schema(&|other| is(schema, other)),
        _ => None,
    }
}

/// Whether an engine could have made this name up, for an expression or for the second column of one name.
pub(super) fn could_be_generated(dialect: Dialect, key: &str) -> bool {
    let stem = key.trim_end_matches(|c: char| c.is_ascii_digit()).to_ascii_lowercase();
    let has_suffix = dialect != Dialect::Sqlite && key.contains('_') && key.contains(|c: char| c.is_ascii_digit());
    let is_numbered = has_suffix || (stem.len() < key.len() && matches!(&*stem, "column" | "col"));
    let is_literal = key.starts_with(|c: char| c.is_ascii_digit()) || matches!(&*stem, "null" | "true" | "false");
    is_numbered || is_literal || !key.chars().all(|c| c.is_alphanumeric() || c == '_')
}

pub(crate) fn spell(name: &[Ident]) -> String {
    let text = name.iter().map(|part| part.value.as_str()).collect::<Vec<_>>().join(".");
    cut(&text, 256).to_owned()
}
