//! One parse and one resolution of names, which give the facts that every gate reads.

mod bindings;
pub(crate) mod clauses;
mod facts;
pub(crate) mod names;
mod resolve;
mod scan;
pub(crate) mod structure;
mod syntax;

pub(crate) use bindings::{Bindings, Origin, Parsed, Target};
pub use facts::{Analysis, Clause, ColumnName, ColumnUse, Output, Role, StatementKind, TableUse};
pub(crate) use facts::{Mention, Star};
#[cfg(feature = "duckdb")]
pub(crate) use scan::may_name_a_file;
pub(crate) use structure::Structure;
pub(crate) use syntax::{
    holds_named_values, is_array_join, is_join_modifier, named_values, orders_its_result, parse_trusted, tokenize,
    tokens,
};

use crate::dialect::Dialect;
use crate::limits::{Stop, Stopped};
use crate::schema::Catalog;

/// Why there is no analysis.
#[derive(Debug, PartialEq)]
pub(crate) enum Unanalysable {
    Empty,
    /// No engine would take it. These are the parser's own words, which quote only the SQL.
    Malformed(String),
    TooLarge(String),
    Stopped(Stopped),
}

impl From<Stopped> for Unanalysable {
    fn from(stopped: Stopped) -> Self {
        Self::Stopped(stopped)
    }
}

/// Whether a statement that does not parse is more likely valid than mistyped.
pub(crate) fn parser_lacks_much_of(dialect: Dialect) -> bool {
    matches!(dialect, Dialect::Clickhouse | Dialect::Duckdb | Dialect::Trino)
}

/// Needs a worker thread's stack. A table that `catalog` lacks is taken to have any column.
/// So is one that is not visible, or the work spent on it would show that it exists.
pub(crate) fn analyse(
    sql: &str,
    dialect: Dialect,
    catalog: &Catalog,
    is_visible: &dyn Fn(usize) -> bool,
    stop: &Stop,
) -> Result<(Analysis, Parsed), Unanalysable> {
    analyse_into(Bindings::default(), sql, dialect, catalog, is_visible, stop)
}

/// Like [`analyse`], which it repeats: few statements are asked for their structure, and the others pay nothing for it.
pub(crate) fn structure(
    sql: &str,
    dialect: Dialect,
    catalog: &Catalog,
    is_visible: &dyn Fn(usize) -> bool,
    stop: &Stop,
) -> Result<Structure, Unanalysable> {
    let bindings = Bindings { references: Some(Default::default()), ..Bindings::default() };
    let (analysis, parsed) = analyse_into(bindings, sql, dialect, catalog, is_visible, stop)?;
    Ok(Structure::of(&analysis, &parsed, dialect, stop)?)
}

fn analyse_into(
    bindings: Bindings,
    sql: &str,
    dialect: Dialect,
    catalog: &Catalog,
    is_visible: &dyn Fn(usize) -> bool,
    stop: &Stop,
) -> Result<(Analysis, Parsed), Unanalysable> {
    let mut analysis = Analysis::default();
    let mut parsed = syntax::parse(sql, dialect, stop, &mut analysis)?;
    if let Some(statement) = &parsed.statement {
        scan::scan(statement, dialect, &mut analysis);
        if analysis.side_effect.is_none() {
            parsed.bindings = resolve::resolve(statement, dialect, catalog, is_visible, stop, &mut analysis, bindings)?;
        }
    }
    Ok((analysis, parsed))
}
