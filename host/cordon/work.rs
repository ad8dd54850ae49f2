//! What a call does once it is admitted.

use std::sync::Arc;

use super::gatekeeper::Gatekeeper;
use super::journal::{Answer, Outcome};
use crate::config::Tool;
use crate::envelope::{Applied, Data, Refusal};
use crate::input::{Param, check_sql};
use crate::schema::{self, Schema, SchemaFilter};
use crate::threads::WORKERS;

pub(super) trait Work: Send + Sync + 'static {
    type Output: Send + 'static;
    /// Its name in the logs and the audit trail.
    const TOOL: &str;

    fn sql(&self) -> Option<&str> {
        None
    }

    fn params(&self) -> &[Param] {
        &[]
    }

    /// Refuses what is not worth a place in the queue.
    fn check_size(&self) -> Result<(), Refusal> {
        self.sql().map_or(Ok(()), check_sql).and_then(|()| Param::check_all(self.params()))
    }

    fn run(&self, keeper: &Gatekeeper) -> impl Future<Output = Outcome<Self::Output>> + Send;
}

pub(super) struct Query {
    pub(super) sql: Arc<str>,
    pub(super) params: Arc<[Param]>,
}

impl Work for Query {
    type Output = Data;
    const TOOL: &str = Tool::ExecuteSql.name();

    fn sql(&self) -> Option<&str> {
        Some(&self.sql)
    }

    fn params(&self) -> &[Param] {
        &self.params
    }

    async fn run(&self, keeper: &Gatekeeper) -> Outcome<Data> {
        let mut trusts_last_catalog = true;
        loop {
            let cleared = keeper.clear(&self.sql, &self.params, trusts_last_catalog).await?;
            match keeper.source.engine.query(&keeper.call, &cleared.statement).await {
                Ok(Some(rows)) => {
                    cleared.verify(rows.columns())?;
                    let (data, applied) = rows.finish(&cleared.statement.sql)?;
                    return Ok(Answer { row_count: Some(data.row_count as u64), data, applied });
                }
                Ok(None) => trusts_last_catalog = false,
                Err(mut fault) => {
                    if let Some(missing) = fault.missing.take()
                        && let Ok(view) = keeper.view().await
                    {
                        let (kind, sql) = (fault.refusal.kind, self.sql.clone());
                        fault.refusal = WORKERS.run(move || missing.refusal_as(kind, view.catalog(), &sql)).await;
                    }
                    return Err(fault);
                }
            }
        }
    }
}

pub(super) struct Check(pub(super) Arc<str>);

impl Work for Check {
    type Output = ();
    const TOOL: &str = "check";

    fn sql(&self) -> Option<&str> {
        Some(&self.0)
    }

    async fn run(&self, keeper: &Gatekeeper) -> Outcome<()> {
        let (approval, _) = keeper.review(&self.0, false).await?;
        let name = |column: usize| approval.analysis.outputs[column].name.clone().unwrap_or_default();
        let applied = approval.masked.iter().map(|&column| Applied::Mask { column, name: name(column) }).collect();
        Ok(Answer { data: (), applied, row_count: None })
    }
}

pub(super) struct Describe(pub(super) SchemaFilter);

impl Work for Describe {
    type Output = Schema;
    const TOOL: &str = Tool::DescribeSchema.name();

    async fn run(&self, keeper: &Gatekeeper) -> Outcome<Schema> {
        let (view, filter) = (keeper.view().await?, self.0.clone());
        let (name, dialect, call) = (keeper.source.name.clone(), keeper.source.engine.dialect(), keeper.call.clone());
        Ok(WORKERS.run(move || schema::describe(&name, dialect, view.catalog(), &filter, &call.limits)).await?.into())
    }
}

pub(super) struct Examine;

impl Work for Examine {
    type Output = Vec<&'static str>;
    const TOOL: &str = "doctor";

    async fn run(&self, keeper: &Gatekeeper) -> Outcome<Self::Output> {
        keeper.view().await?;
        Ok(keeper.source.engine.concerns(&keeper.call).await?.into())
    }
}
