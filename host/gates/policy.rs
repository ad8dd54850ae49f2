//! The one function that turns a verdict into an action.

use serde::{Deserialize, Serialize};

use crate::envelope::{Certainty, Class, Verdict};

/// How firmly governance verdicts are applied.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Tier {
    /// They become warnings.
    #[default]
    Warn,
    /// They become warnings, which show the SQL that a gate offers.
    Recommend,
    /// Provable ones rewrite or refuse the statement.
    Enforce,
}

impl Tier {
    pub(crate) fn named(name: &str) -> Result<Self, String> {
        serde_json::from_value(name.into()).map_err(|error| error.to_string().replace("variant", "tier"))
    }
}

/// What is done about a verdict.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Action {
    /// The statement runs, and the verdict is among the warnings.
    Warn,
    /// The same, and the warning shows the verdict's SQL.
    Recommend,
    /// The statement runs, and the verdict's columns come back as `"***"`.
    Mask,
    /// The verdict's SQL passes the gates, and runs in the statement's place.
    Rewrite,
    /// The call is refused.
    Reject,
}

/// Decides what follows from a verdict.
pub fn policy(verdict: &Verdict, tier: Tier) -> Action {
    let is_provable = verdict.certainty == Certainty::Provable;
    match verdict.class {
        Class::DataProtection if is_provable && !verdict.columns.is_empty() => Action::Mask,
        Class::Safety | Class::DataProtection => Action::Reject,
        Class::Governance => match (is_provable, &verdict.sql, tier) {
            (true, Some(_), Tier::Recommend) => Action::Recommend,
            (true, Some(_), Tier::Enforce) => Action::Rewrite,
            (true, None, Tier::Enforce) => Action::Reject,
            _ => Action::Warn,
        },
    }
}
