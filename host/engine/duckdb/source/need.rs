//! Which tables a statement may mean. The files of all others are left alone.

use std::collections::HashSet;

/// How the names start by which SQL can list the tables.
const LISTINGS: [&str; 6] = ["information_schema", "duckdb_", "pg_", "sqlite_", "show_tables", "pragma_"];

pub(in crate::engine::duckdb) struct Need {
    /// In lower case.
    words: HashSet<String>,
    lists_tables: bool,
}

impl Need {
    pub(in crate::engine::duckdb) fn of(sql: &str) -> Self {
        let sql = sql.to_lowercase();
        let names: Vec<&str> =
            sql.split(|c: char| !c.is_alphanumeric() && c != '_').filter(|name| !name.is_empty()).collect();
        let lists_tables = matches!(names[..], ["show" | "describe" | "desc"])
            || names.windows(2).any(|pair| matches!(pair, ["show" | "describe" | "desc", "tables" | "all"]))
            || names.iter().any(|name| LISTINGS.iter().any(|start| name.starts_with(start)));
        Self { words: words(&sql).map(str::to_owned).collect(), lists_tables }
    }

    /// The tables that the schema shows.
    pub(in crate::engine::duckdb) fn of_catalog() -> Self {
        Self { words: HashSet::new(), lists_tables: true }
    }

    /// A name that is not listed is a second one for a table, or one for a part of it.
    pub(super) fn includes(&self, name: &str, is_listed: bool) -> bool {
        (is_listed && self.lists_tables)
            || (!self.words.is_empty() && words(&name.to_lowercase()).all(|word| self.words.contains(word)))
    }
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty())
}
