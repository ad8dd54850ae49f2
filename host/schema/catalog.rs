//! All of a datasource's tables, whoever may see them.

use std::collections::{HashMap, HashSet};

use super::{ColumnInfo, TableInfo};
use crate::dialect::Dialect;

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
    /// Where a table is also a type: the schemas and names of all types that are not.
    pub(crate) types: HashSet<(String, String)>,
    by_lowercase_name: HashMap<String, Vec<usize>>,
}

#[derive(Clone, Debug)]
pub(crate) struct Table {
    pub(crate) schema: String,
    pub(crate) info: TableInfo,
    /// The engine's own bookkeeping, which is described and in scope only on request.
    pub(crate) is_internal: bool,
    /// A virtual table's own columns, which a query can name, but which are not described.
    pub(crate) implicit_columns: Vec<String>,
    /// Described columns that `*` does not give, such as MySQL's INVISIBLE ones.
    pub(crate) outside_star: Vec<String>,
    /// Columns that the account may not read. They are never described, and are known only so that a scope can name them.
    pub(crate) unreadable: Vec<String>,
    /// Columns that can fail on a row: those that the engine computes, or compares by a collation that it lacks.
    pub(crate) fallible: Vec<String>,
    /// The columns that were renamed since their file gives two one name, with that name in lower case.
    pub(crate) renamed: Vec<(String, String)>,
    /// By column, where that has a collation of its own. PostgreSQL fails on a row if two of them meet.
    pub(crate) collations: HashMap<String, String>,
    /// The places of the tables that it is a partition or child of, however far up.
    pub(crate) ancestors: Vec<usize>,
    /// The qualified name of the topmost table that it is a partition of.
    pub(crate) partition_of: Option<String>,
    /// Its id on the server, and a text that differs whenever its name, columns or parents do.
    pub(crate) version: Option<(i64, String)>,
    /// The column that SQLite's `rowid` reads: the integer primary key, or one of its own.
    pub(crate) rowid: Option<String>,
}

impl Table {
    pub(crate) fn new(schema: &str, info: TableInfo) -> Self {
        Self {
            schema: schema.to_owned(),
            info,
            is_internal: false,
            implicit_columns: Vec::new(),
            outside_star: Vec::new(),
            unreadable: Vec::new(),
            fallible: Vec::new(),
            renamed: Vec::new(),
            collations: HashMap::new(),
            ancestors: Vec::new(),
            partition_of: None,
            version: None,
            rowid: None,
        }
    }

    /// For SQL, with its schema and in quotes.
    pub(crate) fn full_name(&self, dialect: Dialect) -> String {
        format!("{}.{}", dialect.quote(&self.schema), dialect.quote(&self.info.name))
    }

    pub(crate) fn columns_of_star(&self) -> impl Iterator<Item = &ColumnInfo> {
        self.info.columns.iter().filter(|column| !self.outside_star.contains(&column.name))
    }

    pub(crate) fn readable_columns(&self) -> impl Iterator<Item = &ColumnInfo> {
        self.info.columns.iter().filter(|column| !self.unreadable.contains(&column.name))
    }

    /// Without what the account may not read.
    pub(crate) fn readable_info(&self) -> TableInfo {
        let mut info = TableInfo { columns: self.readable_columns().cloned().collect(), ..self.info.clone() };
        if info.primary_key.iter().any(|column| self.unreadable.contains(column)) {
            info.primary_key.clear();
        }
        info
    }

    pub(crate) fn declared_type(&self, column: &str) -> Option<&str> {
        self.info.columns.iter().find(|known| known.name == column)?.declared_type.as_deref()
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
        Self { tables, fingerprint: self.fingerprint, search_path, database, types: HashSet::new(), by_lowercase_name }
    }

    /// The places of the tables of that name, in any case and schema.
    pub(crate) fn named<'a>(&'a self, name: &str) -> impl Iterator<Item = usize> + use<'a> {
        self.by_lowercase_name.get(&name.to_lowercase()).into_iter().flatten().copied()
    }

    /// The table with exactly these names.
    pub(crate) fn place_of(&self, schema: &str, name: &str) -> Option<usize> {
        self.named(name).find(|index| self.tables[*index].schema == schema && self.tables[*index].info.name == name)
    }

    /// The table that is described so.
    pub(crate) fn place_of_described(&self, info: &TableInfo) -> Option<usize> {
        self.place_of(info.schema.as_ref().or(self.search_path.first())?, &info.name)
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

    /// The same, for a name that may have been copied from SQL with its quotes.
    pub(crate) fn find_pasted(&self, name: &str) -> Option<usize> {
        self.find(name).or_else(|| self.find(&name.replace(['"', '`', '[', ']'], "")))
    }

    /// The table and the column that a person means by `table.column`. Either part can hold dots of its own.
    pub(crate) fn find_column(&self, name: &str) -> Option<(usize, String)> {
        name.rmatch_indices('.').find_map(|(dot, _)| {
            let index = self.find(&name[..dot])?;
            Some((index, self.tables[index].column(&name[dot + 1..])?.to_owned()))
        })
    }
}
