//! All of a datasource's tables, whoever may see them.

use std::collections::HashMap;

use super::TableInfo;

/// Differs whenever the schema does.
pub(crate) type Fingerprint = [u8; 32];

#[derive(Debug)]
pub(crate) struct Catalog {
    pub(crate) tables: Vec<Table>,
    pub(crate) fingerprint: Fingerprint,
    by_lowercase_name: HashMap<String, Vec<usize>>,
}

#[derive(Debug)]
pub(crate) struct Table {
    pub(crate) info: TableInfo,
    /// The engine's own bookkeeping, which is described only on request.
    pub(crate) is_internal: bool,
    /// Columns that a query can name, but that `*` leaves out.
    pub(crate) implicit_columns: Vec<String>,
}

impl Table {
    pub(crate) fn new(info: TableInfo) -> Self {
        Self { info, is_internal: false, implicit_columns: Vec::new() }
    }
}

impl Catalog {
    pub(crate) fn new(tables: Vec<Table>, fingerprint: Fingerprint) -> Self {
        let mut by_lowercase_name: HashMap<String, Vec<usize>> = HashMap::new();
        for (index, table) in tables.iter().enumerate() {
            by_lowercase_name.entry(table.info.name.to_lowercase()).or_default().push(index);
        }
        Self { tables, fingerprint, by_lowercase_name }
    }

    /// The tables of that name in any case.
    pub(crate) fn named<'a>(&'a self, name: &str) -> impl Iterator<Item = &'a Table> + use<'a> {
        self.by_lowercase_name.get(&name.to_lowercase()).into_iter().flatten().map(|index| &self.tables[*index])
    }
}
