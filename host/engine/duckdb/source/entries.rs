//! Names the files and the folders of Parquet parts that a folder holds.

use std::collections::HashSet;
use std::io;

use super::folder::{Child, Folder, describe};
use crate::analysis::may_name_a_file;
use crate::engine::duckdb::files::{FileName, Kind, take_name};
use crate::schema::Note;

/// Their files hold rows that have since been deleted, and only these logs say which.
const TABLE_LOGS: [&str; 2] = ["_delta_log/", ".hoodie/"];

/// A file or a folder that is one table, or a workbook.
#[derive(Debug, PartialEq)]
pub(super) struct Entry {
    pub(super) name: String,
    /// As messages show it.
    pub(super) file_name: String,
    /// It starts with `./`, and for a folder it ends in `/`.
    pub(super) path: String,
    pub(super) kind: Kind,
    pub(super) is_listed: bool,
    pub(super) notes: Vec<Note>,
}

impl Entry {
    pub(super) fn new(file_name: &str, FileName { stem, kind }: FileName<'_>, path: String) -> Self {
        let name = table_name(stem);
        Self { name, file_name: file_name.to_owned(), path, kind, is_listed: true, notes: Vec::new() }
    }

    fn of_parts(name: &str, path: String) -> Self {
        let stem =
            FileName::parse(name).filter(|parsed| parsed.kind == Kind::Parquet).map_or(name, |parsed| parsed.stem);
        Self::new(name, FileName { stem, kind: Kind::Parts }, path)
    }

    /// The paths of its files. A folder may turn out to have none.
    pub(super) fn paths(&mut self, folder: &Folder) -> Result<Vec<String>, Note> {
        if self.kind != Kind::Parts {
            return Ok(vec![self.path.clone()]);
        }
        let all = folder.walk(&self.path, |path| is_partition(last_name(path))).map_err(|error| unreadable(&error))?;
        if all.iter().any(|path| TABLE_LOGS.contains(&&path[self.path.len()..])) {
            let detail = "it is a Delta Lake or Hudi table, whose log is not read";
            return Err(Note::new(detail, "Export the table as plain Parquet."));
        }
        // Writers keep their own records in such files.
        let is_hidden = |name: &str| name.starts_with('.') || (name.starts_with('_') && !is_parquet(name));
        let visible = all.into_iter().filter(|path| !is_hidden(last_name(path)));
        let (parts, others): (Vec<String>, _) = visible.partition(|path| !path.ends_with('/') && is_parquet(path));
        if !others.is_empty() {
            let detail =
                format!("of what it holds, {} files or folders are no Parquet parts, and are skipped", others.len());
            self.notes.push(Note::new(detail, "To query those, make this folder a datasource."));
        }
        if parts.len() > 1 && !parts.iter().all(|path| is_named_as_part(last_name(path)) || path.contains('=')) {
            let detail = format!("its {} Parquet files are read as one table", parts.len());
            self.notes.push(Note::new(detail, "For a table from each, make this folder a datasource."));
        }
        Ok(parts)
    }
}

/// The gates refuse a name that DuckDB may take for a path.
pub(super) fn table_name(name: &str) -> String {
    if may_name_a_file(&name.to_lowercase()) { name.replace(['/', '\\', '*', '?', '.'], "_") } else { name.to_owned() }
}

pub(super) fn unreadable(error: &io::Error) -> Note {
    Note::new(describe(error), "Mend that, or ask the operator to.")
}

/// Only names are looked at. All entries have different ones, in any case.
pub(super) fn list(folder: &Folder, folder_name: &str) -> io::Result<Vec<Entry>> {
    let mut children = folder.children("")?;
    let has_log = children.iter().any(|child| TABLE_LOGS.contains(&&*format!("{}/", child.name)));
    // Excel keeps `~$book.xlsx` beside an open workbook.
    children.retain(|child| !child.name.starts_with('.') && !child.name.starts_with("~$"));
    let mut entries: Vec<Entry> = children.iter().filter_map(entry_of).collect();

    let is_part = |entry: &Entry| match entry.kind {
        Kind::Parts => entry.file_name.contains('='),
        kind => kind == Kind::Parquet && (is_named_as_part(&entry.file_name) || is_parquet(folder_name)),
    };
    let mut data = entries.iter().filter(|entry| !entry.file_name.starts_with('_')).peekable();
    if has_log || (data.peek().is_some() && data.all(is_part)) {
        entries.iter_mut().for_each(|entry| entry.is_listed = false);
        entries.push(Entry::of_parts(folder_name, "./".to_owned()));
    }
    Ok(with_distinct_names(entries))
}

fn entry_of(Child { name, is_folder }: &Child) -> Option<Entry> {
    match is_folder {
        true => Some(Entry::of_parts(name, format!("./{name}/"))),
        false => Some(Entry::new(name, FileName::parse(name)?, format!("./{name}"))),
    }
}

/// Of several with one stem, the first keeps it and the others add their endings, as in `sales_json`.
fn with_distinct_names(mut entries: Vec<Entry>) -> Vec<Entry> {
    // Adding a file of another kind must not take the name from a plain CSV or Parquet file.
    let has_ending = |entry: &Entry, ending: &&str| entry.file_name.to_lowercase().ends_with(ending);
    let is_plain = |entry: &Entry| [".csv", ".tsv", ".parquet"].iter().any(|ending| has_ending(entry, ending));
    entries.sort_by_cached_key(|entry| (!entry.is_listed, entry.kind == Kind::Parts, !is_plain(entry)));

    let (mut taken, mut seen) = (entries.iter().map(|entry| entry.name.to_lowercase()).collect(), HashSet::new());
    for entry in entries.iter_mut().filter(|entry| !seen.insert(entry.name.to_lowercase())) {
        entry.name = take_name(&table_name(&entry.file_name).replace('.', "_"), &mut taken);
    }
    entries
}

fn last_name(path: &str) -> &str {
    path.trim_end_matches('/').rsplit('/').next().unwrap_or_default()
}

fn is_parquet(name: &str) -> bool {
    FileName::parse(last_name(name)).is_some_and(|parsed| parsed.kind == Kind::Parquet)
}

/// As in `year=2024/` or `2024/01/`.
fn is_partition(name: &str) -> bool {
    name.contains('=') || name.bytes().all(|byte| byte.is_ascii_digit())
}

/// As Spark, Arrow, Dask, Polars and DuckDB name the files of one table.
fn is_named_as_part(name: &str) -> bool {
    let rest = ["part-", "part.", "part_", "data_"].iter().find_map(|start| name.strip_prefix(start));
    // A year is no part's number.
    let number = rest.map_or(name.split('.').next(), |rest| rest.split(['.', '-']).next()).unwrap_or_default();
    number.parse::<u32>().is_ok() && (number.starts_with('0') || number.len() < 4)
}
