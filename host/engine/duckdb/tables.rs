//! CSV and Parquet files as tables, named after the files.

use std::path::Path;

use serde::{Deserialize, Serialize};

use super::failure::Failure;
use crate::schema::is_written_in;

/// By default a column's type is guessed from the first rows only, so a later `007` would become 7,
/// and `01/02/2024` is taken for February.
const CSV_OPTIONS: &str = ", sample_size = -1, dateformat = '%Y-%m-%d', timestampformat = '%Y-%m-%d %H:%M:%S', \
    auto_type_candidates = ['BOOLEAN', 'BIGINT', 'DOUBLE', 'DATE', 'TIMESTAMP']";

/// How the names start by which SQL can list the tables.
const LISTS_TABLES: &[&str] = &["information_schema", "duckdb_", "pg_", "sqlite_"];

#[derive(Debug, PartialEq)]
pub(super) struct FileTable {
    name: String,
    definition: String,
}

/// A view that a statement needs.
#[derive(Serialize, Deserialize)]
pub(super) struct View {
    pub(super) definition: String,
    /// A file that cannot be read costs only the queries that name it.
    is_required: bool,
}

impl FileTable {
    /// None if no table is read from a file of that name.
    pub(super) fn of(file_name: &Path, path: &str) -> Option<Self> {
        let (reader, options) = match &*file_name.extension()?.to_str()?.to_ascii_lowercase() {
            "csv" | "tsv" => ("read_csv", CSV_OPTIONS),
            "parquet" => ("read_parquet", ""),
            _ => return None,
        };
        let name = file_name.file_stem()?.to_str()?.to_owned();
        let quoted = name.replace('"', "\"\"");
        let definition = format!("CREATE VIEW IF NOT EXISTS \"{quoted}\" AS FROM {reader}({}{options})", literal(path));
        Some(Self { name, definition })
    }
}

/// Each file is read to learn its columns, so one that `sql` cannot mean is left alone.
pub(super) fn views_for(sql: &str, tables: &[FileTable]) -> Vec<View> {
    let (lowercase, is_alone) = (sql.to_lowercase(), tables.len() == 1);
    let needs_all =
        is_alone || is_written_in("show", sql) || LISTS_TABLES.iter().any(|start| lowercase.contains(start));
    let is_needed =
        |table: &&FileTable| needs_all || table.name.contains('"') || lowercase.contains(&table.name.to_lowercase());
    let view = |table: &FileTable| View {
        definition: table.definition.clone(),
        is_required: is_alone || is_written_in(&table.name, sql),
    };
    tables.iter().filter(is_needed).map(view).collect()
}

impl View {
    /// Whether the statement can go on without this view, whose definition gave `error`.
    pub(super) fn tolerate(&self, error: String) -> Result<(), Failure> {
        // Another caller may have more memory, so a catalog that all share must not lack the table for that.
        if self.is_required || error.starts_with("Out of Memory") { Err(Failure::Opening(error)) } else { Ok(()) }
    }
}

pub(super) fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}
