//! Turns the row filters that gates add into scopes, which confinement enforces like the operator's own.

use std::sync::Arc;

use super::judge::failure;
use super::review::Pass;
use super::scope::EVERY_OTHER_TABLE;
use super::{Approval, GateInput, Review, Scope, Scopes};
use crate::analysis::analyse;
use crate::call::Fault;
use crate::callback::BoxError;
use crate::envelope::RowFilter;
use crate::input::Attributes;
use crate::schema::{Catalog, Missing};
use crate::text::{LONGEST_NAME, cut};

/// Gives the caller's scopes with these added.
pub(crate) type NarrowScopes = Arc<dyn Fn(Vec<Arc<Scope>>) -> Option<Arc<Scopes>> + Send + Sync>;

impl Review {
    /// Under filters, the built-in gates judge the statement again: they refuse what would get around a scope.
    pub(super) fn apply_row_filters(&self, Pass { subject, parsed, effects, .. }: Pass) -> Result<Approval, Fault> {
        if effects.row_filters.is_empty() {
            return Ok(Approval { subject, parsed, visibility: self.visibility.clone(), masked: effects.masked });
        }
        let scope_of = |filter: &RowFilter| {
            let tables =
                tables_meant(&filter.table, &self.catalog).ok_or_else(|| Missing::Table(filter.table.clone()))?;
            let hides_nothing = Scope::new().deny_recon(false).rows(EVERY_OTHER_TABLE, "true");
            Ok(Arc::new(tables.into_iter().fold(hides_nothing, |scope, table| scope.rows(table, &filter.condition))))
        };
        let scopes = (self.narrow_scopes)(effects.row_filters.iter().map(scope_of).collect::<Result<_, Fault>>()?);
        let visibility = scopes.map(|scopes| scopes.bind(&self.catalog)).transpose()?;
        let narrowed = Arc::new(Self { visibility: visibility.clone(), gates: Vec::new(), ..self.clone() });
        let again = narrowed.pass(subject.sql.clone())?;
        Ok(Approval { subject, parsed: again.parsed, visibility, masked: &effects.masked | &again.effects.masked })
    }
}

impl GateInput<'_> {
    /// A gate's condition may read what the caller cannot, but may do nothing else.
    pub(super) fn check_row_filter(&self, RowFilter { table, condition }: &RowFilter) -> Result<(), BoxError> {
        let Review { catalog, functions, call, .. } = &**self.review;
        // A name that the gate took from the statement is the caller's mistake.
        let is_callers = self.analysis.tables.iter().any(|used| used.name == *table && used.index.is_none());
        if !is_callers && tables_meant(table, catalog).is_none() {
            return Err(failure(&format!("it filters {}, which this datasource lacks", cut(table, LONGEST_NAME))));
        }
        let sql = format!("SELECT 1 WHERE (\n{}\n)", Attributes::fill(condition, |_| Ok(" NULL ".to_owned()))?);
        let analysed = analyse(&sql, self.dialect, &Catalog::default(), &|_| true, &call.stop);
        let (analysis, _) = analysed.map_err(|_| failure("its row filter is not a condition in SQL"))?;
        if analysis.side_effect.is_some() || functions.first_refused(self.dialect, &analysis).is_some() {
            return Err(failure("its row filter does more than read"));
        }
        Ok(())
    }
}

/// The names that a scope needs for them, or None if there is no such table. A gate is told a table's name without
/// its schema, so such a name must hold in all schemas.
fn tables_meant(name: &str, catalog: &Catalog) -> Option<Vec<String>> {
    if name == EVERY_OTHER_TABLE {
        return Some(vec![name.to_owned()]);
    }
    let spell = |index: usize| {
        let table = &catalog.tables[index];
        Some(format!("{}.{}", table.schema, table.info.name)).filter(|name| catalog.find(name) == Some(index))
    };
    let names: Vec<String> = catalog.named(name).chain(catalog.find(name)).map(spell).collect::<Option<_>>()?;
    (!names.is_empty()).then_some(names)
}
