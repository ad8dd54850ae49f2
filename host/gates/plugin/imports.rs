//! Answers a gate's questions about the statement.

use std::sync::Arc;

use wasmtime::Result;
use wasmtime::component::ResourceTable;
use wasmtime::error::Context as _;
use wasmtime_wasi::WasiCtx;

use super::bindings::sqlcordon::gate::{log, query};
use super::wasi::{self, Stderr};
use crate::analysis::{Analysis, Clause, ColumnName, Role, StatementKind};
use crate::call::Call;
use crate::dialect::Dialect;
use crate::gates::{GateInput, Tier};
use crate::sandbox::{Limited, Limiter};

/// Streams and timers. A real gate holds a handful.
const MOST_HANDLES: usize = 1024;

pub(super) struct Imports {
    pub(super) limiter: Limiter,
    pub(super) question: Option<Question>,
    pub(super) stderr: Stderr,
    pub(super) wasi: WasiCtx,
    pub(super) handles: ResourceTable,
}

pub(super) struct Question {
    sql: String,
    dialect: Dialect,
    datasource: Arc<str>,
    tier: Tier,
    call: Arc<Call>,
    analysis: Arc<Analysis>,
}

impl From<&GateInput<'_>> for Question {
    fn from(input: &GateInput<'_>) -> Self {
        let (datasource, call) = (input.review.datasource.clone(), input.review.call.clone());
        Self {
            sql: input.sql.to_owned(),
            dialect: input.dialect,
            datasource,
            tier: input.tier,
            call,
            analysis: input.shared_analysis.clone(),
        }
    }
}

impl Imports {
    pub(super) fn new(limiter: Limiter) -> Self {
        let (stderr, mut handles) = (Stderr::default(), ResourceTable::new());
        handles.set_max_capacity(MOST_HANDLES);
        Self { limiter, question: None, wasi: wasi::with_nothing_granted(&stderr), stderr, handles }
    }

    fn question(&self) -> Result<&Question> {
        self.question.as_ref().context("the gate asked about a statement outside `check`")
    }

    fn analysis(&self) -> Result<&Analysis> {
        Ok(&self.question()?.analysis)
    }
}

impl Limited for Imports {
    fn limiter(&mut self) -> &mut Limiter {
        &mut self.limiter
    }
}

impl log::Host for Imports {
    fn write(&mut self, line: String) -> Result<()> {
        self.stderr.append(line.as_bytes());
        self.stderr.append(b"\n");
        Ok(())
    }
}

impl query::Host for Imports {
    fn sql(&mut self) -> Result<String> {
        Ok(self.question()?.sql.clone())
    }

    fn dialect(&mut self) -> Result<String> {
        Ok(self.question()?.dialect.as_str().to_owned())
    }

    fn org(&mut self) -> Result<String> {
        Ok(self.question()?.call.caller.org.to_string())
    }

    fn datasource(&mut self) -> Result<String> {
        Ok(self.question()?.datasource.to_string())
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
        let limits = &self.question()?.call.limits;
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
}

fn name(column: &ColumnName) -> query::ColumnName {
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
