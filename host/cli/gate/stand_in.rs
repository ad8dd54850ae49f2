//! An engine that answers as a case file says.

use std::sync::Arc;

use async_trait::async_trait;
use serde_json::Value as Json;

use crate::analysis::{Analysis, Mention, TableUse, analyse};
use crate::call::{Call, Fault};
use crate::dialect::Dialect;
use crate::engine::{Engine, Reader, Statement};
use crate::envelope::{Column, Refusal, RefusalKind, Rows, Value};
use crate::gates::{Estimate, may_be_internal};
use crate::schema::{Catalog, Missing};
use crate::threads::WORKERS;

pub(super) struct StandIn {
    pub(super) dialect: Dialect,
    pub(super) catalog: Arc<Catalog>,
    pub(super) estimate: Option<Estimate>,
    pub(super) rows: Vec<Vec<Json>>,
}

impl StandIn {
    /// As far as the statement tells them, and else as many as the rows have. It fails at a name that the schema lacks.
    async fn columns(&self, call: &Arc<Call>, statement: &Statement) -> Result<Vec<Column>, Fault> {
        let (sql, dialect, catalog, call) = (statement.sql.clone(), self.dialect, self.catalog.clone(), call.clone());
        let analysis = WORKERS.run(move || Some(analyse(&sql, dialect, &catalog, &|_| true, &call.stop).ok()?.0)).await;
        if let Some(missing) = analysis.as_ref().filter(|_| !self.catalog.tables.is_empty()).and_then(first_missing) {
            return Err(missing.into());
        }
        let names = match analysis.filter(|analysis| !analysis.has_unknown_outputs) {
            Some(analysis) => analysis.outputs.into_iter().map(|output| output.name).collect(),
            None => vec![None; self.rows.first().map_or(0, Vec::len)],
        };
        let column = |(name, number): (Option<String>, usize)| Column {
            name: name.unwrap_or_else(|| format!("column{number}")),
            declared_type: None,
        };
        Ok(names.into_iter().zip(1..).map(column).collect())
    }
}

fn first_missing(analysis: &Analysis) -> Option<Missing> {
    let is_function = |table: &TableUse| analysis.functions.contains(&table.name.to_lowercase());
    let mut unknown = analysis.tables.iter().filter(|table| table.index.is_none() && !is_function(table));
    let table =
        unknown.find(|table| !may_be_internal(&table.written)).map(|table| Missing::Table(table.written.clone()));
    let column = analysis.mentions.iter().find_map(|mention| match mention {
        Mention::Named(name, None) => Some(Missing::Column(name.clone())),
        _ => None,
    });
    table.or(column).filter(|_| analysis.unresolved.is_none())
}

#[async_trait]
impl Engine for StandIn {
    fn dialect(&self) -> Dialect {
        self.dialect
    }

    async fn query(&self, call: &Arc<Call>, statement: &Arc<Statement>) -> Result<Rows, Fault> {
        let mut rows = Rows::new(self.columns(call, statement).await?, &statement.masked, &statement.limits(call));
        let width = rows.columns().len();
        // Any other statement only tries a row filter.
        for row in self.rows.iter().filter(|_| matches!(statement.reader, Reader::Gates)) {
            if row.len() != width {
                let reason = format!("a row has {} values, and the statement has {width} columns", row.len());
                return Err(Refusal::new(RefusalKind::InvalidRequest, reason, "Correct the case's rows.").into());
            }
            let value = |json: String| Value::from_json_text(&json).unwrap_or(Value::Text(json));
            if rows.push(row.iter().map(Json::to_string).map(value).collect()).is_break() {
                break;
            }
        }
        Ok(rows)
    }

    async fn estimate(&self, _call: &Arc<Call>, _explained: &Arc<Statement>) -> Result<Option<Estimate>, Fault> {
        Ok(self.estimate)
    }

    async fn catalog(&self, _call: &Arc<Call>) -> Result<Arc<Catalog>, Fault> {
        Ok(self.catalog.clone())
    }
}
