//! What is read only for a description, so that the catalog stays cheap and does not change with the data.

use std::collections::HashMap;

use super::{Table, TableInfo, is_written_in};
use crate::envelope::Value;

const LONGEST_EXPRESSION: usize = 1024;

/// By schema and table: each detail's kind, column and text.
///
/// The kinds are `check`, `default`, `label`, `partitioned_by` and `rows`.
pub(crate) struct Details(HashMap<(String, String), Vec<[String; 3]>>);

impl Details {
    pub(crate) fn new(rows: Vec<Vec<Value>>) -> Self {
        let mut details = HashMap::<_, Vec<_>>::new();
        for row in rows {
            let text = |place: usize| row.get(place).and_then(Value::as_str).unwrap_or_default().to_owned();
            details.entry((text(0), text(1))).or_default().push([2, 3, 4].map(text));
        }
        Self(details)
    }

    /// Adds those of `table` to `info`, which has only the visible columns. An expression is left out unless
    /// `may_show` passes it, and the number of rows unless `shows_all_rows`.
    pub(crate) fn add_to(
        &self,
        info: &mut TableInfo,
        table: &Table,
        shows_all_rows: bool,
        may_show: impl Fn(&str) -> bool,
    ) {
        let own = self.0.get(&(table.schema.clone(), table.info.name.clone())).into_iter().flatten();
        let may_show = |text: &str| may_show(text) && !table.unreadable.iter().any(|name| is_written_in(name, text));
        for [kind, column, text] in own {
            let expression =
                || Some(text.clone()).filter(|text| (1..=LONGEST_EXPRESSION).contains(&text.len()) && may_show(text));
            match (&**kind, info.columns.iter_mut().find(|known| known.name == *column)) {
                ("check", _) => info.checks.extend(expression()),
                ("partitioned_by", _) => info.partitioned_by = expression(),
                ("rows", _) if shows_all_rows => info.estimated_rows = text.parse().ok(),
                ("label", Some(column)) => column.labels.push(text.clone()),
                // A sequence tells a reader nothing, and can be named after a hidden table.
                ("default", Some(column)) if !column.sensitive && !text.contains("nextval(") => {
                    column.default = expression()
                }
                _ => {}
            }
        }
    }
}
