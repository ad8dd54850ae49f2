//! Builds a catalog from rows that have the same form on every engine.

use std::sync::Arc;

use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use crate::envelope::Value;
use crate::schema::{Catalog, ColumnInfo, ForeignKey, Table, TableInfo, TableKind};
use crate::threads::WORKERS;

pub(in crate::engine) struct CatalogQueries<'a> {
    /// Schema, table, whether that is a view, its comment; column, type, whether NOT NULL, comment,
    /// whether in the primary key. A table's columns come together and in order.
    pub(in crate::engine) columns: &'a str,
    pub(in crate::engine) search_path: SearchPath,
    /// Schema, table, place in the key from 1, column; the table and column referred to.
    pub(in crate::engine) foreign_keys: Option<&'static str>,
}

pub(in crate::engine) enum SearchPath {
    /// Each row has a schema, in order, and the name that may stand before schemas.
    Asked(&'static str),
    Known {
        schema: String,
        database: String,
    },
}

/// Takes the rows of the three queries, and gives the catalog in `kept` if they are still the same.
pub(in crate::engine) async fn read_catalog(
    rows: [Vec<Vec<Value>>; 3],
    kept: &Mutex<Option<Arc<Catalog>>>,
) -> Arc<Catalog> {
    let last = kept.lock().clone();
    let catalog = WORKERS.run(move || {
        let fingerprint = Sha256::digest(serde_json::to_vec(&rows).unwrap_or_default()).into();
        last.filter(|last| last.fingerprint == fingerprint).unwrap_or_else(|| Arc::new(build(&rows, fingerprint)))
    });
    let catalog = catalog.await;
    kept.lock().insert(catalog).clone()
}

fn build([columns, path, foreign_keys]: &[Vec<Vec<Value>>; 3], fingerprint: [u8; 32]) -> Catalog {
    let search_path: Vec<String> = path.iter().filter_map(|row| text(row, 0)).collect();
    let to_table = |rows: &[Vec<Value>]| {
        let (schema, name) = (text(&rows[0], 0).unwrap_or_default(), text(&rows[0], 1).unwrap_or_default());
        let mut info = TableInfo::new(name, if is_set(&rows[0], 2) { TableKind::View } else { TableKind::Table });
        info.schema = Some(schema.clone()).filter(|schema| search_path.first() != Some(schema));
        info.comment = text(&rows[0], 3);
        for row in rows {
            let column = ColumnInfo::new(text(row, 4).unwrap_or_default());
            info.primary_key.extend(is_set(row, 8).then(|| column.name.clone()));
            info.columns.push(ColumnInfo {
                declared_type: text(row, 5),
                not_null: is_set(row, 6),
                comment: text(row, 7),
                ..column
            });
        }
        Table::new(&schema, info)
    };
    let tables = columns.chunk_by(|one, other| one.get(..2) == other.get(..2)).map(to_table).collect();
    let mut catalog = Catalog::new(tables, search_path.clone(), fingerprint);
    catalog.database = path.first().and_then(|row| text(row, 1));

    for row in foreign_keys {
        let [schema, table, _, column, target, reference] =
            [0, 1, 2, 3, 4, 5].map(|place| text(row, place).unwrap_or_default());
        let Some(index) = catalog.find(&format!("{schema}.{table}")) else { continue };
        let keys = &mut catalog.tables[index].info.foreign_keys;
        if row.get(2) == Some(&Value::Integer(1)) {
            keys.push(ForeignKey { columns: Vec::new(), table: target, references: Vec::new() });
        }
        if let Some(key) = keys.last_mut() {
            key.columns.push(column);
            key.references.push(reference);
        }
    }
    catalog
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
