//! What an engine is given to run.

use std::collections::BTreeSet;
use std::sync::Arc;

use super::estimate;
use crate::call::Call;
use crate::confine::Confined;
use crate::dialect::Dialect;
use crate::input::Param;
use crate::limits::Limits;
use crate::schema::Catalog;

/// SQL that has passed the gates, with what they assumed.
pub(crate) struct Statement {
    /// As the caller or a gate wrote it. A refusal may quote only this.
    pub(crate) sql: Arc<str>,
    pub(crate) params: Arc<[Param]>,
    /// What runs in its place, under a scope.
    pub(crate) confined: Option<Arc<Confined>>,
    /// The places of the result's columns that come back as `"***"`.
    pub(crate) masked: Vec<usize>,
    pub(crate) assumed: Option<Assumptions>,
    /// A further line behind the scope, for an engine that can tell what it is about to read.
    pub(crate) read_check: Option<ReadCheck>,
    pub(crate) reader: Reader,
}

/// Who gets a statement's rows from the engine.
pub(crate) enum Reader {
    Caller,
    /// They read the rows before the caller's caps are applied.
    Gates,
    /// It gets the plan in place of the rows, which this SQL asks for.
    Estimator(String),
}

impl Statement {
    pub(crate) fn unchecked(sql: Arc<str>, params: Arc<[Param]>) -> Self {
        Self {
            sql,
            params,
            confined: None,
            masked: Vec::new(),
            assumed: None,
            read_check: None,
            reader: Reader::Caller,
        }
    }

    /// The same statement, to be planned and not run. None if the engine gives no estimates.
    pub(crate) fn explained(&self, dialect: Dialect) -> Option<Self> {
        let reader = Reader::Estimator([estimate::prefix(dialect)?, self.sql_to_run()].concat());
        let (confined, assumed) = (self.confined.clone(), self.assumed.clone());
        Some(Self { confined, assumed, reader, ..Self::unchecked(self.sql.clone(), self.params.clone()) })
    }

    /// Those under which the engine collects its rows.
    pub(crate) fn limits(&self, call: &Call) -> Limits {
        match self.reader {
            Reader::Caller => call.limits.clone(),
            Reader::Gates => call.limits.clone().before_caps(),
            Reader::Estimator(_) => call.limits.clone().without_caps(),
        }
    }

    pub(crate) fn sql_to_run(&self) -> &str {
        if let Reader::Estimator(sql) = &self.reader { sql } else { self.confined_sql() }
    }

    /// Where a byte of [`Self::sql_to_run`] stands in the caller's SQL, unless it was added.
    pub(crate) fn offset_as_written(&self, offset: usize) -> Option<usize> {
        let offset = offset.checked_sub(self.sql_to_run().len() - self.confined_sql().len())?;
        self.confined.as_ref().map_or(Some(offset), |confined| confined.offset_as_written(offset))
    }

    fn confined_sql(&self) -> &str {
        self.confined.as_ref().map_or(&self.sql, |confined| &confined.sql)
    }
}

/// The catalog that a statement was checked against, and the places of the tables in it that mattered.
#[derive(Clone)]
pub(crate) struct Assumptions {
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) tables: BTreeSet<usize>,
}

pub(crate) type ReadCheck = Box<dyn Fn(&Read) -> bool + Send + Sync>;

/// A column that a compiled statement reads.
pub(crate) struct Read {
    pub(crate) table: String,
    pub(crate) column: String,
    /// The innermost view or CTE that it is read in.
    pub(crate) within: Option<String>,
}
