//! Only tables in scope, and only statements that could be followed to the end.

use super::GateInput;
use crate::envelope::{Certainty, Class, Refusal, RefusalKind, Verdict};
use crate::schema::Missing;

pub(super) fn check(input: &GateInput<'_>) -> Option<Verdict> {
    let visibility = input.visibility()?;
    if let Some(table) = input.analysis.tables.iter().find(|table| visibility.access_to(table).is_none()) {
        // The kind depends on the scope and on the spelling, never on whether the table exists.
        let missing = Missing::Table(table.written.clone());
        let is_typo = !visibility.hides_tables && !visibility.could_be_internal(&table.written);
        let kind = if is_typo { RefusalKind::TableNotFound } else { RefusalKind::TableOutOfScope };
        let refusal = missing.refusal_as(kind, &visibility.catalog, Some(input.written()));
        return Some(Verdict::built_in(Class::DataProtection, kind, refusal.reason, refusal.remediation));
    }
    let what = input.analysis.unresolved.as_ref()?;
    let Refusal { kind, reason, remediation, .. } =
        Refusal::unscopable(format!("{what} cannot be checked against this datasource's scope"));
    Some(Verdict::built_in(Class::DataProtection, kind, reason, remediation).certainty(Certainty::Uncertain))
}
