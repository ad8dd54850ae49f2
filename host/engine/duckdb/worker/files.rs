//! CSV and Parquet files as tables, named after the files.

use std::path::{Path, PathBuf};

use crate::engine::duckdb::protocol::{Failure, Job};

/// By default a column's type is guessed from the first rows only, so a later `007` would become 7,
/// and `01/02/2024` is taken for February.
const CSV_OPTIONS: &str = ", sample_size = -1, dateformat = '%Y-%m-%d', timestampformat = '%Y-%m-%d %H:%M:%S', \
    auto_type_candidates = ['BOOLEAN', 'BIGINT', 'DOUBLE', 'DATE', 'TIMESTAMP']";

pub(super) struct FileTable {
    pub(super) name: String,
    pub(super) path: String,
    reader: &'static str,
}

impl FileTable {
    fn of(path: &Path) -> Option<Self> {
        let reader = match &*path.extension()?.to_str()?.to_ascii_lowercase() {
            "csv" | "tsv" => "read_csv",
            "parquet" => "read_parquet",
            _ => return None,
        };
        Some(Self { name: path.file_stem()?.to_str()?.to_owned(), path: path.to_str()?.to_owned(), reader })
    }

    pub(super) fn definition(&self) -> String {
        let options = if self.reader == "read_csv" { CSV_OPTIONS } else { "" };
        let name = self.name.replace('"', "\"\"");
        format!("CREATE VIEW IF NOT EXISTS \"{name}\" AS FROM {}({}{options})", self.reader, literal(&self.path))
    }
}

/// None if the source is a DuckDB file.
pub(super) fn tables(job: &Job) -> Result<Option<Vec<FileTable>>, Failure> {
    let unreadable = |error: std::io::Error| Failure::Opening(error.kind().to_string());
    let source = job.source.canonicalize().map_err(unreadable)?;
    if !source.is_dir() {
        let is_table =
            FileTable::of(&job.source).map(|table| FileTable { path: source.to_string_lossy().into_owned(), ..table });
        return Ok(is_table.map(|table| vec![table]));
    }
    let mut paths: Vec<PathBuf> =
        source.read_dir().and_then(|entries| entries.map(|entry| Ok(entry?.path())).collect()).map_err(unreadable)?;
    // Of two files with one name, the first is the table.
    paths.sort();
    let sql = job.sql.to_lowercase();
    // Each file is read to learn its columns, so one that the SQL cannot mean is left alone.
    let is_needed = |table: &FileTable| {
        job.needs_all_tables || table.name.contains('"') || sql.contains(&table.name.to_lowercase())
    };
    let tables = paths.iter().filter(|path| path.is_file()).filter_map(|path| FileTable::of(path));
    Ok(Some(tables.filter(|table| !table.name.starts_with('.')).filter(is_needed).collect()))
}

pub(super) fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}
