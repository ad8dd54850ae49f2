//! Runs the two statements of one case, and judges the candidate.

use std::sync::Arc;

use super::Case;
use super::compare::Comparison;
use crate::analysis::orders_its_result;
use crate::caller::Caller;
use crate::{Applied, Cordon, Data, Envelope, Refusal, Request};

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Outcome {
    Match,
    Mismatch,
    Refused,
    Truncated,
    Masked,
    Rewritten,
    /// The key itself gave no result to compare with.
    BadKey,
    Invalid,
    NotRun,
}

impl Outcome {
    pub(super) fn name(self) -> &'static str {
        match self {
            Self::Match => "match",
            Self::Mismatch => "mismatch",
            Self::Refused => "refused",
            Self::Truncated => "truncated",
            Self::Masked => "masked",
            Self::Rewritten => "rewritten",
            Self::BadKey => "bad_key",
            Self::Invalid => "invalid",
            Self::NotRun => "not_run",
        }
    }
}

pub(super) struct Score {
    pub(super) outcome: Outcome,
    pub(super) detail: String,
    pub(super) refusal: Option<Refusal>,
    /// The key's, and the candidate's.
    pub(super) audit_ids: Vec<String>,
}

impl Score {
    pub(super) fn new(outcome: Outcome, detail: impl Into<String>) -> Self {
        Self { outcome, detail: detail.into(), refusal: None, audit_ids: Vec::new() }
    }

    pub(super) fn has_passed(&self) -> bool {
        self.outcome == Outcome::Match
    }
}

pub(super) struct Scorer<'a> {
    pub(super) cordon: &'a Cordon,
    pub(super) caller: Caller,
    pub(super) tolerance: f64,
    /// The organisation's only configured one, if there is such.
    pub(super) default_datasource: Option<Arc<str>>,
}

impl Scorer<'_> {
    pub(super) async fn score(&self, case: &Case) -> Score {
        let Some(datasource) = case.datasource.as_deref().or(self.default_datasource.as_deref()) else {
            return Score::new(Outcome::Invalid, "the case names no datasource");
        };
        let pinned = self.cordon.pin(&self.caller.org).await;
        let run = |sql: &str| {
            self.cordon.query(Request::by(self.caller.clone(), sql.to_owned()).datasource(datasource).pinned(&pinned))
        };
        let (key, candidate) = (run(&case.expected_sql).await, run(&case.sql).await);
        let audit_ids = vec![key.audit_id.clone(), candidate.audit_id.clone()];
        let score = match (whole(key, "expected_sql", Outcome::BadKey), whole(candidate, "sql", Outcome::Refused)) {
            (Ok(expected), Ok(actual)) => self.compare(case, datasource, &expected, &actual),
            (Err(score), _) | (_, Err(score)) => *score,
        };
        Score { audit_ids, ..score }
    }

    fn compare(&self, case: &Case, datasource: &str, expected: &Data, actual: &Data) -> Score {
        let deployment = self.cordon.deployment();
        let dialect = deployment.datasources.get(datasource).map(|source| source.engine.dialect());
        let Some(is_ordered) = dialect.and_then(|dialect| orders_its_result(&case.expected_sql, dialect).ok()) else {
            return Score::new(Outcome::BadKey, "whether expected_sql orders its result cannot be told");
        };
        match (Comparison { is_ordered, tolerance: self.tolerance }).difference(expected, actual) {
            Some(difference) => Score::new(Outcome::Mismatch, difference),
            None => Score::new(Outcome::Match, ""),
        }
    }
}

/// Two results that are cut or masked can look alike, and differ in what is not shown. A rewrite can do either.
fn whole(envelope: Envelope, field: &str, if_refused: Outcome) -> Result<Data, Box<Score>> {
    let is_masked =
        envelope.applied.iter().any(|change| matches!(change, Applied::Mask { .. } | Applied::Redact { .. }));
    let is_rewritten = envelope.applied.iter().any(|change| matches!(change, Applied::Rewrite { .. }));
    Err(Box::new(match envelope.into_result() {
        Err(refusal) => {
            Score { refusal: Some(refusal.clone()), ..Score::new(if_refused, format!("{field}: {refusal}")) }
        }
        Ok(_) if is_masked => Score::new(Outcome::Masked, format!("the result of {field} has a masked column")),
        Ok(_) if is_rewritten => {
            Score::new(Outcome::Rewritten, format!("a gate ran another statement in place of {field}"))
        }
        Ok(Data { truncated: true, row_count, .. }) => {
            Score::new(Outcome::Truncated, format!("the result of {field} was cut at {row_count} rows"))
        }
        Ok(Data { omitted: Some(_), .. }) => {
            Score::new(Outcome::Truncated, format!("values in the result of {field} were cut at max_cell_bytes"))
        }
        Ok(data) => return Ok(data),
    }))
}
