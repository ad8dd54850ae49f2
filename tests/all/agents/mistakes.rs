//! The cases in `mistakes.cases`, without a scope and under one.

use regex_lite::Regex;
use sqlcordon::Dialect;

use crate::confinement::{assert_none, scoped_host};
use crate::gates::table;
use crate::support::*;

pub async fn are_named(url: &str, dialect: Dialect) {
    let mut wrong = Vec::new();
    for is_scoped in [false, true] {
        let cordon = scoped_host(url, is_scoped.then(super::scope));
        for (engines, case) in table(include_str!("mistakes.cases")) {
            let (sql, expected) = case.split_once(" => ").unwrap();
            let is_for_engine = engines == "all" || engines.contains(dialect.as_str());
            if is_for_engine && !(is_scoped && engines.contains("unscoped")) {
                let refusal = query(&cordon, &sql.replace('␤', "\n")).await.refusal;
                let is_right = refusal.as_ref().is_some_and(|refusal| {
                    let words = format!("{} {}", refusal.reason, refusal.remediation);
                    let tells_too_much =
                        ["MARK_", "secret", "tenant_id", "sqlcordon_"].iter().any(|mark| words.contains(mark));
                    Regex::new(expected).unwrap().is_match(&words) && !tells_too_much && !refusal.is_retryable()
                });
                wrong.extend((!is_right).then(|| format!("{sql}\n{refusal:?}")));
            }
        }
    }
    assert_none(&wrong);
}
