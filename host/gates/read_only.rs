//! Exactly one statement, which only reads.

use super::GateInput;
use crate::envelope::{Class, RefusalKind, Verdict};

pub(super) fn check(input: &GateInput<'_>) -> Option<Verdict> {
    let refuse = |detail, remediation| Verdict::built_in(Class::Safety, RefusalKind::Permission, detail, remediation);
    if let Some(effect) = &input.analysis.side_effect {
        return Some(refuse(
            effect.clone(),
            "This datasource is read-only. Send one plain statement that only reads, such as a SELECT.",
        ));
    }
    // These count the rows that the server's row security has removed.
    let counts_rows =
        ["analyze", "analyse", "estimate"].iter().any(|word| input.analysis.explain_options.contains(*word));
    if counts_rows && !input.review.call.session.is_empty() {
        return Some(refuse("EXPLAIN ANALYZE is not allowed on this datasource".to_owned(), "Use a plain EXPLAIN."));
    }
    let problem = input.review.functions.first_refused(input.dialect, input.analysis)?;
    Some(refuse(problem, "Write the query without that function."))
}
