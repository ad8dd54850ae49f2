//! What a datasource holds, for its callers and for the gates.

mod catalog;
mod describe;
mod missing;
mod note;

use serde::Serialize;

pub(crate) use catalog::{Catalog, Fingerprint, Table};
pub use describe::SchemaFilter;
pub(crate) use describe::{OVERVIEW_BYTES, describe, spend};
pub(crate) use missing::{Missing, is_written_in};
pub(crate) use note::Note;

use crate::dialect::Dialect;

/// A datasource's tables, as far as they fit in one answer.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Schema {
    /// The datasource's name.
    pub datasource: String,
    /// The SQL that it speaks.
    pub engine: Dialect,
    /// The tables and views that are described in full.
    pub tables: Vec<TableInfo>,
    /// Those for which there was room only for a name.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub more_tables: Vec<String>,
    /// What was left out and how to get it, if anything was.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub omitted: Option<String>,
}

/// A table or a view.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct TableInfo {
    /// Its schema, unless that is the first on the search path.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub schema: Option<String>,
    /// Its name.
    pub name: String,
    /// Whether it is a table or a view.
    pub kind: TableKind,
    /// What its author wrote about it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub comment: Option<String>,
    /// Its columns, in order.
    pub columns: Vec<ColumnInfo>,
    /// The columns of its primary key.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub primary_key: Vec<String>,
    /// Its references to other tables.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub foreign_keys: Vec<ForeignKey>,
    /// The columns of each further index. Filters and joins on a leading column are fast.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub indexes: Vec<Vec<String>>,
    /// What was skipped or assumed when its file was read. If it has no columns, why it could not be.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

impl TableInfo {
    pub(crate) fn qualified_name(&self) -> String {
        self.schema.as_ref().map_or_else(|| self.name.clone(), |schema| format!("{schema}.{}", self.name))
    }

    pub(crate) fn new(name: String, kind: TableKind) -> Self {
        let (columns, primary_key, foreign_keys, indexes, warnings) = Default::default();
        Self { schema: None, name, kind, comment: None, columns, primary_key, foreign_keys, indexes, warnings }
    }
}

/// What a [`TableInfo`] describes.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum TableKind {
    /// A table.
    Table,
    /// A view.
    View,
}

/// A column of a table or view.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ColumnInfo {
    /// Its name.
    pub name: String,
    /// The type that it was declared with.
    #[serde(rename = "type", skip_serializing_if = "Option::is_none")]
    pub declared_type: Option<String>,
    /// Whether it is declared NOT NULL.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub not_null: bool,
    /// Whether it comes back masked, and cannot be filtered, joined, sorted or grouped by.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub sensitive: bool,
    /// What its author wrote about it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub comment: Option<String>,
    /// What was assumed about its values when its file was read.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

impl ColumnInfo {
    pub(crate) fn new(name: String) -> Self {
        Self { name, declared_type: None, not_null: false, sensitive: false, comment: None, warnings: Vec::new() }
    }
}

/// A reference from some columns to another table.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct ForeignKey {
    /// The referring columns.
    pub columns: Vec<String>,
    /// The table that they refer to.
    pub table: String,
    /// The columns there. Empty stands for its primary key.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub references: Vec<String>,
}
