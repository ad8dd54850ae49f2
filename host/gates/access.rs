//! What a caller may see of each table, worked out from all of its scopes.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use super::scope::{Columns, EVERY_OTHER_TABLE, Scope};
use crate::schema::{Catalog, Table};

/// What may be seen of a table that is in scope.
#[derive(Clone, Debug)]
pub(crate) struct Access {
    pub(super) columns: Columns,
    pub(super) sensitive: BTreeSet<String>,
    /// A row is visible if it passes all of these.
    pub(crate) filters: Vec<Arc<str>>,
}

impl Access {
    const WHOLE: Self = Self { columns: Columns::All, sensitive: BTreeSet::new(), filters: Vec::new() };

    /// Whether nothing in the table is hidden, and nothing that is added to it would be.
    pub(crate) fn is_whole(&self) -> bool {
        self.columns == Columns::All && self.sensitive.is_empty() && self.filters.is_empty()
    }

    pub(crate) fn shows(&self, column: &str) -> bool {
        match &self.columns {
            Columns::All => true,
            Columns::Only(names) => names.contains(column),
        }
    }

    /// A note on a table or a column tells something about all of its values.
    pub(crate) fn shows_notes_on(&self, column: Option<&str>) -> bool {
        self.filters.is_empty() && column.is_none_or(|column| self.shows(column) && !self.is_sensitive(column))
    }

    pub(crate) fn is_sensitive(&self, column: &str) -> bool {
        self.sensitive.contains(column)
    }

    /// Whether the values of all of the table's present columns may be seen.
    pub(crate) fn shows_all_of(&self, table: &Table) -> bool {
        self.sensitive.is_empty() && table.info.columns.iter().all(|column| self.shows(&column.name))
    }

    fn narrowed_by(self, other: Self) -> Self {
        let filters = [self.filters, other.filters].concat();
        Self { columns: self.columns.intersect(other.columns), filters, ..self }
    }
}

pub(super) struct Accesses {
    /// For each table of the catalog. None if it is out of scope.
    pub(super) tables: Vec<Option<Access>>,
    /// Listed tables that the catalog lacks, such as `pragma_table_info`, in lower case.
    pub(super) uncatalogued: HashMap<String, Access>,
    /// The places of the tables that have a sensitive column.
    pub(super) with_sensitive_columns: BTreeSet<usize>,
    /// What the operator probably did not mean, though it only hides more.
    pub(super) problems: Vec<String>,
}

impl Accesses {
    /// The error names a setting that matches nothing. Its table or column may have been renamed, and
    /// would then be unprotected.
    pub(super) fn new(scopes: &[Scope], catalog: &Catalog) -> Result<Self, String> {
        let (uncatalogued, with_sensitive_columns, problems) = Default::default();
        let mut all = Self { tables: Vec::new(), uncatalogued, with_sensitive_columns, problems };
        for (number, scope) in scopes.iter().enumerate() {
            all.narrow(scope, catalog, number == 0)?;
        }
        let mut sensitive = vec![BTreeSet::new(); catalog.tables.len()];
        for name in scopes.iter().flat_map(|scope| &scope.sensitive) {
            let (index, column) = catalog
                .find_column(name)
                .ok_or_else(|| format!("the sensitive column {name} matches nothing; write it as table.column"))?;
            let namesakes = catalog.tables[index].renamed.iter().filter(|(_, shared)| *shared == column.to_lowercase());
            sensitive[index].extend(namesakes.map(|(renamed, _)| renamed.clone()));
            sensitive[index].insert(column);
            all.with_sensitive_columns.insert(index);
        }
        for (access, sensitive) in all.tables.iter_mut().zip(&sensitive) {
            access.iter_mut().for_each(|access| access.sensitive = sensitive.clone());
        }
        all.share_among_relatives(scopes, catalog, &sensitive);
        Ok(all)
    }

    /// Only the first scope can open what is closed by default.
    fn narrow(&mut self, scope: &Scope, catalog: &Catalog, is_first: bool) -> Result<(), String> {
        let by_default =
            |table: &Table| (scope.tables.is_none() && !(is_first && table.is_internal)).then_some(Access::WHOLE);
        let mut own: Vec<Option<Access>> = catalog.tables.iter().map(by_default).collect();
        let mut uncatalogued = HashMap::new();
        for (name, columns) in scope.tables.iter().flatten() {
            match catalog.find(name) {
                Some(index) => {
                    let listed = Access { columns: spelled_as_in(&catalog.tables[index], columns), ..Access::WHOLE };
                    own[index] = Some(own[index].take().unwrap_or(Access::WHOLE).narrowed_by(listed));
                }
                None if *columns == Columns::All => _ = uncatalogued.insert(name.to_lowercase(), Access::WHOLE),
                None => {}
            }
        }
        if is_first {
            (self.tables, self.uncatalogued) = (own, uncatalogued);
        } else {
            let both = |(outer, own): (&mut Option<Access>, Option<Access>)| Some(outer.take()?.narrowed_by(own?));
            self.tables = self.tables.iter_mut().zip(own).map(both).collect();
            self.uncatalogued.retain(|name, _| scope.tables.is_none() || uncatalogued.contains_key(name));
        }
        self.add_filters(scope, catalog)
    }

