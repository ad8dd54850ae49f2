//! Rewrites a statement, so that its engine is handed only what the caller may see.
//!
//! Every name in a table's place is replaced: by the table's full name if all of it is visible, by a
//! sub-select of the visible columns and rows if not, and by a new name if it is a CTE's. So where the
//! engine reads the rest in another way than we do, its own binder finds nothing hidden to bind to.
//!
//! This stage relies on no gate. It refuses by itself what it cannot confine.

mod barrier;
mod clause;
mod comparison;
mod filter;
mod labels;
mod leakproof;
mod named_values;
mod positions;
mod references;
mod select;
mod statement;
mod subselect;
mod syntax;
mod tables;
#[cfg(test)]
mod tests;
mod text;

use std::collections::{BTreeMap, BTreeSet};
use std::ops::ControlFlow;

use sqlparser::ast::{Expr, InTarget, Query, Select, SetExpr, TableFactor, Visit, Visitor};
use sqlparser::tokenizer::Location;

pub(crate) use filter::Probe;
pub(crate) use syntax::{CTE_PREFIX, has_proven_barrier};

use crate::analysis::tokens::is_any;
use crate::analysis::{Analysis, Bindings, Parsed, Target, holds_named_values, is_array_join};
use crate::call::Fault;
use crate::dialect::Dialect;
use crate::envelope::Refusal;
use crate::gates::{Access, Visibility};
use crate::input::{Attributes, Param};
use crate::schema::Table;
use barrier::Barrier;
use comparison::Comparer;
use text::{Editor, SourceMap};

/// What sub-selects may add to a statement. Each use of a wide table repeats all of its columns.
const MOST_ADDED_BYTES: usize = 4 * 1024 * 1024;

/// A statement, and whom it is confined for.
pub(crate) struct Input<'a> {
    pub(crate) sql: &'a str,
    pub(crate) params: &'a [Param],
    pub(crate) dialect: Dialect,
    pub(crate) analysis: &'a Analysis,
    pub(crate) parsed: &'a Parsed,
    pub(crate) visibility: &'a Visibility,
    pub(crate) attributes: &'a Attributes,
}

/// The SQL that runs in place of the caller's.
pub(crate) struct Confined {
    pub(crate) sql: String,
    /// One for each table whose row filter it holds.
    pub(crate) probes: Vec<Probe>,
    /// The aliases that it gave to result columns, each of which is the caller's text for that column.
    pub(crate) labels: BTreeSet<String>,
    map: SourceMap,
}

impl Confined {
    /// Where a byte of this SQL stands in the caller's, unless it was added.
    pub(crate) fn offset_as_written(&self, offset: usize) -> Option<usize> {
        self.map.as_written(offset)
    }
}

/// Needs a worker thread's stack.
pub(crate) fn confine(input: &Input<'_>) -> Result<Confined, Fault> {
    statement::check(input)?;
    positions::check(input)?;
    let mut confiner = Confiner {
        input,
        editor: Editor::new(input.sql, &input.parsed.tokens),
        barrier: Barrier::new(&Comparer::new(input)),
        has_json_table: input.dialect == Dialect::Mysql
            && input.parsed.tokens.iter().any(|token| is_any(token, "json_table")),
        replaced: BTreeSet::new(),
        renamed: BTreeSet::new(),
        aliases: BTreeMap::new(),
        value_names: BTreeSet::new(),
        probes: Vec::new(),
        labels: BTreeSet::new(),
    };
    if let Some(statement) = &input.parsed.statement {
        confiner.replaced.extend(statement::described_table(statement));
        if let ControlFlow::Break(fault) = statement.visit(&mut confiner) {
            return Err(fault);
        }
        confiner.rename_values()?;
        confiner.drop_schemas();
        confiner.qualify_by_aliases()?;
        confiner.keep_row_types()?;
        confiner.keep_labels(statement)?;
    }
    if input.bindings().tables.keys().any(|place| !confiner.replaced.contains(place)) {
        return Err(Refusal::misjudged().into());
    }
    let (sql, map) = confiner.editor.finish(input.dialect);
    Ok(Confined { sql, probes: confiner.probes, labels: confiner.labels, map })
}

