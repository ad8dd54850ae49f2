//! All that SQLite reads when it loads a schema, as bytes that can be compared.

use std::ops::Range;

use rusqlite::Connection;
use rusqlite::types::ValueRef;

use crate::host::database;

/// The page layout, the schema's cookie and format, and the text encoding: <https://sqlite.org/fileformat2.html>.
const HEADER_FIELDS: [Range<usize>; 3] = [16..24, 40..48, 56..60];

/// The cookie alone would not do: another file at the same path can have the same one.
#[derive(PartialEq)]
pub struct Schema {
    header: Vec<u8>,
    rows: Vec<u8>,
}

impl Schema {
    /// None if it cannot be read. The caller's statement then meets that error, and reports it.
    pub fn read(connection: &Connection) -> Option<Self> {
        let mut rows = Vec::new();
        append(connection, "SELECT rootpage, name, sql FROM sqlite_schema", &mut rows).ok()?;
        if connection.table_exists(None, "sqlite_stat1").ok()? {
            append(connection, "SELECT tbl, idx, stat FROM sqlite_stat1", &mut rows).ok()?;
        }
        Some(Self { header: header(), rows })
    }

    /// The header is compared first, since a changed cookie would make the connection parse the schema again.
    pub fn is_current(&self, connection: &Connection) -> bool {
        self.header == header() && Self::read(connection).as_ref() == Some(self)
    }
}

fn header() -> Vec<u8> {
    let bytes = database::read(0, 100);
    HEADER_FIELDS.into_iter().filter_map(|field| bytes.get(field)).flatten().copied().collect()
}

fn append(connection: &Connection, sql: &str, bytes: &mut Vec<u8>) -> rusqlite::Result<()> {
    let mut statement = connection.prepare(sql)?;
    let columns = statement.column_count();
    let mut rows = statement.query([])?;
    while let Some(row) = rows.next()? {
        for column in 0..columns {
            match row.get_ref(column)? {
                ValueRef::Integer(number) => bytes.extend(number.to_le_bytes()),
                ValueRef::Text(text) | ValueRef::Blob(text) => bytes.extend(text),
                ValueRef::Null | ValueRef::Real(_) => {}
            }
            bytes.push(0);
        }
    }
    Ok(())
}
