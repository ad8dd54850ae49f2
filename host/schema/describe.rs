//! Picks what one answer says about a datasource, and keeps that small enough for an agent to read.

use std::collections::{BTreeMap, HashMap, HashSet};

use bytesize::KIB;

use super::{Catalog, Missing, Schema, TableInfo};
use crate::dialect::Dialect;
use crate::envelope::{Refusal, RefusalKind, json_length};
use crate::limits::Limits;

/// About 8,000 tokens.
pub(crate) const OVERVIEW_BYTES: u64 = 32 * KIB;
/// Enough for one table of 2,000 columns.
const NAMED_TABLES_BYTES: u64 = 256 * KIB;

/// Far more than fit into one answer.
const MOST_NAMED_TABLES: usize = 2000;

/// Which tables to describe. By default, all.
#[derive(Clone, Debug, Default)]
#[must_use]
pub struct SchemaFilter {
    pub(crate) tables: Vec<String>,
    pub(crate) search: Option<String>,
    pub(crate) samples: bool,
}

impl SchemaFilter {
    /// All tables and views.
    pub fn new() -> Self {
        Self::default()
    }

    /// Only these.
    pub fn tables(mut self, names: impl IntoIterator<Item = impl Into<String>>) -> Self {
        self.tables.extend(names.into_iter().map(Into::into));
        self
    }

    /// Only those with this text, in any case, in their name or description, or in that of a column.
    pub fn search(mut self, text: impl Into<String>) -> Self {
        self.search = Some(text.into());
        self
    }

    /// Adds a few rows of each of the first ten tables, and the values of their columns that have only a few. They are
    /// read as any query is, so scopes, masks and row filters hold.
    pub fn samples(mut self, samples: bool) -> Self {
        self.samples = samples;
        self
    }
}

/// Describes as many of `chosen` as fit, and names more.
pub(crate) fn fit(
    datasource: &str,
    engine: Dialect,
    chosen: &[TableInfo],
    filter: &SchemaFilter,
    limits: &Limits,
) -> Schema {
    let budget = if filter.tables.is_empty() { OVERVIEW_BYTES } else { NAMED_TABLES_BYTES };
    let budget = budget.min(limits.max_result_bytes());

    // Names come first, with up to half of the room: a table that is not named cannot be asked for.
    let name_bytes = |table: &TableInfo| json_length(&table.qualified_name()) + 1;
    let mut room = budget - chosen.iter().skip(1).map(name_bytes).sum::<u64>().min(budget / 2);
    let mut tables: Vec<TableInfo> =
        chosen.iter().take_while(|table| spend(&mut room, json_length(table) + 1)).cloned().collect();
    let mut omissions = Vec::new();
    if let ([], [first, ..]) = (&*tables, chosen) {
        let columns = first.columns.iter().take_while(|column| spend(&mut room, json_length(column) + 1));
        let table = TableInfo {
            columns: columns.cloned().collect(),
            schema: first.schema.clone(),
            ..TableInfo::new(first.name.clone(), first.kind)
        };
        let left_out = first.columns.len() - table.columns.len();
        omissions.push(format!("The keys and the last {left_out} columns of {} did not fit.", first.name));
        tables.push(table);
    }

    let rest = &chosen[tables.len()..];
    let mut room = budget.saturating_sub(json_length(&tables));
    let more_tables: Vec<String> = rest
        .iter()
        .take_while(|table| spend(&mut room, name_bytes(table)))
        .map(|table| table.qualified_name())
        .collect();
    if !rest.is_empty() {
        omissions.push(format!(
            "Of {} tables, {} are only named and {} are left out. Ask for tables by name, or search.",
            chosen.len(),
            more_tables.len(),
            rest.len() - more_tables.len()
        ));
    }
    let omitted = (!omissions.is_empty()).then(|| omissions.join(" "));
    Schema { datasource: datasource.to_owned(), engine, tables, more_tables, omitted }
}

/// False if `bytes` do not fit into `room`.
pub(crate) fn spend(room: &mut u64, bytes: u64) -> bool {
    room.checked_sub(bytes).map(|left| *room = left).is_some()
}

/// The tables that `filter` asks for, with the operator's `descriptions` and the numbers of their partitions.
pub(crate) fn choose(
    catalog: &Catalog,
    filter: &SchemaFilter,
    descriptions: &BTreeMap<String, String>,
) -> Result<Vec<TableInfo>, Refusal> {
    if filter.tables.len() > MOST_NAMED_TABLES {
        let reason = format!("more than {MOST_NAMED_TABLES} tables are named");
        return Err(Refusal::new(RefusalKind::InvalidRequest, reason, "Ask for fewer at a time."));
    }
    let (mut places, mut seen) = (Vec::new(), HashSet::new());
    for name in &filter.tables {
        let missing = || Missing::Table(name.clone()).refusal_as(RefusalKind::TableNotFound, catalog, None);
        places.extend(Some(catalog.find_pasted(name).ok_or_else(missing)?).filter(|place| seen.insert(*place)));
    }
    if filter.tables.is_empty() {
        let is_listed =
            |place: &usize| !catalog.tables[*place].is_internal && catalog.tables[*place].partition_of.is_none();
        places.extend((0..catalog.tables.len()).filter(is_listed));
    }

    let (mut described, mut partitions) = (HashMap::new(), HashMap::<_, usize>::new());
    for (name, text) in descriptions {
        let column = || catalog.find_column(name).map(|(place, column)| (place, Some(column)));
        described.extend(catalog.find(name).map(|place| (place, None)).or_else(column).map(|key| (key, text)));
    }
    for parent in catalog.tables.iter().filter_map(|table| table.partition_of.as_ref()) {
        *partitions.entry(parent).or_default() += 1;
    }
    let description = |place, column| described.get(&(place, column)).map(|text| (*text).clone());
    let mut chosen = Vec::with_capacity(places.len());
    for place in places {
        let mut table = catalog.tables[place].readable_info();
        (table.description, table.partitions) =
            (description(place, None), partitions.get(&table.qualified_name()).copied());
        table.columns.iter_mut().for_each(|column| column.description = description(place, Some(column.name.clone())));
        chosen.push(table);
    }

    if let Some(text) = filter.search.as_deref().map(|text| text.trim().to_lowercase()) {
        let matches = |name: &String, description: &Option<String>| {
            [name].into_iter().chain(description).any(|written| written.to_lowercase().contains(&text))
        };
        let has_column =
            |table: &TableInfo| table.columns.iter().any(|column| matches(&column.name, &column.description));
        chosen.retain(|table| matches(&table.name, &table.description) || has_column(table));
        chosen.sort_by_key(|table| !matches(&table.name, &None));
    }
    Ok(chosen)
}
