//! Gives a verdict when a table in the setting `tables` is read with no WHERE clause.

use serde::Deserialize;
use sqlcordon_gate::{Query, Verdict};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    tables: Vec<String>,
}

fn check(query: &Query, settings: &Settings) -> Vec<Verdict> {
    let is_read_whole =
        |name: &&String| query.tables().iter().any(|table| !table.is_filtered && table.name.eq_ignore_ascii_case(name));
    let verdict = |name| {
        let remediation = format!("Add a WHERE clause to the SELECT that reads {name}.");
        Verdict::governance("require-where", format!("{name} is read with no WHERE clause"), remediation)
    };
    settings.tables.iter().filter(is_read_whole).map(verdict).collect()
}

sqlcordon_gate::gate!(check);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_listed_table_without_a_filter_gets_a_verdict() {
        let settings = Settings { tables: vec!["orders".into()] };
        assert_eq!(check(&Query::new("").filtering("orders").reading("products"), &settings), []);
        let verdicts = check(&Query::new("").filtering("orders").reading("ORDERS"), &settings);
        assert_eq!(verdicts[0].detail, "orders is read with no WHERE clause");
    }
}