    fn add_filters(&mut self, scope: &Scope, catalog: &Catalog) -> Result<(), String> {
        let Some(rows) = &scope.rows else { return Ok(()) };
        let default = rows.get(EVERY_OTHER_TABLE).map(|filter| Arc::<str>::from(&**filter));
        let (mut by_place, mut by_name) = (HashMap::<_, Vec<_>>::new(), HashMap::<_, Vec<_>>::new());
        for (name, filter) in rows.iter().filter(|(name, _)| *name != EVERY_OTHER_TABLE) {
            let unmatched = || format!("the row filter for {name} matches no table");
            match catalog.find(name) {
                Some(index) => by_place.entry(index).or_default().push(Arc::from(&**filter)),
                None if self.uncatalogued.contains_key(&name.to_lowercase()) => {
                    by_name.entry(name.to_lowercase()).or_default().push(Arc::from(&**filter))
                }
                None if default.is_some() => return Err(unmatched()),
                None => self.problems.push(unmatched()),
            }
        }

        // False if there is no filter at all.
        let mut apply = |access: &mut Access, name: &str, mut filters: Vec<Arc<str>>| {
            if filters.is_empty() {
                filters.extend(default.clone());
            }
            let has_filter = !filters.is_empty();
            self.problems.extend((!has_filter).then(|| format!("{name} has no row filter, so it cannot be read")));
            access.filters.extend(filters.into_iter().filter(|filter| !passes_all_rows(filter)));
            has_filter
        };
        for (index, (access, table)) in self.tables.iter_mut().zip(&catalog.tables).enumerate() {
            let named = table.ancestors.iter().chain([&index]).filter_map(|index| by_place.get(index));
            let filters = named.flatten().cloned().collect();
            access.take_if(|access| !apply(access, &table.info.qualified_name(), filters));
        }
        self.uncatalogued.retain(|name, access| apply(access, name, by_name.remove(name).unwrap_or_default()));
        by_place.iter().for_each(|(child, filters)| self.hide_laxer_parents(*child, filters, catalog));
        Ok(())
    }

    /// A parent shows the rows of its partitions and children too, and so needs each of their filters.
    fn hide_laxer_parents(&mut self, child: usize, filters: &[Arc<str>], catalog: &Catalog) {
        let is_same = |one: &str, other: &str| one.split_whitespace().eq(other.split_whitespace());
        let has = |access: &Access, filter: &str| {
            passes_all_rows(filter) || access.filters.iter().any(|own| is_same(own, filter))
        };
        for &parent in &catalog.tables[child].ancestors {
            if self.tables[parent].take_if(|access| !filters.iter().all(|filter| has(access, filter))).is_some() {
                let [parent, child] = [parent, child].map(|index| catalog.tables[index].info.qualified_name());
                self.problems.push(format!("{parent} lacks the row filter of its child {child}, so it cannot be read"));
            }
        }
    }

    /// A partition or child and its parent hold the same rows, so what one hides, both do. Which partition
    /// a row is in tells about its key, so those of a table that hides anything must be named to be read.
    fn share_among_relatives(&mut self, scopes: &[Scope], catalog: &Catalog, sensitive: &[BTreeSet<String>]) {
        let tables = scopes.iter().flat_map(|scope| scope.tables.iter().flatten().map(|(name, _)| name));
        let rows = scopes.iter().flat_map(|scope| scope.rows.iter().flatten().map(|(name, _)| name));
        let named: BTreeSet<usize> = tables.chain(rows).filter_map(|name| catalog.find(name)).collect();
        let own = self.tables.clone();
        let pairs =
            (0..).zip(&catalog.tables).flat_map(|(child, table)| table.ancestors.iter().map(move |up| (child, *up)));
        for (child, ancestor) in pairs {
            for (from, to) in [(child, ancestor), (ancestor, child)] {
                let Some(access) = &mut self.tables[to] else { continue };
                let (source, target) = (&catalog.tables[from], &catalog.tables[to]);
                let is_hidden = |name: &str| {
                    source.column(name).is_some() && own[from].as_ref().is_some_and(|own| !own.shows(name))
                };
                let names = || target.info.columns.iter().map(|column| &column.name);
                access.sensitive.extend(names().filter(|name| sensitive[from].contains(*name)).cloned());
                if names().any(|name| is_hidden(name)) {
                    let shown = names().filter(|name| access.shows(name) && !is_hidden(name));
                    access.columns = Columns::Only(shown.cloned().collect());
                }
            }
            if !named.contains(&child) && !own[ancestor].as_ref().is_some_and(Access::is_whole) {
                self.tables[child] = None;
            }
        }
    }
}

fn passes_all_rows(filter: &str) -> bool {
    filter.trim().eq_ignore_ascii_case("true")
}

fn spelled_as_in(table: &Table, columns: &Columns) -> Columns {
    let Columns::Only(names) = columns else { return Columns::All };
    Columns::Only(names.iter().map(|name| table.column(name).unwrap_or(name).to_owned()).collect())
}
