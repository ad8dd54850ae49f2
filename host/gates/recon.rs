//! Facts about the server, and about tables that the query does not read.

use super::GateInput;
use crate::envelope::{Class, RefusalKind, Verdict};

pub(super) fn check(input: &GateInput<'_>) -> Option<Verdict> {
    let (visibility, analysis, lists) = (input.visibility()?, input.analysis, &input.review.functions);
    let uncatalogued =
        analysis.tables.iter().filter(|table| table.index.is_none()).map(|table| table.written.to_lowercase());
    let about_server =
        uncatalogued.filter(|name| visibility.deny_recon && lists.tells_about_server(input.dialect, name));

    let qualified = analysis.attributes.iter().filter(|name| name.contains('.'));
    let implied = analysis.implied_calls.iter().filter(|name| can_take_one_argument(name));
    let types = analysis.types.iter().filter_map(|name| name.last());
    // A table's size and statistics cover the rows of all tenants.
    let is_refused = |name: &&String| {
        (visibility.deny_recon && lists.tells_about_server(input.dialect, name))
            || ((visibility.deny_recon || visibility.filters_rows) && lists.tells_about_tables(input.dialect, name))
    };
    let called = analysis.functions.iter().chain(qualified).chain(implied).chain(types).filter(is_refused);

    let name = called.cloned().chain(about_server).next()?;
    let detail = format!("{} tells about the server, not about the data", name.replace("@@show", "this SHOW"));
    Some(Verdict::built_in(
        Class::DataProtection,
        RefusalKind::Recon,
        detail,
        "Query only the tables that the schema lists.",
    ))
}

/// Only those can be called as `x.name`. The others are common names of columns.
fn can_take_one_argument(name: &str) -> bool {
    !(name.starts_with("has_") || name.ends_with("user") || name == "version")
}
