//! Hands a cleared statement to its engine, once the engine has compiled its row filters by themselves.

use std::sync::Arc;

use super::gatekeeper::{Cleared, Gatekeeper};
use crate::call::Fault;
use crate::confine::Probe;
use crate::engine::{Assumptions, Statement};
use crate::envelope::{RefusalKind, Rows};

impl Gatekeeper {
    /// None if the catalog that the statement was checked against is out of date.
    pub(super) async fn execute(&self, Cleared { statement, visibility, .. }: &Cleared) -> Result<Option<Rows>, Fault> {
        let probes = statement.confined.as_ref().map_or(&[][..], |confined| &confined.probes);
        for (probe, visibility) in probes.iter().zip(visibility.iter().cycle()) {
            if probe.table.is_none_or(|table| !visibility.compiled_filters.lock().contains(&table)) {
                if !self.compile(probe, statement.assumed.clone()).await? {
                    return Ok(None);
                }
                visibility.compiled_filters.lock().extend(probe.table);
            }
        }
        let outcome = self.source.engine.query(&self.call, statement).await;
        // A filter that compiled for one caller may not for another, whose attribute is of another type.
        if outcome.as_ref().is_err_and(is_about_the_sql) {
            for probe in probes {
                self.compile(probe, None).await?;
            }
        }
        outcome
    }

    /// False if the catalog is no longer as `assumed`.
    pub(super) async fn compile(&self, probe: &Probe, assumed: Option<Assumptions>) -> Result<bool, Fault> {
        let statement = Statement { assumed, ..Statement::unchecked(probe.sql.clone(), Arc::default()) };
        match self.source.engine.query(&self.call, &Arc::new(statement)).await {
            Err(fault) if is_about_the_sql(&fault) => {
                Err(Probe::failure(&probe.name, &fault.raw.unwrap_or(fault.refusal.reason)))
            }
            outcome => Ok(outcome?.is_some()),
        }
    }

    /// Whether a statement failed that was checked against a catalog which has changed since.
    pub(super) async fn is_outdated(&self, cleared: &Cleared, fault: &Fault) -> bool {
        let could_be = is_about_the_sql(fault) || fault.refusal.kind == RefusalKind::GateError;
        let engine = &self.source.engine;
        match cleared.statement.assumed.as_ref().filter(|_| could_be && engine.last_catalog(&self.call).is_some()) {
            Some(assumed) => {
                engine.catalog(&self.call).await.is_ok_and(|current| !Arc::ptr_eq(&current, &assumed.catalog))
            }
            None => false,
        }
    }
}

fn is_about_the_sql(fault: &Fault) -> bool {
    use RefusalKind::*;
    matches!(
        fault.refusal.kind,
        Syntax | TableNotFound | ColumnNotFound | Evaluation | Permission | InvalidRequest | Other
    )
}
