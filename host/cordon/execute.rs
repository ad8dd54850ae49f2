//! Gives a prepared statement to its engine, and makes sense of a failure.

use std::sync::Arc;

use super::context::Context;
use super::prepare::Prepared;
use crate::call::{Fault, Stage};
use crate::confine::Probe;
use crate::engine::{Assumptions, Statement};
use crate::envelope::{RefusalKind, Rows};
use crate::gates::Estimate;
use crate::text::cut;
use crate::threads::WORKERS;

/// Confinement makes a statement longer than the caller may.
const LONGEST_AUDITED_SQL: usize = 1024 * 1024;

impl Context {
    pub(super) async fn run_on_engine(&self, prepared: &Arc<Prepared>) -> Result<Rows, Fault> {
        let (statement, probes) = (&prepared.statement, self.make_ready(prepared).await?);
        self.call.progress.lock().executed_sql = Some(cut(statement.sql_to_run(), LONGEST_AUDITED_SQL).to_owned());
        let outcome = self.call.timed(Stage::Engine, self.datasource.engine.query(&self.call, statement)).await;
        self.warn_of_files(prepared);
        if outcome.is_ok() {
            self.warn_of_names_taken_as_text(prepared).await;
        }
        self.blame_filters(probes, outcome).await
    }

    pub(super) async fn estimate(&self, prepared: &Prepared) -> Result<Option<Estimate>, Fault> {
        let engine = &self.datasource.engine;
        let Some(explained) = prepared.statement.explained(engine.dialect()) else { return Ok(None) };
        let prepared = Arc::new(Prepared { statement: explained.into(), ..prepared.clone() });
        let probes = self.make_ready(&prepared).await?;
        let estimating = self.without_fuel(engine.estimate(&self.call, &prepared.statement));
        self.blame_filters(probes, self.call.timed(Stage::Gates, estimating).await).await
    }

    pub(super) async fn show_to_gates(&self, prepared: &Prepared, rows: Rows) -> Result<Rows, Fault> {
        let Some((review, subject)) = prepared.result_review.clone() else { return Ok(rows) };
        self.call.timed(Stage::Gates, WORKERS.run(move || review.check_result(&subject, rows))).await
    }

    /// Before a row filter is first used, its probe compiles it alone. Inside the caller's query, a name that the
    /// filter's table lacks could bind to a column that the caller made.
    pub(super) async fn make_ready<'p>(&self, prepared: &'p Arc<Prepared>) -> Result<&'p [Probe], Fault> {
        *self.prepared.lock() = Some(prepared.clone());
        let Prepared { statement, visibility, .. } = &**prepared;
        let probes = statement.confined.as_ref().map_or(&[][..], |confined| &confined.probes);
        for probe in probes {
            if let Some(visibility) = visibility
                && probe.table.is_none_or(|table| !visibility.compiled_filters.lock().contains(&table))
            {
                self.compile_filter(probe, statement.assumed.clone()).await?;
                visibility.compiled_filters.lock().extend(probe.table);
            }
        }
        Ok(probes)
    }

    /// A filter that compiled for one caller may not for another, whose attribute is of another type.
    async fn blame_filters<T>(&self, probes: &[Probe], outcome: Result<T, Fault>) -> Result<T, Fault> {
        if outcome.as_ref().is_err_and(is_about_the_sql) {
            for probe in probes {
                self.compile_filter(probe, None).await?;
            }
        }
        outcome
    }

    pub(super) async fn compile_filter(&self, probe: &Probe, assumed: Option<Assumptions>) -> Result<(), Fault> {
        let statement = Statement { assumed, ..Statement::unchecked(probe.sql.clone(), Arc::default()) };
        match self.without_fuel(self.datasource.engine.query(&self.call, &Arc::new(statement))).await {
            Err(fault) if is_about_the_sql(&fault) => {
                Err(Probe::failure(&probe.name, fault.raw.as_deref().unwrap_or(&fault.refusal.reason)))
            }
            outcome => outcome.map(drop),
        }
    }

    /// Whether the last statement may have failed only because the cached catalog was out of date.
    pub(super) async fn failed_on_old_catalog(&self, fault: &Fault) -> bool {
        let (engine, prepared) = (&self.datasource.engine, self.prepared.lock().clone());
        let Some(assumed) = prepared.as_ref().and_then(|prepared| prepared.statement.assumed.as_ref()) else {
            return false;
        };
        (is_about_the_sql(fault) || fault.refusal.kind == RefusalKind::GateError)
            && engine.last_catalog(&self.call).is_some()
            && self.whole_catalog().await.is_ok_and(|current| !Arc::ptr_eq(&current, &assumed.catalog))
    }
}

pub(super) fn is_about_the_sql(fault: &Fault) -> bool {
    use RefusalKind::*;
    let kinds = [Syntax, TableNotFound, ColumnNotFound, Evaluation, Permission, InvalidRequest, Other];
    !fault.is_outdated && kinds.contains(&fault.refusal.kind)
}
