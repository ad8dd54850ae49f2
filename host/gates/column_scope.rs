//! Only columns in scope. A hidden column gets the same answer as one that does not exist.

use super::GateInput;
use crate::analysis::Mention;
use crate::envelope::{Class, RefusalKind, Verdict};
use crate::schema::Missing;

pub(super) fn check(input: &GateInput<'_>) -> Option<Verdict> {
    let visibility = input.visibility()?;
    let (kind, detail, remediation) = input.analysis.mentions.iter().find_map(|mention| match mention {
        Mention::Named(name, columns)
            if !columns.as_deref().is_some_and(|columns| visibility.allows_columns(columns)) =>
        {
            let could_be_hidden = input.analysis.tables.iter().any(|table| visibility.lists_columns(table));
            let kind = if could_be_hidden { RefusalKind::ColumnOutOfScope } else { RefusalKind::ColumnNotFound };
            let refusal = Missing::Column(name.clone()).refusal_as(kind, &visibility.catalog, Some(input.written()));
            Some((kind, refusal.reason, refusal.remediation))
        }
        Mention::Implied(construct, columns) if !visibility.allows_columns(columns) => Some((
            RefusalKind::ColumnOutOfScope,
            format!("{construct} reads a column that is not in scope"),
            "Name the columns that you need, as the schema lists them.".to_owned(),
        )),
        _ => None,
    })?;
    Some(Verdict::built_in(Class::DataProtection, kind, detail, remediation))
}
