//! What a call does once it is admitted.

use std::sync::Arc;

use super::Source;
use super::journal::{Answer, Outcome};
use crate::config::Tool;
use crate::engine::Call;
use crate::envelope::{Data, Refusal};
use crate::limits::MAX_SQL_BYTES;
use crate::schema::{self, Schema, SchemaFilter};
use crate::threads::WORKERS;

pub(super) trait Work: Send + Sync + 'static {
    type Output: Send + 'static;
    /// Its name in the logs and the audit trail.
    const TOOL: &str;

    fn sql(&self) -> Option<&str> {
        None
    }

    /// Refuses what is not worth a place in the queue.
    fn check_size(&self) -> Result<(), Refusal> {
        Ok(())
    }

    fn run(&self, source: &Source, call: &Arc<Call>) -> impl Future<Output = Outcome<Self::Output>> + Send;
}

pub(super) struct Query(pub(super) Arc<str>);

impl Work for Query {
    type Output = Data;
    const TOOL: &str = Tool::ExecuteSql.name();

    fn sql(&self) -> Option<&str> {
        Some(&self.0)
    }

    fn check_size(&self) -> Result<(), Refusal> {
        match self.0.len() {
            bytes if bytes > MAX_SQL_BYTES => Err(Refusal::sql_too_long(bytes)),
            // An engine written in C would stop reading there, and run less than was checked.
            _ if self.0.contains('\0') => Err(Refusal::syntax("the SQL holds a NUL character")),
            _ => Ok(()),
        }
    }

    async fn run(&self, source: &Source, call: &Arc<Call>) -> Outcome<Data> {
        match source.engine.query(call, &self.0).await {
            Ok(rows) => {
                let (data, applied) = rows.finish(&self.0)?;
                Ok(Answer { row_count: Some(data.row_count as u64), data, applied })
            }
            Err(mut fault) => {
                if let Some(missing) = fault.missing.take()
                    && let Ok(catalog) = source.engine.catalog(call).await
                {
                    let sql = self.0.clone();
                    fault.refusal = WORKERS.run(move || missing.refusal_with_hint(&catalog, &sql)).await;
                }
                Err(fault)
            }
        }
    }
}

pub(super) struct Describe(pub(super) SchemaFilter);

impl Work for Describe {
    type Output = Schema;
    const TOOL: &str = Tool::DescribeSchema.name();

    async fn run(&self, source: &Source, call: &Arc<Call>) -> Outcome<Schema> {
        let catalog = source.engine.catalog(call).await?;
        Ok(schema::describe(&source.name, source.engine.dialect(), &catalog, &self.0, &call.limits)?.into())
    }
}
