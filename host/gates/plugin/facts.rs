//! Answers a gate's questions about the statement and its caller.

use wasmtime::{Result, bail, format_err};

use super::bindings::sqlcordon::gate::query;
use super::imports::{Imports, Question, Stage};
use crate::analysis::{self, Analysis, Clause, ColumnName, Role, StatementKind, Structure};
use crate::gates::{Estimate, Review, Tier};
use crate::input::{Attribute, Param};

impl Imports {
    fn review(&self) -> Result<&Review> {
        Ok(&self.question()?.review)
    }

    fn analysis(&self) -> Result<&Analysis> {
        Ok(&self.question()?.subject.analysis)
    }

    /// The first gate to ask pays for it, out of its own time.
    fn structure(&self) -> Result<&Structure> {
        let Question { review, subject, .. } = self.question()?;
        if let Some(known) = subject.structure.get() {
            return Ok(known);
        }
        let stop = self.limiter.stop();
        let found =
            analysis::structure(&subject.sql, review.dialect, &review.catalog, &|table| review.shows(table), stop);
        stop.check()?;
        let found = found.map_err(|cause| format_err!("the statement's structure is not known: {cause:?}"))?;
        Ok(subject.structure.get_or_init(|| found))
    }
}

impl query::Host for Imports {
    fn sql(&mut self) -> Result<String> {
        Ok(self.question()?.subject.sql.to_string())
    }

    fn dialect(&mut self) -> Result<String> {
        Ok(self.review()?.dialect.as_str().to_owned())
    }

    fn org(&mut self) -> Result<String> {
        Ok(self.review()?.call.caller.org.to_string())
    }

    fn datasource(&mut self) -> Result<String> {
        Ok(self.review()?.datasource.to_string())
    }

    fn tier(&mut self) -> Result<String> {
        let name = match self.question()?.tier {
            Tier::Warn => "warn",
            Tier::Recommend => "recommend",
            Tier::Enforce => "enforce",
        };
        Ok(name.to_owned())
    }

    fn limits(&mut self) -> Result<query::CallLimits> {
        let limits = &self.review()?.call.limits;
        let timeout_ms = limits.timeout().as_millis() as u64;
        Ok(query::CallLimits { timeout_ms, max_rows: limits.max_rows(), max_result_bytes: limits.max_result_bytes() })
    }

    fn kind(&mut self) -> Result<String> {
        let name = match self.analysis()?.kind {
            StatementKind::Query => "query",
            StatementKind::Explain => "explain",
            StatementKind::Show => "show",
            StatementKind::Other => "other",
        };
        Ok(name.to_owned())
    }

    fn tables(&mut self) -> Result<Vec<query::TableUse>> {
        let tables = self.analysis()?.tables.iter();
        Ok(tables.map(|table| query::TableUse { name: table.name.clone(), is_filtered: table.is_filtered }).collect())
    }

    fn columns(&mut self) -> Result<Vec<query::ColumnUse>> {
        let uses = self.analysis()?.columns.iter();
        Ok(uses
            .map(|used| query::ColumnUse {
                name: name(&used.column),
                clause: clause(used.clause).into(),
                role: role(used.role).into(),
            })
            .collect())
    }

    fn functions(&mut self) -> Result<Vec<String>> {
        Ok(self.analysis()?.functions.iter().cloned().collect())
    }

    fn outputs(&mut self) -> Result<Vec<query::Output>> {
        let names = |columns: &[ColumnName]| columns.iter().map(name).collect();
        let outputs = self.analysis()?.outputs.iter();
        Ok(outputs
            .map(|output| query::Output {
                name: output.name.clone(),
                sources: names(&output.sources),
                copies: names(&output.copies),
            })
            .collect())
    }

    fn has_star(&mut self) -> Result<bool> {
        Ok(self.analysis()?.has_star())
    }

    fn has_limit(&mut self) -> Result<bool> {
        Ok(self.analysis()?.has_limit)
    }

    fn unresolved(&mut self) -> Result<Option<String>> {
        Ok(self.analysis()?.unresolved.clone())
    }

