//! Reads a database's tables through the guest, and keeps them until the schema changes.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;
use sha2::{Digest, Sha256};
use sqlparser::tokenizer::Token;

use super::comments::Comments;
use super::failure::Failure;
use super::instance::Connection;
use super::snapshot::Version;
use crate::analysis::tokenize;
use crate::analysis::tokens::is_any;
use crate::dialect::Dialect;
use crate::envelope::Value;
use crate::schema::{Catalog, ColumnInfo, Fingerprint, ForeignKey, Table, TableInfo, TableKind};

const SCHEMA: &str = "main";
const DEFINITIONS: &str = "SELECT name, sql FROM sqlite_schema WHERE type <> 'trigger'";
/// Name, type, and whether it is WITHOUT ROWID. `pragma_table_list` would take time by the square of the number of views.
const TABLES: &str = "SELECT name, type, type = 'table' AND EXISTS (SELECT 1 FROM pragma_index_info(t.name))
    FROM sqlite_schema t WHERE type IN ('table', 'view')
    UNION ALL SELECT 'sqlite_schema', 'table', 0 ORDER BY 1 COLLATE NOCASE";
/// The modules of virtual tables, each with the endings of the names of the tables in which it keeps its data.
const SHADOW_TABLES: &[(&str, &str)] = &[
    ("fts3 fts4", "content docsize segdir segments stat"),
    ("fts5", "config content data docsize idx"),
    ("geopoly rtree rtree_i32", "node parent rowid"),
];
const FOREIGN_KEYS: &str = r#"SELECT t.name, k.seq, k."table", k."from", k."to"
    FROM sqlite_schema t, pragma_foreign_key_list(t.name) k WHERE t.type = 'table' AND t.rootpage > 0"#;
const INDEXES: &str = "SELECT t.name, c.seqno, c.name
    FROM sqlite_schema t, pragma_index_list(t.name) i, pragma_index_info(i.name) c
    WHERE t.type = 'table' AND t.rootpage > 0 AND i.origin <> 'pk' AND NOT i.partial";

#[derive(Default)]
pub(super) struct CatalogCache(Mutex<Option<(Option<Version>, Arc<Catalog>)>>);

impl CatalogCache {
    /// The catalog, if it was read from this very snapshot.
    pub(super) fn of(&self, version: Option<Version>) -> Option<Arc<Catalog>> {
        self.0.lock().as_ref().filter(|(known, _)| version.is_some() && *known == version).map(|kept| kept.1.clone())
    }

    pub(super) fn latest(&self) -> Option<Arc<Catalog>> {
        self.0.lock().as_ref().map(|kept| kept.1.clone())
    }

    pub(super) fn keep(&self, version: Option<Version>, catalog: &Arc<Catalog>) {
        *self.0.lock() = Some((version, catalog.clone()));
    }

    pub(super) fn read(&self, connection: &mut Connection<'_>) -> Result<Arc<Catalog>, Failure> {
        let fingerprint = connection.fingerprint()?;
        match self.latest() {
            Some(catalog) if catalog.fingerprint == fingerprint => Ok(catalog),
            _ => Ok(Arc::new(Catalog::new(read_tables(connection)?, vec![SCHEMA.to_owned()], fingerprint))),
        }
    }
}

/// SQLite's own schema cookie would not do: another file at the same path can have the same one.
pub(super) fn fingerprint(connection: &mut Connection<'_>) -> Result<Fingerprint, Failure> {
    let mut digest = Sha256::new();
    connection.for_each_row(DEFINITIONS, &[], |row| {
        digest.update(text(row, 1));
        digest.update([0]);
    })?;
    Ok(digest.finalize().into())
}

fn read_tables(connection: &mut Connection<'_>) -> Result<Vec<Table>, Failure> {
    let mut definitions = HashMap::new();
    connection.for_each_row(DEFINITIONS, &[], |row| _ = definitions.insert(text(row, 0), text(row, 1)))?;
    let shadow_tables: HashSet<String> =
        definitions.iter().flat_map(|(name, sql)| shadow_tables_of(name, sql)).collect();
    let mut tables = Vec::new();
    connection.for_each_row(TABLES, &[], |row| {
        let (name, kind) = (text(row, 0), text(row, 1));
        let is_internal =
            (kind == "table" && shadow_tables.contains(&name.to_ascii_lowercase())) || name.starts_with("sqlite_");
        let kind = if kind == "view" { TableKind::View } else { TableKind::Table };
        let rowid = (kind == TableKind::Table && number(row, 2) == 0).then(|| "rowid".to_owned());
        tables.push(Table { is_internal, rowid, ..Table::new(SCHEMA, TableInfo::new(name, kind)) });
    })?;
    for table in &mut tables {
        let definition = definitions.get(&table.info.name).map_or("", String::as_str);
        match read_columns(connection, table, definition) {
            // A view over a missing table, or a virtual table of a missing module, hides no other table.
            Ok(()) | Err(Failure::Compiling(_) | Failure::Running(_)) => {}
            Err(failure) => return Err(failure),
        }
    }

    let mut by_name: HashMap<String, &mut TableInfo> =
        tables.iter_mut().map(|table| (table.info.name.clone(), &mut table.info)).collect();
    connection.for_each_row(FOREIGN_KEYS, &[], |row| {
        let Some(table) = by_name.get_mut(&text(row, 0)) else { return };
        if number(row, 1) == 0 {
            table
                .foreign_keys
                .insert(0, ForeignKey { columns: Vec::new(), table: text(row, 2), references: Vec::new() });
        }
        if let Some(key) = table.foreign_keys.first_mut() {
            key.columns.push(text(row, 3));
            key.references.extend(Some(text(row, 4)).filter(|column| !column.is_empty()));
        }
    })?;
    connection.for_each_row(INDEXES, &[], |row| {
        let Some(table) = by_name.get_mut(&text(row, 0)) else { return };
        // An expression has no name, and ends the part of the index that a plain filter can use.
        match (number(row, 1), text(row, 2), table.indexes.first_mut()) {
            (0, column, _) => {
                table.indexes.insert(0, Some(column).into_iter().filter(|name| !name.is_empty()).collect())
            }
            (place, column, Some(index)) if place == index.len() as i64 && !column.is_empty() => index.push(column),
            _ => {}
        }
    })?;
    by_name.values_mut().for_each(|table| table.indexes.retain(|index| !index.is_empty()));
    Ok(tables)
}

