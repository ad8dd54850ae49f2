//! What a gate says about a statement.

use serde::Serialize;

use super::RefusalKind;

/// One finding of a gate. [`policy`](crate::policy) decides what follows from it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
#[must_use]
pub struct Verdict {
    /// The gate that gave it. The host fills this in.
    pub gate: String,
    /// What is at stake.
    pub class: Class,
    /// A short, stable name for what was found.
    pub rule: String,
    /// How much it matters. This informs readers, and does not bear on the policy.
    pub severity: Severity,
    /// How sure the gate is.
    pub certainty: Certainty,
    /// What was found. The caller reads this.
    pub detail: String,
    /// What the caller can do about it.
    pub remediation: String,
    /// A statement to run in place of the caller's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub sql: Option<String>,
    /// The places, from 0, of the result's columns to mask.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub columns: Vec<usize>,
    /// Only a plugin can give one, and only the audit trail shows it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub(crate) row_filter: Option<Box<RowFilter>>,
    /// What a rejection is reported as.
    #[serde(skip)]
    pub(crate) kind: RefusalKind,
}

/// A condition that the rows of a table must meet to be read.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
pub(crate) struct RowFilter {
    pub(crate) table: String,
    pub(crate) condition: String,
}

impl Verdict {
    /// A provable finding of medium severity.
    pub fn new(
        class: Class,
        rule: impl Into<String>,
        detail: impl Into<String>,
        remediation: impl Into<String>,
    ) -> Self {
        Self {
            gate: String::new(),
            class,
            rule: rule.into(),
            severity: Severity::Medium,
            certainty: Certainty::Provable,
            detail: detail.into(),
            remediation: remediation.into(),
            sql: None,
            columns: Vec::new(),
            row_filter: None,
            kind: match class {
                Class::Safety => RefusalKind::Permission,
                Class::DataProtection => RefusalKind::SensitiveColumns,
                Class::Governance => RefusalKind::Governance,
            },
        }
    }

    /// Sets how much it matters.
    pub fn severity(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }

    /// Sets how sure the gate is.
    pub fn certainty(self, certainty: Certainty) -> Self {
        Self { certainty, ..self }
    }

    /// Offers a statement in place of the caller's. Only a provable governance verdict can have it run.
    pub fn rewrite(self, sql: impl Into<String>) -> Self {
        Self { sql: Some(sql.into()), ..self }
    }

    /// Names result columns to mask, by their places from 0. Only a provable data-protection verdict masks.
    pub fn mask(self, columns: impl IntoIterator<Item = usize>) -> Self {
        Self { columns: columns.into_iter().collect(), ..self }
    }

    /// A built-in gate's finding, whose rule is the kind of refusal that it leads to.
    pub(crate) fn built_in(
        class: Class,
        kind: RefusalKind,
        detail: impl Into<String>,
        remediation: impl Into<String>,
    ) -> Self {
        Self { kind, severity: Severity::High, ..Self::new(class, kind.as_str(), detail, remediation) }
    }

    pub(crate) fn of_row_filter(filter: RowFilter) -> Self {
        let detail = format!("{} is filtered by {}", filter.table, filter.condition);
        let verdict = Self::new(Class::DataProtection, "row_filter", detail, "Nothing needs to change.");
        Self { row_filter: Some(Box::new(filter)), ..verdict }
    }

    /// A warning that comes from `source`, and not from a gate.
    pub(crate) fn notice(source: &str, rule: &str, detail: impl Into<String>, remediation: impl Into<String>) -> Self {
        let verdict = Self::new(Class::Governance, rule, detail, remediation);
        Self { gate: source.to_owned(), ..verdict.severity(Severity::Low).certainty(Certainty::Heuristic) }
    }
}

/// What a verdict is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Class {
    /// The statement could do harm. It is always refused.
    Safety,
    /// It could reveal protected data. It is masked or refused.
    DataProtection,
    /// It breaks a house rule. What follows depends on the tier.
    Governance,
}

/// How much a verdict matters.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Severity {
    /// Worth knowing.
    Low,
    /// Worth changing.
    Medium,
    /// Must be changed.
    High,
}

/// How sure a gate is.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Certainty {
    /// It follows from the statement.
    Provable,
    /// It is likely.
    Heuristic,
    /// It cannot be ruled out.
    Uncertain,
}
