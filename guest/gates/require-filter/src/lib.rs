//! Gives a verdict when a table is read without a filter on one of the columns that its settings name.

use std::collections::BTreeMap;

use serde::Deserialize;
use sqlcordon_gate::{Condition, Query, Verdict};

/// `<>`, `not in`, `is not null` and `like '%'` can leave nearly all rows.
const NARROWING: &[&str] = &["=", "in", "= any", "<", "<=", ">", ">="];

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    /// For each table, as `name` or `schema.name`, the columns of which one must be filtered on.
    tables: BTreeMap<String, Vec<String>>,
}

fn check(query: &Query, settings: &Settings) -> Vec<Verdict> {
    let mut verdicts = Vec::new();
    for (table, columns) in &settings.tables {
        let narrows = |condition: &Condition| {
            NARROWING.contains(&&*condition.operator)
                && columns.iter().any(|column| column.to_lowercase() == condition.column.to_lowercase())
        };
        let columns = columns.join(" or ");
        let bare_name = table.rsplit('.').next().unwrap_or(table).to_lowercase();
        // What the host could not resolve may read the table without being listed.
        let detail = match query.unresolved().filter(|_| query.sql().to_lowercase().contains(&bare_name)) {
            Some(construct) => format!("with {construct}, it cannot be told whether {table} is filtered"),
            None if query.uses_of(table).all(|place| query.conditions_on(place).any(narrows)) => continue,
            None => format!("{table} is read without a filter on {columns}"),
        };
        let remediation = format!("In each SELECT that reads {table}, compare {columns} itself by =, IN or one range.");
        verdicts.push(Verdict::governance("require-filter", detail, remediation));
    }
    verdicts
}

sqlcordon_gate::gate!(check);

#[cfg(test)]
mod tests {
    use sqlcordon_gate::Operand;

    use super::*;

    #[test]
    fn each_use_of_a_listed_table_needs_its_own_filter() {
        let settings = Settings { tables: [("events".into(), vec!["day".into()])].into() };
        let query = Query::new("").reading("events").restricted_by("day", "=", [Operand::Parameter(0)]);
        assert_eq!(check(&query, &settings), []);
        assert_eq!(check(&query.reading("EVENTS"), &settings)[0].detail, "events is read without a filter on day");
    }
}
