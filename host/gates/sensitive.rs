//! A sensitive column is masked where it only travels to the result, and refused where its value matters.

use super::GateInput;
use crate::analysis::{Clause, Role};
use crate::envelope::{Class, RefusalKind, Verdict};

const REMEDIATION: &str = "Select the column as it is, and it comes back masked; count(column) works too. Filter, join, \
                           sort and group by other columns.";

pub(super) fn check(input: &GateInput<'_>) -> Option<Verdict> {
    let (visibility, analysis) = (input.visibility()?, input.analysis);
    let verdict =
        |detail: String| Verdict::built_in(Class::DataProtection, RefusalKind::SensitiveColumns, detail, REMEDIATION);
    if let Some(revealing) =
        analysis.columns.iter().find(|used| used.role == Role::Evaluated && visibility.is_sensitive(&used.column))
    {
        let (table, column) = (&revealing.column.table, &revealing.column.column);
        return Some(verdict(format!(
            "{table}.{column} is sensitive, and its use in {} could reveal it",
            place(revealing.clause)
        )));
    }
    let is_masked =
        |place: &usize| analysis.outputs[*place].copies.iter().any(|column| visibility.is_sensitive(column));
    let masked: Vec<usize> = (0..analysis.outputs.len()).filter(is_masked).collect();
    (!masked.is_empty()).then(|| verdict("the result has sensitive columns".to_owned()).mask(masked))
}

fn place(clause: Clause) -> &'static str {
    match clause {
        Clause::Select => "the select list",
        Clause::Distinct => "DISTINCT, or a set operation other than UNION ALL,",
        Clause::From => "FROM",
        Clause::Join => "a join",
        Clause::Where => "WHERE",
        Clause::GroupBy => "GROUP BY",
        Clause::Having => "HAVING or QUALIFY",
        Clause::Window => "a window",
        Clause::OrderBy => "ORDER BY",
        Clause::Limit => "LIMIT",
    }
}
