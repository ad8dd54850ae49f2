//! A name that matches nothing, and the nearest ones that do.

use super::{Catalog, Table, Written};
use crate::dialect::Dialect;
use crate::envelope::{Refusal, RefusalKind};
use crate::text::{LONGEST_NAME, cut, nearest};

const MOST_SUGGESTIONS: usize = 3;

/// A name as the caller wrote it, perhaps qualified.
#[derive(Clone, Debug, PartialEq)]
pub(crate) enum Missing {
    Table(String),
    Column(String),
}

impl Missing {
    pub(crate) fn refusal(&self) -> Refusal {
        let kind = match self {
            Self::Table(_) => RefusalKind::TableNotFound,
            Self::Column(_) => RefusalKind::ColumnNotFound,
        };
        self.refusal_as(kind, &Catalog::default(), None)
    }

    /// Suggests names from `catalog`, spelt so that they work where the name was written: in SQL, or outside it.
    pub(crate) fn refusal_as(&self, kind: RefusalKind, catalog: &Catalog, written: Option<Written<'_>>) -> Refusal {
        let (name, what) = (self.name(), if matches!(self, Self::Table(_)) { "table" } else { "column" });
        let reason = match kind {
            RefusalKind::TableOutOfScope | RefusalKind::ColumnOutOfScope => {
                format!("the {what} {name} is not in scope")
            }
            _ => format!("no such {what}: {name}"),
        };
        match self.hint(catalog, written) {
            Some(hint) => {
                Refusal::new(kind, format!("{reason}; {hint}"), "Correct it as the reason says, or look at the schema.")
            }
            None => Refusal::new(kind, reason, format!("Look at the schema, and use only a {what} that it lists.")),
        }
    }

    pub(crate) fn hint(&self, catalog: &Catalog, written: Option<Written<'_>>) -> Option<String> {
        match self {
            Self::Table(_) => hint_for_table(self.name(), catalog, written.map(|written| written.dialect)),
            Self::Column(_) => hint_for_column(self.name(), catalog, written?),
        }
    }

    fn name(&self) -> &str {
        let (Self::Table(name) | Self::Column(name)) = self;
        cut(name, LONGEST_NAME)
    }
}

fn hint_for_table(name: &str, catalog: &Catalog, dialect: Option<Dialect>) -> Option<String> {
    let tables = catalog.tables.iter().filter(|table| !table.is_internal && table.partition_of.is_none());
    let near = nearest(last_part(name), tables.map(|table| (&*table.info.name, table)));
    did_you_mean(near.into_iter().map(|table| spell(table, dialect)))
}

fn hint_for_column(name: &str, catalog: &Catalog, written: Written<'_>) -> Option<String> {
    let (own, read, dialect) = (last_part(name), written.tables(catalog), written.dialect);
    let holders: Vec<_> = read.iter().filter_map(|table| Some((*table, table.column(own)?))).collect();
    if let Some((table, column)) = holders.first() {
        let qualified = holders.iter().flat_map(|(table, column)| written.qualify(table, column));
        let others = qualified.filter(|other| name.contains('.') && !written.sql.contains(other));
        let spelt = Some(dialect.spell(column)).filter(|spelt| !written.sql.contains(spelt));
        return did_you_mean(others).or_else(|| did_you_mean(spelt)).or_else(|| {
            let table = spell(table, Some(dialect));
            Some(format!("it is a column of {table}, but that table or a subquery does not pass it on to this place"))
        });
    }
    if written.defines(own) {
        return Some(
            "an alias does not hold at this place, so repeat its expression or select it in a subquery".into(),
        );
    }
    let columns = read.iter().flat_map(|table| table.readable_columns()).map(|column| (&*column.name, &*column.name));
    let near = did_you_mean(nearest(own, columns).into_iter().map(|column| dialect.spell(column)));
    let unread = catalog.tables.iter().find(|table| !table.is_internal && table.column(own).is_some());
    let elsewhere =
        unread.map(|table| format!("it is a column of {}, which the query does not read", spell(table, Some(dialect))));
    let as_text = written.sql.contains(&format!("\"{own}\"")).then(|| "text goes in single quotes".to_owned());
    let hints: Vec<String> = elsewhere.or(as_text).into_iter().chain(near).collect();
    (!hints.is_empty()).then(|| hints.join("; "))
}

fn last_part(name: &str) -> &str {
    name.rsplit('.').next().unwrap_or(name)
}

fn spell(table: &Table, dialect: Option<Dialect>) -> String {
    let Some(dialect) = dialect else { return table.info.qualified_name() };
    let parts = table.info.schema.iter().chain([&table.info.name]);
    parts.map(|part| dialect.spell(part)).collect::<Vec<_>>().join(".")
}

fn did_you_mean(names: impl IntoIterator<Item = String>) -> Option<String> {
    Some(format!("did you mean {}?", one_of(names)?))
}

/// "a or b", from the first few.
pub(crate) fn one_of(names: impl IntoIterator<Item = String>) -> Option<String> {
    let mut distinct: Vec<String> = Vec::new();
    for name in names {
        if distinct.len() < MOST_SUGGESTIONS && !distinct.contains(&name) {
            distinct.push(name);
        }
    }
    (!distinct.is_empty()).then(|| distinct.join(" or "))
}
