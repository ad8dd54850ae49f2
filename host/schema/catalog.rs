//! All of a datasource's tables, whoever may see them.

use std::collections::HashMap;

use super::TableInfo;

/// Differs whenever the schema does.
pub(crate) type Fingerprint = [u8; 32];

#[derive(Debug, Default)]
pub(crate) struct Catalog {
    pub(crate) tables: Vec<Table>,
    pub(crate) fingerprint: Fingerprint,
    /// The schemas in which a name without one is looked for, in order.
    pub(crate) search_path: Vec<String>,
    /// The name that may stand before a schema's.
    pub(crate) database: Option<String>,
    by_lowercase_name: HashMap<String, Vec<usize>>,
}

#[derive(Clone, Debug)]
pub(crate) struct Table {
    pub(crate) schema: String,
    pub(crate) info: TableInfo,
    /// The engine's own bookkeeping, which is described and in scope only on request.
    pub(crate) is_internal: bool,
    /// Columns that a query can name, but that `*` leaves out.
    pub(crate) implicit_columns: Vec<String>,
    /// The column that SQLite's `rowid` reads: the integer primary key, or one of its own.
    pub(crate) rowid: Option<String>,
}

impl Table {
    pub(crate) fn new(schema: &str, info: TableInfo) -> Self {
        Self { schema: schema.to_owned(), info, is_internal: false, implicit_columns: Vec::new(), rowid: None }
    }

    /// How the table spells a column that a person wrote in any case.
    pub(crate) fn column(&self, name: &str) -> Option<&str> {
        let names = || self.info.columns.iter().map(|column| column.name.as_str());
        names()
            .find(|known| *known == name)
            .or_else(|| names().find(|known| known.to_lowercase() == name.to_lowercase()))
    }
}

impl Catalog {
    pub(crate) fn new(tables: Vec<Table>, search_path: Vec<String>, fingerprint: Fingerprint) -> Self {
        Self { search_path, fingerprint, ..Self::default() }.with_tables(tables)
    }

    pub(crate) fn with_tables(&self, tables: Vec<Table>) -> Self {
        let mut by_lowercase_name: HashMap<String, Vec<usize>> = HashMap::new();
        for (index, table) in tables.iter().enumerate() {
            by_lowercase_name.entry(table.info.name.to_lowercase()).or_default().push(index);
        }
        let (search_path, database) = (self.search_path.clone(), self.database.clone());
        Self { tables, fingerprint: self.fingerprint, search_path, database, by_lowercase_name }
    }

    /// The places of the tables of that name, in any case and schema.
    pub(crate) fn named<'a>(&'a self, name: &str) -> impl Iterator<Item = usize> + use<'a> {
        self.by_lowercase_name.get(&name.to_lowercase()).into_iter().flatten().copied()
    }

    /// The table that a person means by `table` or `schema.table`, outside SQL and so without quotes.
    pub(crate) fn find(&self, name: &str) -> Option<usize> {
        let in_schema = |schema: &str, name: &str| {
            let candidates = self.named(name).filter(|index| self.tables[*index].schema.eq_ignore_ascii_case(schema));
            candidates.min_by_key(|index| (self.tables[*index].schema != schema, self.tables[*index].info.name != name))
        };
        let unqualified = self.search_path.iter().find_map(|schema| in_schema(schema, name));
        let qualified = || name.split_once('.').and_then(|(schema, name)| in_schema(schema, name));
        let by_older_name =
            || in_schema("main", "sqlite_schema").filter(|_| name.eq_ignore_ascii_case("sqlite_master"));
        unqualified.or_else(qualified).or_else(by_older_name)
    }
}
