//! What a call does once it is admitted.

use std::sync::Arc;

use super::context::Context;
use super::named_tools::for_named_tool;
use super::pipeline;
use super::prepare::{CatalogAge, Prepared};
use super::recorder::{Outcome, WorkOutput};
use crate::analysis::parser_lacks_much_of;
use crate::config::Tool;
use crate::envelope::{Applied, Data, Refusal, RefusalKind, Verdict};
use crate::input::{Param, check_sql};

pub(super) trait Work: Send + Sync + 'static {
    type Output: Send + 'static;
    /// Its name in the logs and the audit trail.
    const TOOL: &str;
    /// Whether it is the operator's own check, which is not charged and goes on without a session.
    const IS_DIAGNOSTIC: bool = false;

    fn tool(&self) -> &str {
        Self::TOOL
    }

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

pub(super) struct Query {
    pub(super) sql: Sql,
    /// The named tool whose statement it is, if any.
    pub(super) tool: Option<Arc<str>>,
}

impl Query {
    pub(super) fn new(sql: Sql) -> Self {
        Self { sql, tool: None }
    }
}

impl Work for Query {
    type Output = Data;
    const TOOL: &str = Tool::EXECUTE_SQL;

    fn tool(&self) -> &str {
        self.tool.as_deref().unwrap_or(Self::TOOL)
    }

    fn sql(&self) -> Option<&Sql> {
        Some(&self.sql)
    }

    /// Starts over with the current catalog if the schema turns out to have changed.
    async fn run(&self, context: &Context) -> Outcome<Data> {
        let mut age = CatalogAge::Cached;
        loop {
            match pipeline::query(context, &self.sql, age).await {
                Err(fault) if fault.is_outdated => {}
                Err(fault) if age == CatalogAge::Cached && context.failed_on_old_catalog(&fault).await => {}
                Err(fault) if self.tool.is_some() => return Err(for_named_tool(context.explain(fault).await)),
                Err(fault) => return Err(context.explain(fault).await),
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
        let prepared = context.review(&self.0, CatalogAge::Current).await?;
        // `doctor` tries the operator's row filters, but those of a gate are known only now.
        if context.call.progress.lock().findings.verdicts.iter().any(|verdict| verdict.row_filter.is_some()) {
            context.make_ready(&prepared).await?;
        }
        let Prepared { statement, analysis, .. } = &*prepared;
        if let Some(problem) = analysis.as_ref().and_then(|analysis| analysis.unparsed.as_ref()) {
            let detail =
                format!("sqlcordon cannot read this SQL, so only its engine can tell if it is valid: {problem}");
            let remediation = "Check its syntax at that place, or run it to find out.";
            if !parser_lacks_much_of(context.datasource.engine.dialect()) {
                return Err(Refusal::new(RefusalKind::UnscopableSql, detail, remediation).into());
            }
            context.call.progress.lock().findings.warnings.push(Verdict::notice(
                "parser",
                "unparsed",
                detail,
                remediation,
            ));
        }
        let name = |column: usize| analysis.as_ref()?.outputs[column].name.clone();
        let mask = |&column: &usize| Applied::Mask { column, name: name(column).unwrap_or_default() };
        let applied = statement.masked.iter().map(mask).collect();
        Ok(WorkOutput { data: (), applied, row_count: None })
    }
}
