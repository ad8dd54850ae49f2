//! What one organisation may see of one datasource: its scopes, bound to the current catalog.

use std::collections::{HashSet, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;

use super::access::{Access, Accesses};
use super::scope::{Columns, Scope};
use crate::analysis::{ColumnName, TableUse};
use crate::call::Fault;
use crate::schema::{Catalog, Table, is_written_in};

/// How the names of engines' own tables start, with or without a schema.
const INTERNAL_PREFIXES: &[&str] = &[
    "account_usage.",
    "dbstat",
    "duckdb_",
    "information_schema.",
    "mysql.",
    "performance_schema.",
    "pg_",
    "pragma_",
    "sqlite_",
    "sys.",
    "system.",
];

/// A datasource has a catalog for each role that its session can take.
const MOST_KEPT_BINDINGS: usize = 16;

/// The scopes of a datasource, and of an organisation and a role there. A name must be in each.
pub(crate) struct Scopes {
    layers: Vec<Scope>,
    /// The newest first.
    bound: Mutex<VecDeque<Arc<Visibility>>>,
}

pub(crate) struct Visibility {
    /// Without all that is hidden, so that anything may be shown from it.
    pub(crate) catalog: Catalog,
    pub(crate) whole: Arc<Catalog>,
    /// Whether the names of tables can be secret.
    pub(super) hides_tables: bool,
    pub(crate) filters_rows: bool,
    pub(super) deny_select_star: bool,
    pub(crate) deny_recon: bool,
    accesses: Accesses,
    /// The places of the tables whose filters the engine has compiled by themselves, against this catalog.
    pub(crate) compiled_filters: Mutex<HashSet<usize>>,
}

/// Whether a table's name is like that of an engine's own.
pub(crate) fn may_be_internal(name: &str) -> bool {
    let name = name.to_lowercase();
    let mut endings = std::iter::successors(Some(&*name), |rest| Some(rest.split_once('.')?.1));
    endings.any(|ending| INTERNAL_PREFIXES.iter().any(|prefix| ending.starts_with(prefix)))
}

impl Scopes {
    pub(crate) fn new(layers: impl IntoIterator<Item = Scope>) -> Option<Arc<Self>> {
        let layers: Vec<Scope> = layers.into_iter().collect();
        (!layers.is_empty()).then(|| Arc::new(Self { layers, bound: Mutex::default() }))
    }

    pub(crate) fn filters_rows(&self) -> bool {
        self.layers.iter().any(|scope| scope.rows.is_some())
    }

    pub(crate) fn bind(&self, catalog: &Arc<Catalog>) -> Result<Arc<Visibility>, Fault> {
        if let Some(bound) = self.bound.lock().iter().find(|bound| Arc::ptr_eq(&bound.whole, catalog)) {
            return Ok(bound.clone());
        }
        let visibility = Arc::new(Visibility::new(self, catalog)?);
        let mut bound = self.bound.lock();
        // A catalog that its engine has let go of will not come again.
        bound.retain(|earlier| Arc::strong_count(&earlier.whole) > 1);
        bound.push_front(visibility.clone());
        bound.truncate(MOST_KEPT_BINDINGS);
        Ok(visibility)
    }
}

impl Visibility {
    fn new(scopes: &Scopes, whole: &Arc<Catalog>) -> Result<Self, Fault> {
        let any = |has: fn(&Scope) -> bool| scopes.layers.iter().any(has);
        let accesses = Accesses::new(&scopes.layers, whole).map_err(|problem| {
            Fault::misconfigured("a name in this datasource's scope matches nothing in its schema", problem)
        })?;
        let mut visibility = Self {
            catalog: Catalog::default(),
            whole: whole.clone(),
            hides_tables: any(|scope| scope.tables.is_some()) || scopes.filters_rows(),
            filters_rows: scopes.filters_rows(),
            deny_select_star: any(|scope| scope.deny_select_star),
            deny_recon: any(|scope| scope.deny_recon),
            accesses,
            compiled_filters: Mutex::default(),
        };
        visibility.catalog =
            whole.with_tables((0..whole.tables.len()).filter_map(|index| visibility.redact(index)).collect());
        Ok(visibility)
    }

    /// None if the table at that place in the whole catalog is out of scope.
    pub(crate) fn access(&self, index: usize) -> Option<&Access> {
        self.accesses.tables[index].as_ref()
    }

    /// The same, for a table that the catalog lacks.
    pub(crate) fn uncatalogued_access(&self, written: &str) -> Option<&Access> {
        self.accesses.uncatalogued.get(&written.to_lowercase())
    }

    pub(crate) fn access_to(&self, table: &TableUse) -> Option<&Access> {
        table.index.map_or_else(|| self.uncatalogued_access(&table.written), |index| self.access(index))
    }

    /// What `doctor` reports.
    pub(crate) fn problems(&self) -> &[String] {
        &self.accesses.problems
    }

    pub(crate) fn tables_with_sensitive_columns(&self) -> impl Iterator<Item = usize> {
        self.accesses.with_sensitive_columns.iter().copied()
    }

    /// Whether the scope names this table's columns one by one.
    pub(super) fn lists_columns(&self, table: &TableUse) -> bool {
        self.access_to(table).is_none_or(|access| access.columns != Columns::All)
    }

    /// An uncatalogued table is in scope whole or not at all.
    pub(super) fn allows_columns(&self, names: &[ColumnName]) -> bool {
        names.iter().all(|name| name.index.is_none_or(|index| self.shows(index, &name.column)))
    }

    pub(super) fn is_sensitive(&self, name: &ColumnName) -> bool {
        name.index.and_then(|index| self.access(index)).is_some_and(|access| access.is_sensitive(&name.column))
    }

    pub(super) fn shows_type_of(&self, index: usize) -> bool {
        self.access(index).is_some()
            && self.whole.tables[index].info.columns.iter().all(|column| self.shows(index, &column.name))
    }

    pub(super) fn could_be_internal(&self, name: &str) -> bool {
        // Where no table's name is a secret, the catalog may be asked too.
        may_be_internal(name) || self.whole.find(&name.to_lowercase()).is_some()
    }

    /// A second opinion on a column that the engine is about to read. Engines read their own tables at will.
    pub(crate) fn permits_read(&self, index: usize, column: &str) -> bool {
        let table = &self.whole.tables[index];
        table.is_internal || self.shows(index, column) || table.info.columns.iter().all(|known| known.name != column)
    }

    /// Whether an expression in the definition of the table at that place names no hidden or sensitive column.
    pub(crate) fn shows_expression(&self, index: usize, text: &str) -> bool {
        let Some(access) = self.access(index) else { return false };
        let mut names = self.whole.tables[index].info.columns.iter().map(|column| &column.name);
        names.all(|name| (access.shows(name) && !access.is_sensitive(name)) || !is_written_in(name, text))
    }

    fn shows(&self, table: usize, column: &str) -> bool {
        self.access(table).is_some_and(|access| access.shows(column))
    }

    fn redact(&self, index: usize) -> Option<Table> {
        let access = self.access(index)?;
        let shows_all = |table: usize, columns: &[String]| columns.iter().all(|column| self.shows(table, column));
        let mut table = Table { is_internal: false, ancestors: Vec::new(), ..self.whole.tables[index].clone() };
        table.partition_of.take_if(|parent| self.whole.find(parent).is_none_or(|parent| self.access(parent).is_none()));
        let info = &mut table.info;
        info.columns.retain(|column| access.shows(&column.name));
        for column in &mut info.columns {
            column.sensitive = access.is_sensitive(&column.name);
            column.warnings.retain(|_| access.shows_notes_on(Some(&column.name)));
        }
        info.warnings.retain(|_| access.shows_notes_on(None));
        if !shows_all(index, &info.primary_key) {
            info.primary_key.clear();
        }
        info.indexes
            .iter_mut()
            .for_each(|key| key.truncate(key.iter().take_while(|column| access.shows(column)).count()));
        info.indexes.retain(|key| !key.is_empty());
        info.foreign_keys.retain(|key| {
            let target = self.whole.find_pasted(&key.table).filter(|target| self.access(*target).is_some());
            shows_all(index, &key.columns) && target.is_some_and(|target| shows_all(target, &key.references))
        });
        Some(table)
    }
}
