//! Asks an engine what it expects a statement to take, by EXPLAIN.

mod plans;

use std::sync::Arc;

use super::{Engine, Statement};
use crate::call::{Call, Fault};
use crate::dialect::Dialect;
use crate::envelope::{RefusalKind, Rows};
use crate::gates::Estimate;

/// What stands before a statement that is only to be planned. None if the engine gives no estimates.
pub(super) fn prefix(dialect: Dialect) -> Option<&'static str> {
    match dialect {
        Dialect::Sqlite => Some("EXPLAIN "),
        Dialect::Postgres | Dialect::Duckdb => Some("EXPLAIN (FORMAT JSON) "),
        Dialect::Mysql => Some("EXPLAIN FORMAT=TRADITIONAL "),
        Dialect::Clickhouse => Some("EXPLAIN ESTIMATE "),
        Dialect::Trino => Some("EXPLAIN (TYPE IO, FORMAT JSON) "),
        // Its driver makes a dry run.
        Dialect::Bigquery => Some(""),
        Dialect::Sqlserver | Dialect::Snowflake => None,
    }
}

pub(super) async fn ask(
    engine: &(impl Engine + ?Sized),
    call: &Arc<Call>,
    statement: &Arc<Statement>,
) -> Result<Option<Estimate>, Fault> {
    let Some(rows) = explain(engine, call, statement).await? else { return Ok(None) };
    let columns = Vec::from_iter(rows.columns().iter().map(|column| column.name.clone()));
    Ok(rows.into_whole().ok().and_then(|rows| plans::read(engine.dialect(), &columns, &rows)))
}

/// None if EXPLAIN is at fault, and not the statement: a server may lack it, or the account the right to it.
pub(super) async fn explain(
    engine: &(impl Engine + ?Sized),
    call: &Arc<Call>,
    statement: &Arc<Statement>,
) -> Result<Option<Rows>, Fault> {
    let fault = match engine.query(call, statement).await {
        Err(fault) if !fault.is_outdated => fault,
        outcome => return outcome.map(Some),
    };
    let is_lack = match fault.refusal.kind {
        RefusalKind::Permission | RefusalKind::Other => true,
        RefusalKind::Syntax => {
            match Statement::unchecked("SELECT 1".into(), Arc::default()).explained(engine.dialect()) {
                Some(simplest) => engine.query(call, &Arc::new(simplest)).await.is_err(),
                None => true,
            }
        }
        _ => false,
    };
    if !is_lack {
        return Err(fault);
    }
    tracing::warn!(cause = fault.refusal.reason, "a gate asked for an estimate, and the engine gave none");
    Ok(None)
}
