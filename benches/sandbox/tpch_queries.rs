//! The query templates of the `tpchgen` crate, filled in and put into SQLite's dialect.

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

const TO_SQLITE: [(&str, &str); 7] = [
    (r"date ('[\d-]+') ([+-]) interval '(\d+)' (\w+)( \(3\))?", "date($1, '$2$3 $4')"),
    (r"\bdate ('[\d-]+')", "$1"),
    (r"extract\(year from (\w+)\)", "substr($1, 1, 4)"),
    (r"substring\((\w+) from (\d) for (\d)\)", "substr($1, $2, $3)"),
    (r"(?s)(count\(o_orderkey\))(.*) \(c_custkey, c_count\)", "$1 as c_count$2"),
    (r"(?s)create view (.*?) as\s(.*?);(.*);\s*drop view.*", "with $1 as ($2)$3"),
    (r"revenue:s", "revenue"),
];

pub fn all(scale: f64) -> Vec<String> {
    let in_sqlite = |(number, parameters): (i32, &str)| {
        let mut sql = query(number).expect("one of 22 queries").to_owned();
        // Backwards, so that :1 does not match the start of :10.
        for (index, value) in parameters.split('|').collect::<Vec<_>>().into_iter().enumerate().rev() {
            sql = sql.replace(&format!(":{}", index + 1), &value.replace("SCALE", &format!("{scale:?}")));
        }
        TO_SQLITE.iter().fold(sql, |sql, (from, to)| Regex::new(from).expect("a pattern").replace_all(&sql, *to).into())
    };
    (1..).zip(PARAMETERS).map(in_sqlite).collect()
}
