//! What a datasource holds, for its callers and for the gates.

mod catalog;
mod describe;
mod details;
mod missing;
mod note;
mod written;

use serde::Serialize;

pub(crate) use catalog::{Catalog, Fingerprint, Table};
pub use describe::SchemaFilter;
pub(crate) use describe::{OVERVIEW_BYTES, choose, fit, spend};
pub(crate) use details::Details;
pub(crate) use missing::{Missing, one_of};
pub(crate) use note::Note;
pub(crate) use written::{Written, is_written_in, own_part_of, words};

use crate::dialect::Dialect;
use crate::envelope::Value;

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
    /// What the operator wrote about it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// Roughly how many rows it has, if that is known and the caller may see them all.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub estimated_rows: Option<u64>,
    /// Its partition key. A filter on that reads fewer partitions.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partitioned_by: Option<String>,
    /// How many partitions it stands for. They are described only when they are asked for by name.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub partitions: Option<usize>,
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
    /// The conditions of its CHECK constraints.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub checks: Vec<String>,
    /// A few of its rows, with long values cut, if [samples](SchemaFilter::samples) were asked for.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub sample: Vec<Vec<Value>>,
    /// What was skipped or assumed when its file was read, or why it has no columns or no sample.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

impl TableInfo {
    pub(crate) fn qualified_name(&self) -> String {
        self.schema.as_ref().map_or_else(|| self.name.clone(), |schema| format!("{schema}.{}", self.name))
    }

    pub(crate) fn new(name: String, kind: TableKind) -> Self {
        let (schema, comment, description, estimated_rows, partitioned_by, partitions) = Default::default();
        let (columns, primary_key, foreign_keys, indexes, checks, sample, warnings) = Default::default();
        Self {
            schema,
            name,
            kind,
            comment,
            description,
            estimated_rows,
            partitioned_by,
            partitions,
            columns,
            primary_key,
            foreign_keys,
            indexes,
            checks,
            sample,
            warnings,
        }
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
    /// What the operator wrote about it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub description: Option<String>,
    /// Its default, as the engine writes it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub default: Option<String>,
    /// The labels of its enum, in order, where its type does not list them.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub labels: Vec<String>,
    /// Its values, the commonest first, if [samples](SchemaFilter::samples) were asked for and it has only a few.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub values: Vec<Value>,
    /// Whether `values` are those of only the table's first rows.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub may_have_more_values: bool,
    /// What was assumed about its values when its file was read.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub warnings: Vec<String>,
}

impl ColumnInfo {
    pub(crate) fn new(name: String) -> Self {
        let (declared_type, not_null, sensitive, comment, description) = Default::default();
        let (default, labels, values, may_have_more_values, warnings) = Default::default();
        Self {
            name,
            declared_type,
            not_null,
            sensitive,
            comment,
            description,
            default,
            labels,
            values,
            may_have_more_values,
            warnings,
        }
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