impl<'a> Input<'a> {
    fn bindings(&self) -> &'a Bindings {
        &self.parsed.bindings
    }

    /// The catalog's table whose name starts at `place`, if it is one and in scope.
    fn stored(&self, place: Location) -> Option<(&'a Table, &'a Access)> {
        let Target::Stored(index) = *self.bindings().tables.get(&place)? else { return None };
        Some((&self.visibility.whole.tables[index], self.visibility.access(index)?))
    }

    /// The same, if a sub-select stands in for it.
    fn replaced_by_subselect(&self, place: Location) -> Option<(&'a Table, &'a Access)> {
        self.stored(place).filter(|(table, access)| subselect::is_needed(table, access, self))
    }
}

struct Confiner<'a> {
    input: &'a Input<'a>,
    editor: Editor<'a>,
    barrier: Barrier,
    has_json_table: bool,
    /// The places of the tables' names that have been dealt with.
    replaced: BTreeSet<Location>,
    /// Those whose sub-select is named with its schema, since another table beside it has its name.
    renamed: BTreeSet<Location>,
    /// The aliases that the caller gave to tables which sub-selects stand in for.
    aliases: BTreeMap<Location, String>,
    /// The names that ClickHouse's WITH gives to values.
    value_names: BTreeSet<String>,
    probes: Vec<Probe>,
    labels: BTreeSet<String>,
}

impl Confiner<'_> {
    fn go_on(&self, outcome: Result<(), Fault>) -> ControlFlow<Fault> {
        match outcome {
            Err(fault) => ControlFlow::Break(fault),
            Ok(()) if self.editor.added_bytes() > MOST_ADDED_BYTES => ControlFlow::Break(
                Refusal::sql_too_large("the SQL names too many tables for this datasource's scope").into(),
            ),
            Ok(()) => ControlFlow::Continue(()),
        }
    }

    fn query(&mut self, query: &Query) -> Result<(), Fault> {
        self.note_named_values(query);
        let names = query.with.iter().flat_map(|with| &with.cte_tables).map(|cte| &cte.alias.name);
        names.filter(|name| !holds_named_values(name)).try_for_each(|name| self.rename_cte(name))?;
        let mut arms = vec![&*query.body];
        while let Some(arm) = arms.pop() {
            match arm {
                SetExpr::SetOperation { left, right, .. } => arms.extend([&**left, &**right]),
                SetExpr::Table(table) => self.replace_table(
                    &table.schema_name.iter().chain(&table.table_name).cloned().collect::<Vec<_>>().into(),
                    None,
                )?,
                _ => {}
            }
        }
        Ok(())
    }
}

impl Visitor for Confiner<'_> {
    type Break = Fault;

    fn pre_visit_query(&mut self, query: &Query) -> ControlFlow<Fault> {
        let outcome = self.query(query);
        self.go_on(outcome)
    }

    fn pre_visit_select(&mut self, select: &Select) -> ControlFlow<Fault> {
        let outcome = self.adjust_select(select);
        self.go_on(outcome)
    }

    fn pre_visit_table_factor(&mut self, factor: &TableFactor) -> ControlFlow<Fault> {
        let outcome = match factor {
            TableFactor::Table { name, .. } if is_array_join(name) => Ok(()),
            TableFactor::Table { name, .. } | TableFactor::Function { name, .. } => {
                self.replace_table(name, Some(factor))
            }
            TableFactor::TableFunction { expr: Expr::Function(function), .. } => {
                self.replace_table(&function.name, Some(factor))
            }
            _ => Ok(()),
        };
        self.go_on(outcome)
    }

    fn pre_visit_expr(&mut self, expr: &Expr) -> ControlFlow<Fault> {
        let outcome = match expr {
            Expr::In { target: InTarget::Table { name, .. }, .. } => self.replace_table(name, None),
            _ => Ok(()),
        };
        self.go_on(outcome)
    }
}

/// For a construct that an engine cannot be confined for.
fn unconfinable(what: &str) -> Fault {
    Refusal::unscopable(format!("{what} cannot be kept inside this datasource's scope")).into()
}
