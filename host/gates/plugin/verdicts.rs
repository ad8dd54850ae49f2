//! Takes in what a gate returned.

use super::bindings::exports::sqlcordon::gate::rules as wit;
use crate::envelope::{Certainty, Class, RowFilter, Severity, Verdict};
use crate::input::MAX_SQL_BYTES;

pub(super) const MOST_VERDICTS: usize = 32;
pub(super) const LONGEST_TEXT: usize = 4096;

pub(super) fn convert(verdicts: Vec<wit::Verdict>, row_filters: Vec<RowFilter>) -> Result<Vec<Verdict>, &'static str> {
    if verdicts.len() + row_filters.len() > MOST_VERDICTS {
        return Err("it gave more than 32 verdicts");
    }
    row_filters.into_iter().map(Verdict::of_row_filter).map(Ok).chain(verdicts.into_iter().map(convert_one)).collect()
}

fn convert_one(given: wit::Verdict) -> Result<Verdict, &'static str> {
    let has_long_text = [&given.rule, &given.detail, &given.remediation].iter().any(|text| text.len() > LONGEST_TEXT);
    if has_long_text || given.sql.as_ref().is_some_and(|sql| sql.len() > MAX_SQL_BYTES) {
        return Err("it gave a verdict with too long a text");
    }
    let class = match given.verdict_class {
        wit::VerdictClass::Safety => Class::Safety,
        wit::VerdictClass::DataProtection => Class::DataProtection,
        wit::VerdictClass::Governance => Class::Governance,
    };
    let severity = match given.severity {
        wit::Severity::Low => Severity::Low,
        wit::Severity::Medium => Severity::Medium,
        wit::Severity::High => Severity::High,
    };
    let certainty = match given.certainty {
        wit::Certainty::Provable => Certainty::Provable,
        wit::Certainty::Heuristic => Certainty::Heuristic,
        wit::Certainty::Uncertain => Certainty::Uncertain,
    };
    let verdict = Verdict {
        severity,
        certainty,
        sql: given.sql,
        ..Verdict::new(class, given.rule, given.detail, given.remediation)
    };
    Ok(verdict.mask(given.columns.into_iter().map(|place| place as usize)))
}

/// Each line is a verdict: its three kinds in one byte, its texts, and the columns that it masks.
#[test]
fn fuzz_verdicts() {
    use wit::{Certainty::*, Severity::*, VerdictClass::*};

    use crate::gates::{Action, Tier, policy};

    crate::fuzzing::feed_text(&["a;rule;detail;remedy;SELECT 1;0,4294967295\nb;r;d;r;;"], |text| {
        let to_verdict = |line: &str| {
            let (kinds, mut fields) = (usize::from(*line.as_bytes().first().unwrap_or(&0)), line.split(';').skip(1));
            let mut field = || fields.next().unwrap_or_default().repeat(16);
            wit::Verdict {
                verdict_class: [Safety, DataProtection, Governance][kinds % 3],
                severity: [Low, Medium, High][kinds / 3 % 3],
                certainty: [Provable, Heuristic, Uncertain][kinds / 9 % 3],
                rule: field(),
                detail: field(),
                remediation: field(),
                sql: Some(field()).filter(|sql| !sql.is_empty()),
                columns: field().split(',').filter_map(|place| place.parse().ok()).collect(),
            }
        };
        let verdicts = convert(text.lines().map(to_verdict).collect(), Vec::new()).unwrap_or_default();
        assert!(verdicts.len() <= MOST_VERDICTS);
        for verdict in verdicts {
            assert!(verdict.rule.len() + verdict.detail.len() + verdict.remediation.len() <= 3 * LONGEST_TEXT);
            assert!(verdict.class != Class::Safety || policy(&verdict, Tier::Warn) == Action::Reject);
        }
    });
}
