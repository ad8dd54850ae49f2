//! Builds a catalog from rows that have the same form on every engine.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use sha2::{Digest, Sha256};

use crate::envelope::Value;
use crate::schema::{Catalog, ColumnInfo, ForeignKey, Note, Table, TableInfo, TableKind};
use crate::threads::WORKERS;

pub(in crate::engine) struct CatalogQueries<'a> {
    /// Schema, table, whether that is a view, its comment; column, type, whether NOT NULL, comment,
    /// whether in the primary key, whether `*` does not give it, whether it is computed when read, its own
    /// collation, whether the account may not read it. The last ones may be left off. A table's columns come together and in order.
    pub(in crate::engine) columns: &'a str,
    pub(in crate::engine) search_path: SearchPath,
    /// Schema, table, place in the key from 1, column; the table and column referred to.
    pub(in crate::engine) foreign_keys: Option<&'static str>,
    /// Schema, table, its id, its version, the ids of its ancestors, and whether it is a partition. A driver
    /// that has this must notice when a task's tables are no longer of their versions.
    pub(in crate::engine) tables: Option<&'static str>,
    /// Schema and name of each type that is not a table's.
    pub(in crate::engine) types: Option<&'static str>,
    /// While any of these gives the same rows as before, so would the others. The cheapest comes first.
    pub(in crate::engine) versions: &'static [&'static str],
}

impl<'a> CatalogQueries<'a> {
    pub(in crate::engine) fn new(columns: &'a str, search_path: SearchPath) -> Self {
        Self { columns, search_path, foreign_keys: None, tables: None, types: None, versions: &[] }
    }
}

pub(in crate::engine) enum SearchPath {
    /// Each row has a schema, in order, and the name that may stand before schemas.
    Asked(&'static str),
    Known {
        schema: String,
        database: String,
    },
}

/// What the queries of those names gave.
#[derive(Default, serde::Serialize)]
pub(in crate::engine) struct CatalogRows {
    pub(in crate::engine) tables: Vec<Vec<Value>>,
    pub(in crate::engine) columns: Vec<Vec<Value>>,
    pub(in crate::engine) search_path: Vec<Vec<Value>>,
    pub(in crate::engine) foreign_keys: Vec<Vec<Value>>,
    pub(in crate::engine) types: Vec<Vec<Value>>,
    /// On the tables of files, by their names. One that has no columns is listed for its notes.
    pub(in crate::engine) notes: Vec<(String, Note)>,
}

impl CatalogRows {
    /// Gives `last` if that was built from the same rows.
    pub(in crate::engine) async fn into_catalog(self, last: Option<Arc<Catalog>>) -> Arc<Catalog> {
        let building = WORKERS.run(move || {
            let fingerprint = Sha256::digest(serde_json::to_vec(&self).unwrap_or_default()).into();
            last.filter(|last| last.fingerprint == fingerprint).unwrap_or_else(|| Arc::new(self.build(fingerprint)))
        });
        building.await
    }

    fn build(&self, fingerprint: [u8; 32]) -> Catalog {
        let search_path: Vec<String> = self.search_path.iter().filter_map(|row| text(row, 0)).collect();
        let tables = self.columns.chunk_by(|one, other| one.get(..2) == other.get(..2));
        let mut tables = tables.map(|rows| table_of(rows, search_path.first())).collect();
        self.add_notes(&mut tables, search_path.first().map_or("", String::as_str));
        let mut catalog = Catalog::new(tables, search_path, fingerprint);
        catalog.database = self.search_path.first().and_then(|row| text(row, 1));
        catalog.types = self.types.iter().filter_map(|row| text(row, 0).zip(text(row, 1))).collect();
        self.add_foreign_keys(&mut catalog);
        Self::remove_unreadable_keys(&mut catalog);
        self.add_versions_and_ancestors(&mut catalog);
        catalog
    }

    fn add_notes(&self, tables: &mut Vec<Table>, schema: &str) {
        let mut places: HashMap<String, usize> = tables.iter().map(|table| table.info.name.clone()).zip(0..).collect();
        for (name, note) in &self.notes {
            let place = *places.entry(name.clone()).or_insert_with(|| {
                tables.push(Table::new(schema, TableInfo::new(name.clone(), TableKind::View)));
                tables.len() - 1
            });
            tables[place].renamed.extend(note.column.clone().zip(note.shared_name.clone()));
            let TableInfo { columns, warnings, .. } = &mut tables[place].info;
            match &note.column {
                Some(name) => columns
                    .iter_mut()
                    .filter(|column| column.name == *name)
                    .for_each(|column| column.warnings.push(note.to_string())),
                None => warnings.push(note.to_string()),
            }
        }
    }