/// In lower case. If the module cannot be made out, they are those of any module.
fn shadow_tables_of(table: &str, definition: &str) -> Vec<String> {
    if !definition.starts_with("CREATE VIRTUAL") {
        return Vec::new();
    }
    let tokens = tokenize(definition, Dialect::Sqlite).unwrap_or_default();
    let module =
        tokens.iter().skip_while(|token| !is_any(token, "using")).skip(1).find_map(|token| match &token.token {
            Token::Word(word) => Some(word.value.to_ascii_lowercase()),
            _ => None,
        });
    let is_module = |names: &str| module.as_ref().is_none_or(|module| names.split(' ').any(|name| name == module));
    let endings =
        SHADOW_TABLES.iter().filter(|(names, _)| is_module(names)).flat_map(|(_, endings)| endings.split(' '));
    endings.map(|ending| format!("{}_{ending}", table.to_ascii_lowercase())).collect()
}

/// It errs towards true.
fn names_unknown_collation(definition: &str) -> bool {
    let lowercase = definition.to_ascii_lowercase();
    lowercase.split("collate").skip(1).any(|rest| {
        let name = rest.trim_start().trim_start_matches(['"', '\'', '`', '[']);
        let name = name.split(|c: char| c.is_ascii_whitespace() || "\"'`],)".contains(c)).next();
        !matches!(name, Some("binary" | "nocase" | "rtrim"))
    })
}

fn read_columns(connection: &mut Connection<'_>, table: &mut Table, definition: &str) -> Result<(), Failure> {
    const HIDDEN_IN_VIRTUAL_TABLE: i64 = 1;
    const GENERATED_WHEN_READ: i64 = 2;
    let is_rtree = definition.starts_with("CREATE VIRTUAL") && definition.to_ascii_lowercase().contains("rtree");
    // A view's comments are about its query, and may tell of what it hides.
    let mut comments = if table.info.kind == TableKind::View { Comments::default() } else { Comments::of(definition) };
    table.info.comment = comments.table.take();
    let (mut key, lacks_collation) = (Vec::new(), names_unknown_collation(definition));
    connection.for_each_row(
        &format!("PRAGMA table_xinfo(\"{}\")", table.info.name.replace('"', "\"\"")),
        &[],
        |row| {
            let name = text(row, 1);
            if number(row, 6) == HIDDEN_IN_VIRTUAL_TABLE {
                return table.implicit_columns.push(name);
            }
            table.fallible.extend((lacks_collation || number(row, 6) == GENERATED_WHEN_READ).then(|| name.clone()));
            if number(row, 5) > 0 {
                key.push((number(row, 5), name.clone()));
            }
            table.info.columns.push(ColumnInfo {
                declared_type: Some(text(row, 2)).filter(|declared| !declared.is_empty()),
                not_null: number(row, 3) != 0,
                comment: comments.columns.remove(&name),
                ..ColumnInfo::new(name)
            });
        },
    )?;
    key.sort_by_key(|(place, _)| *place);
    table.info.primary_key = key.into_iter().map(|(_, column)| column).collect();
    let is_integer = |column: &&ColumnInfo| {
        column.declared_type.as_ref().is_some_and(|declared| declared.eq_ignore_ascii_case("integer"))
    };
    let integer_key =
        table.info.columns.iter().filter(is_integer).find(|column| table.info.primary_key == [&*column.name]);
    // An R*Tree's first column is its rowid too.
    let alias = integer_key.or(table.info.columns.first().filter(|_| is_rtree));
    table.rowid = table.rowid.take().map(|own| alias.map_or(own, |column| column.name.clone()));
    Ok(())
}

fn text(row: &[Value], column: usize) -> String {
    match row.get(column) {
        Some(Value::Text(text)) => text.clone(),
        Some(Value::RawText(bytes)) => String::from_utf8_lossy(bytes).into_owned(),
        _ => String::new(),
    }
}

fn number(row: &[Value], column: usize) -> i64 {
    row.get(column).and_then(Value::as_i64).unwrap_or(0)
}