    fn conditions(&mut self) -> Result<Vec<query::Condition>> {
        Ok(self.structure()?.conditions.iter().map(Into::into).collect())
    }

    fn joins(&mut self) -> Result<Vec<query::Join>> {
        Ok(self.structure()?.joins.iter().map(Into::into).collect())
    }

    fn groupings(&mut self) -> Result<Vec<query::Grouping>> {
        Ok(self.structure()?.groupings.iter().map(Into::into).collect())
    }

    fn limit_value(&mut self) -> Result<Option<u64>> {
        Ok(self.structure()?.limit)
    }

    fn schemas(&mut self) -> Result<Vec<Option<String>>> {
        let tables = &self.review()?.catalog.tables;
        Ok(self.analysis()?.tables.iter().map(|table| Some(tables[table.index?].schema.clone())).collect())
    }

    fn parents(&mut self) -> Result<Vec<Vec<query::TableName>>> {
        let tables = &self.review()?.catalog.tables;
        let name =
            |up: &usize| query::TableName { schema: tables[*up].schema.clone(), name: tables[*up].info.name.clone() };
        let parents = |index: usize| tables[index].ancestors.iter().map(name).collect();
        Ok(self.analysis()?.tables.iter().map(|table| table.index.map(parents).unwrap_or_default()).collect())
    }

    fn parameter_types(&mut self) -> Result<Vec<String>> {
        Ok(self.review()?.params.iter().map(|param| type_of(param).to_owned()).collect())
    }

    fn user(&mut self) -> Result<Option<String>> {
        Ok(self.review()?.call.caller.user.clone())
    }

    fn role(&mut self) -> Result<Option<String>> {
        Ok(self.review()?.role.clone())
    }

    fn attributes(&mut self) -> Result<Vec<query::Attribute>> {
        let attributes = self.review()?.call.caller.attributes.iter();
        Ok(attributes.map(|(name, value)| query::Attribute { name: name.clone(), values: values_of(value) }).collect())
    }

    fn estimate(&mut self) -> Result<Option<query::PlanEstimate>> {
        let Question { review, subject, .. } = self.question()?;
        let known = review.estimate_of(subject);
        if known.is_none() && matches!(self.stage, Stage::Statement { .. }) {
            self.stage = Stage::WaitingForEstimate;
            bail!("the gate waits for an estimate");
        }
        Ok(known.flatten().map(|Estimate { cost, rows }| query::PlanEstimate { cost, rows }))
    }
}

fn type_of(param: &Param) -> &'static str {
    match param {
        Param::Null => "null",
        Param::Bool(_) => "boolean",
        Param::Integer(_) => "integer",
        Param::Real(_) => "real",
        Param::Text(_) => "text",
        Param::Blob(_) => "blob",
    }
}

fn values_of(attribute: &Attribute) -> Vec<query::AttributeValue> {
    match attribute {
        Attribute::Text(text) => vec![query::AttributeValue::Text(text.clone())],
        Attribute::Integer(number) => vec![query::AttributeValue::Integer(*number)],
        Attribute::Bool(truth) => vec![query::AttributeValue::Boolean(*truth)],
        Attribute::List(items) => items.iter().flat_map(values_of).collect(),
    }
}

pub(super) fn name(column: &ColumnName) -> query::ColumnName {
    query::ColumnName { table: column.table.to_string(), column: column.column.to_string() }
}

fn clause(clause: Clause) -> &'static str {
    match clause {
        Clause::Select => "select",
        Clause::Distinct => "distinct",
        Clause::From => "from",
        Clause::Join => "join",
        Clause::Where => "where",
        Clause::GroupBy => "group_by",
        Clause::Having => "having",
        Clause::Window => "window",
        Clause::OrderBy => "order_by",
        Clause::Limit => "limit",
    }
}

fn role(role: Role) -> &'static str {
    match role {
        Role::Passed => "passed",
        Role::Counted => "counted",
        Role::Evaluated => "evaluated",
    }
}
