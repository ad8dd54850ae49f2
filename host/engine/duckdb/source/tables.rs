//! Makes a view for each table of the files that a statement needs.

use std::collections::HashSet;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::entries::{Entry, table_name};
use super::view_paths::escape;
use super::{Contents, Need};
use crate::engine::duckdb::failure::Failure;
use crate::engine::duckdb::files::{CleanCopy, Scan, Sheet, identifier, literal, take_name};
use crate::os::Stamp;
use crate::schema::Note;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(in crate::engine::duckdb) struct View {
    name: String,
    call: String,
    /// A view keeps the columns that its files had when it was made.
    #[serde(skip)]
    stamps: Vec<Stamp>,
    /// A file that cannot be read costs only the queries on it, unless it is the whole datasource.
    is_required: bool,
}

pub(super) struct Table {
    pub(super) name: String,
    pub(super) view: Option<View>,
    /// What is said if it has no view, or DuckDB cannot make that.
    pub(super) problem: Note,
    pub(super) notes: Vec<Note>,
}

/// The tables of one snapshot.
pub(super) struct Tables {
    pub(super) all: Vec<Table>,
    /// With their paths.
    pub(super) copies: Vec<(String, Arc<CleanCopy>)>,
    /// Where DuckDB finds the copies.
    copy_folder: String,
    taken_names: HashSet<String>,
}

impl View {
    pub(in crate::engine::duckdb) fn create(&self) -> String {
        format!("CREATE VIEW {} AS FROM {}", identifier(&self.name), self.call)
    }

    pub(in crate::engine::duckdb) fn drop(&self) -> String {
        format!("DROP VIEW {}", identifier(&self.name))
    }

    /// Whether the statement can go on without this view, whose definition gave `error`.
    pub(in crate::engine::duckdb) fn tolerate(&self, error: String) -> Result<(), Failure> {
        // Another caller may have more memory, so a catalog that all share must not lack the table for that.
        if self.is_required || error.starts_with("Out of Memory") { Err(Failure::Opening(error)) } else { Ok(()) }
    }
}

impl Tables {
    pub(super) fn new(contents: &Contents, copy_folder: &str) -> Self {
        let taken_names = if contents.is_one_file { HashSet::new() } else { contents.names.clone() };
        Self { all: Vec::new(), copies: Vec::new(), copy_folder: copy_folder.to_owned(), taken_names }
    }

    pub(super) fn add(&mut self, entry: &Entry, paths: &[String], sheets: &[Sheet], contents: &Contents, need: &Need) {
        for sheet in sheets {
            let file_name = match &sheet.name {
                Some(sheet) => format!("{}, sheet {sheet}", entry.file_name),
                None => entry.file_name.clone(),
            };
            let in_file = |note: &Note| note.clone().in_file(&file_name);
            let damaged = Note::new("DuckDB cannot read it, so it is damaged or of another kind", "Export it again.");
            let problem = in_file(sheet.scan.as_ref().err().unwrap_or(&damaged));
            let scan = sheet.scan.as_ref().ok();
            let notes: Vec<Note> =
                entry.notes.iter().chain(scan.iter().flat_map(|scan| &scan.notes)).map(in_file).collect();

            for (name, is_listed) in self.names(entry, sheet, sheets.len() == 1, contents.is_one_file) {
                let is_required = contents.is_one_file && sheet.name.is_none();
                if is_required || need.includes(&name, is_listed) {
                    let stamps = paths.iter().map(|path| contents.files[path].stamp).collect();
                    let view =
                        scan.map(|scan| View { name: name.clone(), call: self.call(scan, paths), stamps, is_required });
                    self.all.push(Table { name, view, problem: problem.clone(), notes: notes.clone() });
                }
            }
        }
    }

    /// Each with whether the schema lists it. A workbook's only sheet goes by the workbook's name too.
    fn names(&mut self, entry: &Entry, sheet: &Sheet, is_only_sheet: bool, is_one_file: bool) -> Vec<(String, bool)> {
        let Some(sheet) = &sheet.name else { return vec![(entry.name.clone(), entry.is_listed)] };
        let own = if is_one_file { sheet.clone() } else { format!("{}_{sheet}", entry.name) };
        let mut names = vec![(take_name(&table_name(&own), &mut self.taken_names), is_one_file || !is_only_sheet)];
        if is_only_sheet && entry.name.to_lowercase() != own.to_lowercase() {
            names.push((entry.name.clone(), !is_one_file));
        }
        names
    }

    fn call(&mut self, scan: &Scan, paths: &[String]) -> String {
        let copy = scan.copy.as_ref().map(|copy| (format!("{}/{}", self.copy_folder, copy.id), copy.clone()));
        let paths = copy.as_ref().map_or(paths, |(path, _)| std::slice::from_ref(path));
        let patterns: Vec<String> = paths.iter().map(|path| literal(&escape(path))).collect();
        self.copies.extend(copy);
        format!("{}([{}], {})", scan.function, patterns.join(", "), scan.options)
    }
}
