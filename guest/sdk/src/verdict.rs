//! Ways to make a verdict.

use crate::{Certainty, Severity, Verdict, VerdictClass};

/// Each verdict starts as provable, and of medium severity.
impl Verdict {
    /// The statement could do harm, and is refused.
    pub fn safety(rule: &str, detail: impl Into<String>, remediation: impl Into<String>) -> Self {
        Self { verdict_class: VerdictClass::Safety, ..Self::governance(rule, detail, remediation) }
    }

    /// The statement could reveal protected data. It is refused, unless [`Self::mask`] names columns.
    pub fn data_protection(rule: &str, detail: impl Into<String>, remediation: impl Into<String>) -> Self {
        Self { verdict_class: VerdictClass::DataProtection, ..Self::governance(rule, detail, remediation) }
    }

    /// The statement breaks a house rule. That is a warning, until the tier is `enforce`.
    pub fn governance(rule: &str, detail: impl Into<String>, remediation: impl Into<String>) -> Self {
        Self {
            verdict_class: VerdictClass::Governance,
            rule: rule.into(),
            severity: Severity::Medium,
            certainty: Certainty::Provable,
            detail: detail.into(),
            remediation: remediation.into(),
            sql: None,
            columns: Vec::new(),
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

    /// Offers a statement in place of the caller's. The gate must be content with that one.
    pub fn rewrite(self, sql: impl Into<String>) -> Self {
        Self { sql: Some(sql.into()), ..self }
    }

    /// Masks the result's columns at these places in [`Query::outputs`](crate::Query::outputs).
    pub fn mask(self, columns: impl IntoIterator<Item = usize>) -> Self {
        Self { columns: columns.into_iter().map(|place| place as u32).collect(), ..self }
    }
}
