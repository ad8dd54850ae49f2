//! Filters, rewrites, reports facts and treats results as its settings say.

use serde::Deserialize;
use sqlcordon_gate::{Query, Rows, Value, Verdict};

#[derive(Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    /// Tables and conditions.
    filters: Vec<(String, String)>,
    /// A text of the statement, and what it is rewritten to.
    replace: Option<(String, String)>,
    report: String,
    result: String,
}

fn report(text: String) -> Verdict {
    Verdict::governance("report", text, "Nothing.")
}

fn check(query: &Query, settings: &Settings) -> Vec<Verdict> {
    settings.filters.iter().for_each(|(table, condition)| query.add_row_filter(table, condition));
    if let Some((old, new)) = settings.replace.as_ref().filter(|(old, _)| query.sql().contains(old)) {
        return vec![report(format!("{old} is not wanted")).rewrite(query.sql().replace(old, new))];
    }
    let facts = match &*settings.report {
        "caller" => format!("{:?} {:?} {:?} {}", query.user(), query.role(), query.attributes(), query.tier()),
        "parameters" => format!("{:?} {:?}", query.parameter_types(), query.conditions()),
        "structure" => format!("{:?} {:?} {:?}", query.limit_value(), query.joins(), query.groupings()),
        _ => return Vec::new(),
    };
    vec![report(facts)]
}

fn check_result(query: &Query, rows: &mut Rows, settings: &Settings) -> Vec<Verdict> {
    match &*settings.result {
        "report" => return vec![report(format!("{} {:?}", rows.is_truncated(), Vec::from_iter(rows)))],
        "refuse" => return vec![Verdict::data_protection("secret", "the result holds a secret", "Ask for less.")],
        "mask" => return vec![Verdict::data_protection("secret", "x", "x").mask([0])],
        "panic" => panic!("on purpose"),
        "spin" => loop {
            rows.redact_at(0, 0, Value::Null);
        },
        "inflate" => loop {
            rows.redact_at(0, 0, Value::Text("x".repeat(1 << 20)));
        },
        "redact thin air" => rows.redact_at(0, 99, Value::Null),
        "garble" => rows.redact_at(0, 0, Value::Json("[".into())),
        "mask thin air" => return vec![Verdict::data_protection("secret", "x", "x").mask([99])],
        "rewrite" => return vec![report("x".into()).rewrite("SELECT 1")],
        "filter" => query.add_row_filter("orders", "false"),
        _ => {}
    }
    Vec::new()
}

sqlcordon_gate::gate!(check, check_result);
