//! A name that matches nothing, and the nearest ones that do.

use std::collections::HashSet;

use super::Catalog;
use crate::envelope::{Refusal, RefusalKind};
use crate::text::{LONGEST_NAME, cut};

const MOST_SUGGESTIONS: usize = 3;
/// On the Jaro-Winkler scale, which ends at 1 for equal names.
const LEAST_SIMILARITY: f64 = 0.78;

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
        self.refusal_as(kind, &Catalog::default(), "")
    }

    /// Suggests names from `catalog`, and columns only from the tables that `sql` mentions.
    pub(crate) fn refusal_as(&self, kind: RefusalKind, catalog: &Catalog, sql: &str) -> Refusal {
        let tables = catalog.tables.iter().filter(|table| !table.is_internal).map(|table| &table.info);
        let typed = self.name().rsplit('.').next().unwrap_or_default();
        let hint = match self {
            Self::Table(_) => did_you_mean(typed, tables.map(|table| table.name.as_str())),
            Self::Column(_) => {
                let sql = sql.to_lowercase();
                let mentioned = tables.filter(|table| sql.contains(&table.name.to_lowercase()));
                did_you_mean(typed, mentioned.flat_map(|table| &table.columns).map(|column| column.name.as_str()))
            }
        };
        let (name, what) = (self.name(), if matches!(self, Self::Table(_)) { "table" } else { "column" });
        let reason = match kind {
            RefusalKind::TableOutOfScope | RefusalKind::ColumnOutOfScope => {
                format!("the {what} {name} is not in scope")
            }
            _ => format!("no such {what}: {name}"),
        };
        let remediation = format!("Look at the schema, and use only a {what} that it lists.");
        Refusal::new(kind, reason + &hint.unwrap_or_default(), remediation)
    }

    fn name(&self) -> &str {
        let (Self::Table(name) | Self::Column(name)) = self;
        cut(name, LONGEST_NAME)
    }
}

/// "; did you mean a or b?", if any name is near enough.
fn did_you_mean<'a>(typed: &str, names: impl Iterator<Item = &'a str>) -> Option<String> {
    let typed = cut(typed, LONGEST_NAME).to_lowercase();
    let scored = names.map(|name| (strsim::jaro_winkler(&typed, &name.to_lowercase()), name));
    let mut near: Vec<(f64, &str)> = scored.filter(|(score, _)| *score >= LEAST_SIMILARITY).collect();
    near.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    near.dedup();
    if near.first().is_some_and(|(_, name)| name.to_lowercase() == typed) {
        return Some(format!("; {} exists, so check which table or alias it belongs to", near[0].1));
    }
    let names: Vec<&str> = near.into_iter().take(MOST_SUGGESTIONS).map(|(_, name)| name).collect();
    (!names.is_empty()).then(|| format!("; did you mean {}?", names.join(" or ")))
}

/// Whether each word of `name` is also a word of `sql`, so that the name tells its writer nothing new.
pub(crate) fn is_written_in(name: &str, sql: &str) -> bool {
    let words =
        |text: &str| text.to_lowercase().split(|c: char| !c.is_alphanumeric() && c != '_').map(str::to_owned).collect();
    let (written, named): (HashSet<String>, HashSet<String>) = (words(sql), words(name));
    named.iter().all(|word| word.is_empty() || written.contains(word))
}
