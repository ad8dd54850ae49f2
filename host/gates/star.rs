//! `*` passes when all that it expands to is in scope.

use super::GateInput;
use crate::analysis::Star;
use crate::envelope::{Class, RefusalKind, Verdict};

const MOST_LISTED: usize = 100;

pub(super) fn check(input: &GateInput<'_>) -> Option<Verdict> {
    let visibility = input.visibility()?;
    let is_refused = |Star(expansion): &&Star| {
        visibility.deny_select_star || !expansion.iter().all(|(_, columns)| visibility.allows_columns(columns))
    };
    let Star(expansion) = input.analysis.stars.iter().find(is_refused)?;

    let usable = expansion.iter().filter(|(name, columns)| !name.is_empty() && visibility.allows_columns(columns));
    let names: Vec<String> = usable.map(|(name, _)| input.dialect.spell(name)).collect();
    let remediation = match names.split_at(names.len().min(MOST_LISTED)) {
        ([], _) => "Name the columns that you need, or use count(*).".to_owned(),
        (all, []) => format!("Name the columns that you need, from: {}.", all.join(", ")),
        (first, more) => {
            format!("Name the columns that you need, from: {}, and {} more.", first.join(", "), more.len())
        }
    };
    let detail = match visibility.deny_select_star {
        true => "* is not allowed on this datasource",
        false => "* covers columns that are not in scope",
    };
    Some(Verdict::built_in(Class::DataProtection, RefusalKind::SelectStar, detail, remediation))
}
