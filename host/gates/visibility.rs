//! What one organisation may see of one datasource: its scopes, bound to the current catalog.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use parking_lot::Mutex;

use super::scope::{Columns, Scope};
use crate::analysis::{ColumnName, TableUse};
use crate::call::Fault;
use crate::envelope::{Refusal, RefusalKind};
use crate::schema::{Catalog, Table};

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

/// A datasource's scope, an organisation's there, or both. A name must be in each.
pub(crate) struct Scopes {
    layers: Vec<Scope>,
    bound: Mutex<Option<Arc<Visibility>>>,
}

pub(crate) struct Visibility {
    /// Without all that is hidden, so that anything may be shown from it.
    pub(crate) catalog: Catalog,
    pub(super) lists_tables: bool,
    pub(super) deny_select_star: bool,
    pub(super) deny_recon: bool,
    whole: Arc<Catalog>,
    /// For each table of the whole catalog: None if it is out of scope.
    access: Vec<Option<Columns>>,
    /// Listed tables that the catalog lacks, such as `pragma_table_info`, in lower case.
    uncatalogued: HashSet<String>,
    sensitive: HashSet<(usize, Arc<str>)>,
}

impl Scopes {
    pub(crate) fn new(layers: impl IntoIterator<Item = Scope>) -> Option<Arc<Self>> {
        let layers: Vec<Scope> = layers.into_iter().collect();
        (!layers.is_empty()).then(|| Arc::new(Self { layers, bound: Mutex::default() }))
    }

    pub(crate) fn bind(&self, catalog: &Arc<Catalog>) -> Result<Arc<Visibility>, Fault> {
        if let Some(bound) = self.bound.lock().clone().filter(|bound| Arc::ptr_eq(&bound.whole, catalog)) {
            return Ok(bound);
        }
        let visibility = Arc::new(Visibility::new(&self.layers, catalog)?);
        *self.bound.lock() = Some(visibility.clone());
        Ok(visibility)
    }
}

impl Visibility {
    fn new(scopes: &[Scope], whole: &Arc<Catalog>) -> Result<Self, Fault> {
        let mut access: Vec<Option<Columns>> = vec![Some(Columns::All); whole.tables.len()];
        let mut uncatalogued = HashSet::new();
        for (layer, scope) in scopes.iter().enumerate() {
            // Only the first layer can open what is closed by default.
            let by_default =
                |table: &Table| (scope.tables.is_none() && (layer > 0 || !table.is_internal)).then_some(Columns::All);
            let mut own: Vec<Option<Columns>> = whole.tables.iter().map(by_default).collect();
            let mut listed = HashSet::new();
            for (name, columns) in scope.tables.iter().flatten() {
                match whole.find(name) {
                    Some(index) => own[index] = Some(spelled_as_in(&whole.tables[index], columns)),
                    None if *columns == Columns::All => _ = listed.insert(name.to_lowercase()),
                    None => {}
                }
            }
            access = access.into_iter().zip(own).map(|(outer, own)| Some(outer?.intersect(own?))).collect();
            if layer == 0 {
                uncatalogued = listed;
            } else if scope.tables.is_some() {
                uncatalogued.retain(|name| listed.contains(name));
            }
        }

        let sensitive = scopes
            .iter()
            .flat_map(|scope| &scope.sensitive)
            .map(|name| find_column(whole, name).ok_or_else(|| unmatched(name)));
        let mut visibility = Self {
            catalog: Catalog::default(),
            lists_tables: scopes.iter().any(|scope| scope.tables.is_some()),
            deny_select_star: scopes.iter().any(|scope| scope.deny_select_star),
            deny_recon: scopes.iter().any(|scope| scope.deny_recon),
            whole: whole.clone(),
            access,
            uncatalogued,
            sensitive: sensitive.collect::<Result<_, _>>()?,
        };
        visibility.catalog =
            whole.with_tables((0..whole.tables.len()).filter_map(|index| visibility.redact(index)).collect());
        Ok(visibility)
    }

    pub(super) fn shows_table(&self, index: usize) -> bool {
        self.access[index].is_some()
    }

    pub(super) fn allows_table(&self, table: &TableUse) -> bool {
        match table.index {
            Some(index) => self.shows_table(index),
            None => self.uncatalogued.contains(&table.written.to_lowercase()),
        }
    }

    /// Whether the scope names this table's columns one by one.
    pub(super) fn lists_columns(&self, table: &TableUse) -> bool {
        table.index.is_some_and(|index| self.access[index] != Some(Columns::All))
    }

