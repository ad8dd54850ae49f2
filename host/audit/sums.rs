//! Sums over the trail, for charts and for finding whose load it is.

use super::Filter;
use super::store::Spelling;

#[derive(Clone, Copy)]
pub(crate) enum Grouping {
    /// By outcome, and by steps of that many seconds. The oldest come first.
    Step(u64),
    /// Those that ran longest in all come first.
    Org,
    /// The same, by organisation and statement.
    Statement,
}

const SUMS: &str = "'calls', count(*), 'refused', sum(CASE WHEN outcome IN ('ok', 'started') THEN 0 ELSE 1 END),
    'elapsed_ms', coalesce(sum(elapsed_ms), 0), 'longest_ms', coalesce(max(elapsed_ms), 0),
    'charged', count(run_ms), 'run_ms', coalesce(sum(run_ms), 0), 'fuel', coalesce(sum(fuel), 0)";

impl Grouping {
    /// A query that gives each group as JSON, with its parameters. What admins did is left out.
    pub(super) fn to_sql(self, filter: &Filter, spelling: &Spelling, most: u32) -> (String, Vec<String>) {
        let by_cost = "coalesce(sum(run_ms), 0) DESC, org".to_owned();
        let (names, groups, order) = match self {
            Self::Step(seconds) => {
                let start = format!("{} / {seconds} * {seconds}", spelling.seconds);
                (
                    format!("'time', {start}, 'outcome', outcome"),
                    format!("{start}, outcome"),
                    format!("{start}, outcome"),
                )
            }
            // An id starts with its time.
            Self::Org => ("'org', org, 'sql', NULL, 'audit_id', max(audit_id)".into(), "org".into(), by_cost),
            Self::Statement => (
                "'org', org, 'sql', substr(sql, 1, 2000), 'audit_id', max(audit_id)".into(),
                "org, sql HAVING sql IS NOT NULL".into(),
                by_cost,
            ),
        };
        let (object, (matches, parameters)) = (spelling.object, filter.to_sql(spelling));
        let sql = format!(
            "SELECT CAST({object}({names}, {SUMS}) AS text) FROM guardrail_audit WHERE {matches} AND surface <> 'admin'
             GROUP BY {groups} ORDER BY {order} LIMIT {most}"
        );
        (sql, parameters)
    }
}
