//! Gathers what the caller may know, to say what is wrong with its statement.

use std::sync::Arc;

use super::context::{Context, ScopedCatalog};
use super::execute::is_about_the_sql;
use super::prepare::Prepared;
use crate::analysis::analyse;
use crate::call::Fault;
use crate::dialect::Dialect;
use crate::envelope::{RefusalKind, Verdict};
use crate::mistakes::{Knowledge, Report};
use crate::schema::{Catalog, Missing, TableInfo, Written};
use crate::text::{LONGEST_NAME, cut};
use crate::threads::WORKERS;

const MOST_WARNINGS: usize = 8;

impl Context {
    /// Makes the refusal for an engine's error name its cause.
    pub(super) async fn explain(&self, mut fault: Fault) -> Fault {
        let prepared = self.prepared.lock().clone();
        let is_mistake =
            is_about_the_sql(&fault) && fault.raw.is_some() && fault.refusal.kind != RefusalKind::Permission;
        let Some(prepared) = prepared.filter(|_| is_mistake) else { return fault };
        let (engine, sql) = (&self.datasource.engine, prepared.statement.sql.clone());
        let dialect = engine.dialect();
        let (report, missing) = (Report::new(&fault, &prepared.statement, dialect), fault.missing.take());

        let catalog = match missing.is_some() || report.needs_catalog() {
            true => self.without_fuel(self.catalog()).await.unwrap_or_default(),
            false => ScopedCatalog::default(),
        };
        let mut tables: Vec<TableInfo> = Vec::new();
        if report.needs_labels() {
            tables.extend(
                Written { sql: &sql, dialect }.tables(catalog.visible()).iter().map(|table| table.readable_info()),
            );
            self.add_details(&catalog, &mut tables).await;
        }
        let mut functions = if report.needs_functions() { engine.functions(&self.call).await } else { Vec::new() };
        let lists = self.grant.deployment.functions.clone();

        let explaining = WORKERS.run(move || {
            let (written, catalog) = (Written { sql: &sql, dialect }, catalog.visible());
            functions.retain(|function| lists.effect_of(dialect, &function.name).is_none());
            let by_name = missing.map(|missing| missing.refusal_as(fault.refusal.kind, catalog, Some(written)));
            let knowledge = Knowledge { written, catalog, tables: &tables, functions: &functions };
            Fault { refusal: report.explain(by_name, fault.refusal, &knowledge), ..fault }
        });
        explaining.await
    }

    /// SQLite takes a name in double quotes for text if no column has it, so a typo gives a wrong result and no error.
    pub(super) async fn warn_of_names_taken_as_text(&self, prepared: &Prepared) {
        let sql = &prepared.statement.sql;
        if self.datasource.engine.dialect() != Dialect::Sqlite || !sql.contains('"') {
            return;
        }
        // Most statements have no such name, which the catalog that was read last is enough to show.
        if let Some(last) = self.datasource.engine.last_catalog(&self.call)
            && self.names_taken_as_text(sql, last).await.is_empty()
        {
            return;
        }
        let Ok(catalog) = self.without_fuel(self.catalog()).await else { return };
        for name in self.names_taken_as_text(sql, catalog.whole.clone()).await {
            let hint =
                Missing::Column(name.clone()).hint(catalog.visible(), Some(Written { sql, dialect: Dialect::Sqlite }));
            let hint = hint.map(|hint| format!("; {hint}")).unwrap_or_default();
            let detail =
                format!("\"{}\" is not a column here, so SQLite took it as text{hint}", cut(&name, LONGEST_NAME));
            let remediation = "If a column was meant, correct its name and do not use this result.";
            self.call.progress.lock().findings.warnings.push(Verdict::notice(
                "sqlite",
                "name_as_text",
                detail,
                remediation,
            ));
        }
    }

    async fn names_taken_as_text(&self, sql: &Arc<str>, catalog: Arc<Catalog>) -> Vec<String> {
        let (sql, call) = (sql.clone(), self.call.clone());
        let analysing = WORKERS.run(move || {
            let analysed = analyse(&sql, Dialect::Sqlite, &catalog, &|_| true, &call.stop);
            analysed.into_iter().flat_map(|(analysis, _)| analysis.taken_as_text).take(MOST_WARNINGS).collect()
        });
        analysing.await
    }
}
