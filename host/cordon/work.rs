//! What a call does once it is admitted.

use std::sync::Arc;

use super::gatekeeper::{Cleared, Gatekeeper};
use super::journal::{Answer, Outcome};
use crate::analysis;
use crate::config::Tool;
use crate::envelope::{Applied, Data, Refusal};
use crate::input::{Param, check_sql};
use crate::schema::{self, Schema, SchemaFilter};
use crate::threads::WORKERS;

pub(super) trait Work: Send + Sync + 'static {
    type Output: Send + 'static;
    /// Its name in the logs and the audit trail.
    const TOOL: &str;
    /// Whether it is refused if the datasource's session cannot be set up for its caller.
    const NEEDS_SESSION: bool = true;

    fn sql(&self) -> Option<&Sql> {
        None
    }

    fn run(&self, keeper: &Gatekeeper) -> impl Future<Output = Outcome<Self::Output>> + Send;
}

pub(super) struct Sql {
    pub(super) text: Arc<str>,
    pub(super) params: Arc<[Param]>,
}

impl Sql {
    pub(super) fn new(text: String, params: Vec<Param>) -> Self {
        Self { text: text.into(), params: params.into() }
    }

    /// Refuses what is not worth a place in the queue.
    pub(super) fn check_size(&self) -> Result<(), Refusal> {
        check_sql(&self.text).and_then(|()| Param::check_all(&self.params))
    }
}

pub(super) struct Query(pub(super) Sql);

impl Work for Query {
    type Output = Data;
    const TOOL: &str = Tool::ExecuteSql.name();

    fn sql(&self) -> Option<&Sql> {
        Some(&self.0)
    }

    async fn run(&self, keeper: &Gatekeeper) -> Outcome<Data> {
        let mut trusts_last_catalog = true;
        loop {
            let cleared = keeper.clear(&self.0.text, &self.0.params, trusts_last_catalog).await?;
            match keeper.execute(&cleared).await {
                Ok(Some(rows)) => {
                    // Freed by the thread that made it, the analysis costs the next one far less.
                    keeper.cleared.lock().take();
                    cleared.verify(rows.columns())?;
                    let (data, applied) = rows.finish(&cleared.statement.sql)?;
                    analysis::discard(cleared, &self.0.text);
                    return Ok(Answer { row_count: Some(data.row_count as u64), data, applied });
                }
                Ok(None) => trusts_last_catalog = false,
                Err(fault) if trusts_last_catalog && keeper.is_outdated(&cleared, &fault).await => {
                    trusts_last_catalog = false
                }
                Err(mut fault) => {
                    if let Some(missing) = fault.missing.take()
                        && let Ok(view) = keeper.view().await
                    {
                        let (kind, sql) = (fault.refusal.kind, self.0.text.clone());
                        fault.refusal = WORKERS.run(move || missing.refusal_as(kind, view.catalog(), &sql)).await;
                    }
                    return Err(fault);
                }
            }
        }
    }
}

pub(super) struct Check(pub(super) Sql);

impl Work for Check {
    type Output = ();
    const TOOL: &str = "check";

    fn sql(&self) -> Option<&Sql> {
        Some(&self.0)
    }

    async fn run(&self, keeper: &Gatekeeper) -> Outcome<()> {
        let Cleared { statement, analysis, .. } = keeper.review(&self.0.text, &self.0.params, false).await?;
        let name = |column: usize| analysis.as_ref()?.outputs[column].name.clone();
        let mask = |&column: &usize| Applied::Mask { column, name: name(column).unwrap_or_default() };
        let applied = statement.masked.iter().map(mask).collect();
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