    pub(super) fn allows_columns(&self, names: &[ColumnName]) -> bool {
        names.iter().all(|name| self.allows_column(name))
    }

    /// An uncatalogued table is in scope whole or not at all.
    fn allows_column(&self, name: &ColumnName) -> bool {
        name.index.is_none_or(|index| self.shows(index, &name.column))
    }

    pub(super) fn is_sensitive(&self, name: &ColumnName) -> bool {
        name.index.is_some_and(|index| self.sensitive.contains(&(index, name.column.clone())))
    }

    pub(crate) fn has_sensitive_columns(&self) -> bool {
        !self.sensitive.is_empty()
    }

    pub(super) fn could_be_internal(&self, name: &str) -> bool {
        let name = name.to_lowercase();
        let mut endings = std::iter::successors(Some(&*name), |rest| Some(rest.split_once('.')?.1));
        // Without a list of tables no table's name is a secret, so the catalog may be asked too.
        endings.any(|ending| INTERNAL_PREFIXES.iter().any(|prefix| ending.starts_with(prefix)))
            || self.whole.find(&name).is_some()
    }

    /// A second opinion on a column that the engine is about to read: it must be in scope, and if it is
    /// sensitive the analysis must have seen it. Engines read their own tables at will.
    pub(crate) fn permits_read(&self, table: &str, column: &str, seen: &HashSet<ColumnName>) -> bool {
        let Some(index) = self.whole.find(table).filter(|index| !self.whole.tables[*index].is_internal) else {
            return true;
        };
        let table = &self.whole.tables[index].info;
        let name = ColumnName { table: table.name.as_str().into(), column: column.into(), index: Some(index) };
        let is_declared = table.columns.iter().any(|known| known.name == column);
        !is_declared || (self.allows_column(&name) && (!self.is_sensitive(&name) || seen.contains(&name)))
    }

    pub(crate) fn is_view(&self, name: &str) -> bool {
        self.whole.find(name).is_some_and(|index| self.whole.tables[index].info.kind == crate::schema::TableKind::View)
    }

    fn shows(&self, table: usize, column: &str) -> bool {
        match &self.access[table] {
            Some(Columns::All) => true,
            Some(Columns::Only(names)) => names.contains(column),
            None => false,
        }
    }

    fn redact(&self, index: usize) -> Option<Table> {
        self.access[index].as_ref()?;
        let shows_all = |table: usize, columns: &[String]| columns.iter().all(|column| self.shows(table, column));
        let mut table = Table { is_internal: false, ..self.whole.tables[index].clone() };
        let info = &mut table.info;
        info.columns.retain(|column| self.shows(index, &column.name));
        for column in &mut info.columns {
            column.sensitive = self.sensitive.contains(&(index, column.name.as_str().into()));
        }
        if !shows_all(index, &info.primary_key) {
            info.primary_key.clear();
        }
        info.indexes
            .iter_mut()
            .for_each(|key| key.truncate(key.iter().take_while(|column| self.shows(index, column)).count()));
        info.indexes.retain(|key| !key.is_empty());
        info.foreign_keys.retain(|key| {
            let target = self.whole.find(&key.table).filter(|target| self.access[*target].is_some());
            shows_all(index, &key.columns) && target.is_some_and(|target| shows_all(target, &key.references))
        });
        Some(table)
    }
}

fn spelled_as_in(table: &Table, columns: &Columns) -> Columns {
    let Columns::Only(names) = columns else { return Columns::All };
    Columns::Only(names.iter().map(|name| table.column(name).unwrap_or(name).to_owned()).collect::<BTreeSet<_>>())
}

/// Either part of `table.column` can hold dots of its own.
fn find_column(catalog: &Catalog, name: &str) -> Option<(usize, Arc<str>)> {
    name.rmatch_indices('.').find_map(|(dot, _)| {
        let index = catalog.find(&name[..dot])?;
        Some((index, catalog.tables[index].column(&name[dot + 1..])?.into()))
    })
}

/// The column may have been renamed, and would then be unprotected.
fn unmatched(name: &str) -> Fault {
    let problem = format!("the sensitive column {name} matches nothing; write it as table.column");
    tracing::warn!("{problem}");
    let reason = "a sensitive column in this datasource's scope matches nothing in its schema";
    Fault::with_raw(
        Refusal::new(RefusalKind::GateError, reason, "Ask the operator to correct `sensitive`; the log has the name."),
        problem,
    )
}
