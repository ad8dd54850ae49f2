//! What a call does once it is admitted.

use std::sync::Arc;

use super::context::Context;
use super::pipeline;
use super::prepare::{CatalogAge, Prepared};
use super::recorder::{Outcome, WorkOutput};
use crate::config::Tool;
use crate::envelope::{Applied, Data, Refusal, Verdict};
use crate::input::{Param, check_sql};
use crate::schema::{self, Schema, SchemaFilter};
use crate::threads::WORKERS;

pub(super) trait Work: Send + Sync + 'static {
    type Output: Send + 'static;
    /// Its name in the logs and the audit trail.
    const TOOL: &str;
    /// Whether it is the operator's own check, which is not charged and goes on without a session.
    const IS_DIAGNOSTIC: bool = false;

    fn sql(&self) -> Option<&Sql> {
        None
    }

    fn run(&self, context: &Context) -> impl Future<Output = Outcome<Self::Output>> + Send;
}

#[derive(Clone)]
pub(super) struct Sql {
    pub(super) text: Arc<str>,
    pub(super) params: Arc<[Param]>,
}

impl Sql {
    pub(super) fn new(text: String, params: Vec<Param>) -> Self {
        Self { text: text.into(), params: params.into() }
    }

    /// SQL or parameters that are too large are refused before the call takes a place in the queue.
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

    /// Starts over with the current catalog if the schema turns out to have changed.
    async fn run(&self, context: &Context) -> Outcome<Data> {
        let mut age = CatalogAge::Cached;
        loop {
            match pipeline::query(context, &self.0, age).await {
                Err(fault) if fault.is_outdated => {}
                Err(fault) if age == CatalogAge::Cached && context.failed_on_old_catalog(&fault).await => {}
                Err(fault) => return Err(context.suggest_names(fault, self.0.text.clone()).await),
                answer => return answer,
            }
            age = CatalogAge::Current;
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

    async fn run(&self, context: &Context) -> Outcome<()> {
        let Prepared { statement, analysis, .. } = &*context.review(&self.0, CatalogAge::Current).await?;
        if let Some(problem) = analysis.as_ref().and_then(|analysis| analysis.unparsed.as_ref()) {
            let detail =
                format!("only its engine can tell whether this SQL is valid; sqlcordon's parser says: {problem}");
            let warning = Verdict::notice("parser", "unparsed", detail, "Run it to find out.");
            context.call.progress.lock().findings.warnings.push(warning);
        }
        let name = |column: usize| analysis.as_ref()?.outputs[column].name.clone();
        let mask = |&column: &usize| Applied::Mask { column, name: name(column).unwrap_or_default() };
        let applied = statement.masked.iter().map(mask).collect();
        Ok(WorkOutput { data: (), applied, row_count: None })
    }
}

pub(super) struct Describe(pub(super) SchemaFilter);

impl Work for Describe {
    type Output = Schema;
    const TOOL: &str = Tool::DescribeSchema.name();

    async fn run(&self, context: &Context) -> Outcome<Schema> {
        let (catalog, filter) = (context.catalog().await?, self.0.clone());
        let (name, dialect, call) =
            (context.datasource.name.clone(), context.datasource.engine.dialect(), context.call.clone());
        Ok(WORKERS
            .run(move || schema::describe(&name, dialect, catalog.visible(), &filter, &call.limits))
            .await?
            .into())
    }
}
