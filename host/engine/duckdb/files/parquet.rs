//! Parquet files, which say what they hold by themselves. Only the names of their folders leave something open.

use std::collections::BTreeMap;

use super::values::{Column, Context};
use super::{Options, Scan, struct_literal};

/// What writers put into a folder's name for NULL.
const NULL_PARTITIONS: [&str; 2] = ["NULL", "__HIVE_DEFAULT_PARTITION__"];

pub(in crate::engine::duckdb) fn scan_of_file() -> Scan {
    scan("hive_partitioning = false".to_owned())
}

/// `paths` start at the datasource's folder, so no folder above that becomes a column.
pub(in crate::engine::duckdb) fn scan_of_parts(paths: &[String]) -> Scan {
    let mut keys: BTreeMap<&str, Column> = BTreeMap::new();
    let folders = paths.iter().flat_map(|path| path.rsplit('/').skip(1));
    for (key, value) in folders.filter_map(|folder| folder.split_once('=')) {
        let column = keys.entry(key).or_insert_with(|| Column::new(&Options::default()));
        column.add(if NULL_PARTITIONS.contains(&value) { "" } else { value }, 0);
    }
    if keys.is_empty() {
        return scan("union_by_name = true, hive_partitioning = false".to_owned());
    }
    // DuckDB's own guess would make 7 of `007`, and one value of `1.1` and `1.10`.
    let types = keys.values().map(|column| column.settle(&Context::default()));
    let types: Vec<String> = types
        .map(|typed| if typed.is_as_written && typed.sql != "DOUBLE" { typed.sql } else { "VARCHAR".into() })
        .collect();
    let types = struct_literal(keys.into_keys().zip(types.iter().map(String::as_str)));
    scan(format!("union_by_name = true, hive_partitioning = true, hive_types = {types}"))
}

fn scan(options: String) -> Scan {
    Scan { function: "read_parquet", options, copy: None, notes: Vec::new() }
}
