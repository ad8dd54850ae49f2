//! SQL that the parser cannot read is left to its engine only where nothing depends on more than its tokens.

use super::GateInput;
use crate::dialect::Dialect::{Bigquery, Snowflake, Sqlserver};
use crate::envelope::{Certainty, Class, RefusalKind, Verdict};

pub(super) fn check(input: &GateInput<'_>) -> Option<Verdict> {
    let (problem, review) = (input.analysis.unparsed.as_ref()?, input.review);
    let what_needs_it = match input.dialect {
        _ if review.visibility.is_some() || !review.call.session.is_empty() => "against this datasource's scope",
        _ if !review.gates.is_empty() => "against the operator's rules",
        // These have no read-only mode behind the gates.
        Bigquery | Snowflake | Sqlserver => "for writes",
        _ => return None,
    };
    let detail = format!("sqlcordon cannot read this SQL, and so cannot check it {what_needs_it}: {problem}");
    let remediation = "Check its syntax at that place. If that is right, write it in plainer SQL.";
    let verdict = Verdict::built_in(Class::DataProtection, RefusalKind::UnscopableSql, detail, remediation);
    Some(verdict.certainty(Certainty::Uncertain))
}
