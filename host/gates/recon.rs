//! The server's version, users, paths and settings.

use super::GateInput;
use crate::envelope::{Class, RefusalKind, Verdict};

pub(super) fn check(input: &GateInput<'_>) -> Option<Verdict> {
    input.visibility().filter(|visibility| visibility.deny_recon)?;
    let analysis = input.analysis;
    let uncatalogued =
        analysis.tables.iter().filter(|table| table.index.is_none()).map(|table| table.written.to_lowercase());
    let mut names = analysis.functions.iter().cloned().chain(uncatalogued);
    let name = names.find(|name| input.review.functions.is_recon(input.dialect, name))?;
    let detail = format!("{} tells about the server, not about the data", name.replace("@@show", "this SHOW"));
    Some(Verdict::built_in(
        Class::DataProtection,
        RefusalKind::Recon,
        detail,
        "Query only the tables that the schema lists.",
    ))
}
