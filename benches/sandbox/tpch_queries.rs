//! The query templates of the `tpchgen` crate, filled in and put into SQLite's or DuckDB's dialect.

use regex_lite::Regex;
use tpchgen::q_and_a::queries::query;

/// The specification's validation parameters. Q11's fraction depends on the scale.
const PARAMETERS: [&str; 22] = [
    "90",
    "15|BRASS|EUROPE",
    "BUILDING|1995-03-15",
    "1993-07-01",
    "ASIA|1994-01-01",
    "1994-01-01|0.06|24",
    "FRANCE|GERMANY",
    "BRAZIL|AMERICA|ECONOMY ANODIZED STEEL",
    "green",
    "1993-10-01",
    "GERMANY|(0.0001 / SCALE)",
    "MAIL|SHIP|1994-01-01",
    "special|requests",
    "1995-09-01",
    "1996-01-01",
    "Brand#45|MEDIUM POLISHED|49|14|23|45|19|3|36|9",
    "Brand#23|MED BOX",
    "300",
    "Brand#12|Brand#23|Brand#34|1|10|20",
    "forest|1994-01-01|CANADA",
    "SAUDI ARABIA",
    "13|31|23|29|30|18|17",
];

/// Each is a pattern, and what replaces it.
const TO_ONE_STATEMENT: [(&str, &str); 3] = [
    (r"(?s)create view (.*?) as\s(.*?);(.*);\s*drop view.*", "with $1 as ($2)$3"),
    (r"revenue:s", "revenue"),
    (r"day \(3\)", "day"),
];

const TO_SQLITE: [(&str, &str); 5] = [
    (r"date ('[\d-]+') ([+-]) interval '(\d+)' (\w+)", "date($1, '$2$3 $4')"),
    (r"\bdate ('[\d-]+')", "$1"),
    (r"extract\(year from (\w+)\)", "substr($1, 1, 4)"),
    (r"substring\((\w+) from (\d) for (\d)\)", "substr($1, $2, $3)"),
    (r"(?s)(count\(o_orderkey\))(.*) \(c_custkey, c_count\)", "$1 as c_count$2"),
];

pub fn for_sqlite(scale: f64) -> Vec<String> {
    for_duckdb(scale).into_iter().map(|sql| rewrite(sql, &TO_SQLITE)).collect()
}

pub fn for_duckdb(scale: f64) -> Vec<String> {
    let fill_in = |(number, parameters): (i32, &str)| {
        let mut sql = query(number).expect("one of 22 queries").to_owned();
        // Backwards, so that :1 does not match the start of :10.
        for (index, value) in parameters.split('|').collect::<Vec<_>>().into_iter().enumerate().rev() {
            sql = sql.replace(&format!(":{}", index + 1), &value.replace("SCALE", &format!("{scale:?}")));
        }
        rewrite(sql, &TO_ONE_STATEMENT)
    };
    (1..).zip(PARAMETERS).map(fill_in).collect()
}

fn rewrite(sql: String, rules: &[(&str, &str)]) -> String {
    rules.iter().fold(sql, |sql, (from, to)| Regex::new(from).expect("a pattern").replace_all(&sql, *to).into())
}
