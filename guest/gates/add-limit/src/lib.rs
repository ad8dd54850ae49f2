//! Offers the query with a LIMIT added. The tier decides whether that is kept quiet, shown or run.

use serde::Deserialize;
use sqlcordon_gate::{Query, Severity, Verdict};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Settings {
    /// By default, the caller's `max_rows`.
    rows: Option<u64>,
}

fn check(query: &Query, settings: &Settings) -> Vec<Verdict> {
    if query.kind() != "query" || query.has_limit() || query.tables().is_empty() || query.dialect() == "sqlserver" {
        return Vec::new();
    }
    let rows = settings.rows.unwrap_or(query.limits().max_rows);
    let body = query.sql().trim_end_matches(|c: char| c == ';' || c.is_whitespace());
    let verdict = Verdict::governance("add-limit", "the query has no LIMIT", format!("End it with LIMIT {rows}."));
    let verdict = verdict.severity(Severity::Low);
    // Nothing can follow LIMIT ALL, or a comment after the semicolon.
    let after_semicolon = body.rsplit_once(';').map_or("", |(_, rest)| rest.trim_start());
    if body.to_lowercase().ends_with("limit all")
        || after_semicolon.starts_with("--")
        || after_semicolon.starts_with("/*")
    {
        return vec![verdict];
    }
    // On a line of its own, in case the query ends in a comment.
    vec![verdict.rewrite(format!("{body}\nLIMIT {rows}"))]
}

sqlcordon_gate::gate!(check);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_limit_is_added_once() {
        let (query, settings) = (Query::new("SELECT a FROM t; ").reading("t"), Settings { rows: None });
        assert_eq!(check(&query, &settings)[0].sql.as_deref(), Some("SELECT a FROM t\nLIMIT 1000"));
        assert_eq!(check(&query.clone().with_sql("SELECT a FROM t; -- all"), &settings)[0].sql, None);
        assert_eq!(check(&query.with_limit(true), &settings), []);
    }
}