    fn add_foreign_keys(&self, catalog: &mut Catalog) {
        for row in &self.foreign_keys {
            let Some(index) = place_of(row, catalog) else { continue };
            let [column, target, reference] = [3, 4, 5].map(|place| text(row, place).unwrap_or_default());
            let keys = &mut catalog.tables[index].info.foreign_keys;
            if row.get(2) == Some(&Value::Integer(1)) {
                keys.push(ForeignKey { columns: Vec::new(), table: target, references: Vec::new() });
            }
            if let Some(key) = keys.last_mut() {
                key.columns.push(column);
                key.references.push(reference);
            }
        }
    }

    /// A key would name a table or a column that the account may not read.
    fn remove_unreadable_keys(catalog: &mut Catalog) {
        for index in 0..catalog.tables.len() {
            let mut keys = std::mem::take(&mut catalog.tables[index].info.foreign_keys);
            let can_read = |index: usize, names: &[String]| {
                names.iter().all(|name| catalog.tables[index].readable_columns().any(|column| column.name == *name))
            };
            keys.retain(|key| {
                can_read(index, &key.columns)
                    && catalog.find_pasted(&key.table).is_some_and(|target| can_read(target, &key.references))
            });
            catalog.tables[index].info.foreign_keys = keys;
        }
    }

    fn add_versions_and_ancestors(&self, catalog: &mut Catalog) {
        let id = |row: &[Value]| row.get(2)?.as_i64();
        let places: HashMap<i64, usize> =
            self.tables.iter().filter_map(|row| id(row).zip(place_of(row, catalog))).collect();
        for row in &self.tables {
            let Some(table) = id(row).and_then(|id| places.get(&id)).map(|index| &mut catalog.tables[*index]) else {
                continue;
            };
            table.version = id(row).zip(text(row, 3));
            if let Some(Value::Array(ids)) = row.get(4) {
                table.ancestors = ids.iter().filter_map(|id| places.get(&id.as_i64()?).copied()).collect();
            }
        }
        let partitions = self.tables.iter().filter(|row| is_set(row, 5));
        let partitions: HashSet<usize> = partitions.filter_map(|row| places.get(&id(row)?).copied()).collect();
        for &index in &partitions {
            let topmost = catalog.tables[index].ancestors.iter().find(|ancestor| !partitions.contains(ancestor));
            catalog.tables[index].partition_of = topmost.map(|topmost| catalog.tables[*topmost].info.qualified_name());
        }
    }
}

fn table_of(rows: &[Vec<Value>], default_schema: Option<&String>) -> Table {
    let (schema, name) = (text(&rows[0], 0).unwrap_or_default(), text(&rows[0], 1).unwrap_or_default());
    let kind = if is_set(&rows[0], 2) { TableKind::View } else { TableKind::Table };
    let mut table = Table::new(&schema, TableInfo::new(name, kind));
    table.info.schema = Some(schema).filter(|schema| default_schema != Some(schema));
    table.info.comment = text(&rows[0], 3);
    for row in rows {
        let column = ColumnInfo::new(text(row, 4).unwrap_or_default());
        table.info.primary_key.extend(is_set(row, 8).then(|| column.name.clone()));
        table.outside_star.extend(is_set(row, 9).then(|| column.name.clone()));
        table.unreadable.extend(is_set(row, 12).then(|| column.name.clone()));
        table.fallible.extend(is_set(row, 10).then(|| column.name.clone()));
        table.collations.extend(text(row, 11).map(|collation| (column.name.clone(), collation)));
        table.info.columns.push(ColumnInfo {
            declared_type: text(row, 5),
            not_null: is_set(row, 6),
            comment: text(row, 7),
            ..column
        });
    }
    table.is_internal = table.unreadable.len() == rows.len();
    table
}

/// For a row that starts with a schema and a table.
fn place_of(row: &[Value], catalog: &Catalog) -> Option<usize> {
    catalog.place_of(&text(row, 0)?, &text(row, 1)?)
}

fn text(row: &[Value], place: usize) -> Option<String> {
    let text = match row.get(place)? {
        Value::Text(text) => text.clone(),
        Value::Blob(bytes) | Value::RawText(bytes) => String::from_utf8_lossy(bytes).into_owned(),
        _ => return None,
    };
    Some(text).filter(|text| !text.is_empty())
}

fn is_set(row: &[Value], place: usize) -> bool {
    matches!(row.get(place), Some(Value::Bool(true) | Value::Integer(1)))
}
