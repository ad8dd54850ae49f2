//! Parquet files, which say what they hold by themselves. Only parts that disagree, and the names of their
//! folders, leave something open.

use std::collections::BTreeMap;
use std::fs::File;

use super::footer;
use super::input::Bytes;
use super::values::{Column, Context};
use super::{Options, Scan, struct_literal};
use crate::schema::Note;

/// What writers put into a folder's name for NULL.
const NULL_PARTITIONS: [&str; 2] = ["NULL", "__HIVE_DEFAULT_PARTITION__"];

pub(in crate::engine::duckdb) fn scan_of_file() -> Scan {
    scan("hive_partitioning = false".to_owned())
}

/// The files of one table.
#[derive(Default)]
pub(in crate::engine::duckdb) struct Parts {
    /// By name in lower case.
    columns: BTreeMap<String, PartColumn>,
    /// What the names of the folders hold.
    keys: BTreeMap<String, Column>,
}

struct PartColumn {
    name: String,
    first_type: String,
    has_other_type: bool,
}

impl Parts {
    /// `path` starts at the datasource's folder, so no folder above that becomes a column.
    pub(in crate::engine::duckdb) fn add(&mut self, path: &str, file: File, length: u64) -> Result<(), Note> {
        let mut names = path.rsplit('/');
        let file_name = names.next().unwrap_or_default();
        let columns = footer::columns(&Bytes::File(file), length).ok_or_else(|| {
            // The names of its folders are values.
            Note::new(format!("a part named {file_name} is cut short, or is not Parquet"), "Export it again.")
        })?;
        for (name, own_type) in columns {
            let known = self.columns.entry(name.to_lowercase());
            let known =
                known.or_insert_with(|| PartColumn { name, first_type: own_type.clone(), has_other_type: false });
            known.has_other_type |= known.first_type != own_type;
        }
        for (key, value) in names.filter_map(|folder| folder.split_once('=')) {
            let column = self.keys.entry(key.to_owned()).or_insert_with(|| Column::new(&Options::default()));
            column.add(if NULL_PARTITIONS.contains(&value) { "" } else { value }, 0);
        }
        Ok(())
    }

    pub(in crate::engine::duckdb) fn scan(&self) -> Scan {
        let mixed = self.columns.values().filter(|column| column.has_other_type).map(|column| {
            let detail = "its type differs between the parts, and the common one may round a value";
            Note::new(detail, "Export all parts with one type.").on_column(&column.name)
        });
        let replaced = self.keys.keys().filter_map(|key| self.columns.get(&key.to_lowercase())).map(|column| {
            let detail = "the names of the folders give its values, in place of those in the files";
            Note::new(detail, "If they differ, rename the folders.").on_column(&column.name)
        });
        Scan { notes: mixed.chain(replaced).collect(), ..scan_by(&self.keys) }
    }
}

fn scan_by(keys: &BTreeMap<String, Column>) -> Scan {
    if keys.is_empty() {
        return scan("union_by_name = true, hive_partitioning = false".to_owned());
    }
    // DuckDB's own guess would make 7 of `007`, and one value of `1.1` and `1.10`.
    let types = keys.values().map(|column| column.settle(&Context::default()));
    let types: Vec<String> = types
        .map(|typed| if typed.is_as_written && typed.sql != "DOUBLE" { typed.sql } else { "VARCHAR".into() })
        .collect();
    let types = struct_literal(keys.keys().map(String::as_str).zip(types.iter().map(String::as_str)));
    scan(format!("union_by_name = true, hive_partitioning = true, hive_types = {types}"))
}

fn scan(options: String) -> Scan {
    Scan { function: "read_parquet", options, copy: None, notes: Vec::new() }
}
