//! Statements that tell about tables, and so cannot be confined by replacing those.

use sqlparser::ast::{DescribeAlias, ShowStatementIn, ShowStatementOptions, Statement};
use sqlparser::tokenizer::Location;

use super::{Input, unconfinable};
use crate::analysis::StatementKind;
use crate::call::Fault;
use crate::dialect::Dialect::{Clickhouse, Duckdb, Postgres, Sqlite};
use crate::envelope::Refusal;
use crate::schema::TableKind;

pub(super) fn check(input: &Input<'_>) -> Result<(), Fault> {
    let Input { analysis, visibility, dialect, .. } = *input;
    if analysis.side_effect.is_some() || analysis.unresolved.is_some() {
        return Err(Refusal::misjudged().into());
    }
    let accesses = analysis.tables.iter().map(|table| visibility.access_to(table));
    let accesses = accesses.collect::<Option<Vec<_>>>().ok_or_else(Refusal::misjudged)?;
    let is_filtered = accesses.iter().any(|access| !access.filters.is_empty());
    let reads_view = || {
        let mut stored = analysis.tables.iter().filter_map(|table| table.index);
        stored.any(|index| visibility.whole.tables[index].info.kind == TableKind::View)
    };
    let what = match &input.parsed.statement {
        // On these, it gives only the names and types of the result's columns.
        Some(Statement::Explain { describe_alias: DescribeAlias::Describe | DescribeAlias::Desc, .. })
            if matches!(dialect, Duckdb | Clickhouse) =>
        {
            return Ok(());
        }
        Some(Statement::Explain { .. }) if visibility.deny_recon && analysis.explain_options.contains("settings") => {
            "EXPLAIN with the server's settings"
        }
        // A plan prints hidden names, constants and statistics. SQLite's has no values, but follows all rows.
        Some(Statement::Explain { .. })
            if is_filtered
                || (dialect != Sqlite && (reads_view() || !accesses.iter().all(|access| access.is_whole()))) =>
        {
            "EXPLAIN of a query on these tables"
        }
        Some(Statement::ShowCreate { .. }) => "SHOW CREATE",
        // This is what the parser makes of any SHOW that it does not know, such as one for statistics.
        Some(Statement::ShowVariable { .. }) if dialect != Postgres => "this SHOW",
        Some(statement) if described_table(statement).is_some() => return Ok(()),
        _ if analysis.kind == StatementKind::Show && is_filtered => "this statement",
        _ => return Ok(()),
    };
    Err(unconfinable(what))
}

/// Where the name starts of the table whose columns a statement lists. It reads no row, and is not replaced.
pub(super) fn described_table(statement: &Statement) -> Option<Location> {
    let name = match statement {
        Statement::ExplainTable { table_name, .. } => table_name,
        Statement::ShowColumns {
            show_options:
                ShowStatementOptions { show_in: Some(ShowStatementIn { parent_name, .. }), filter_position: None, .. },
            ..
        } => parent_name.as_ref()?,
        _ => return None,
    };
    Some(name.0.first()?.as_ident()?.span.start)
}
