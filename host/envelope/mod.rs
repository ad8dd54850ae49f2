//! The one answer that every call gets.

mod advice;
mod decode;
mod fix;
mod length;
mod refusal;
mod rows;
mod value;
mod verdict;

use serde::Serialize;

pub(crate) use fix::{Fix, Step};
pub(crate) use length::json_length;
pub use refusal::{Limit, Refusal, RefusalKind};
pub(crate) use rows::{Column, Rows};
pub use value::Value;
pub(crate) use verdict::RowFilter;
pub use verdict::{Certainty, Class, Severity, Verdict};

/// The answer to a call: data or a refusal, and what happened on the way.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
#[must_use]
pub struct Envelope<D = Data> {
    /// Whether the call was answered or refused.
    pub status: Status,
    /// Names this call in the audit trail and the logs.
    pub audit_id: String,
    /// The result. A refusal has none.
    #[serde(skip_serializing_if = "is_nothing")]
    pub data: Option<D>,
    /// Why the call was refused, if it was.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub refusal: Option<Refusal>,
    /// What changed the result.
    pub applied: Vec<Applied>,
    /// Verdicts that did not stop the call.
    pub warnings: Vec<Verdict>,
    /// What the call cost.
    pub usage: Usage,
    /// All that the gates said, which a caller is not shown.
    #[serde(skip)]
    pub(crate) verdicts: Vec<Verdict>,
}

/// A check's data is `()`.
fn is_nothing<D>(data: &Option<D>) -> bool {
    data.is_none() || size_of::<D>() == 0
}

impl<D> Envelope<D> {
    /// One that still lacks its data or its refusal.
    pub(crate) fn bare(audit_id: String, usage: Usage) -> Self {
        let (data, refusal, applied, warnings, verdicts) = Default::default();
        Self { status: Status::Refused, audit_id, data, refusal, applied, warnings, usage, verdicts }
    }

    /// The data or the refusal, for use with `?`.
    pub fn into_result(self) -> Result<D, Refusal> {
        match (self.data, self.refusal) {
            (Some(data), None) => Ok(data),
            (_, refusal) => Err(refusal.unwrap_or_else(Refusal::internal)),
        }
    }
}

/// How a call ended.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Status {
    /// It was answered.
    Ok,
    /// It was refused.
    Refused,
}

/// The rows of a query.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Data {
    /// The columns' names, which may repeat.
    pub columns: Vec<String>,
    /// Each column's declared type, else the storage class that its values share.
    pub types: Vec<Option<String>>,
    /// One value for each column, for each row.
    pub rows: Vec<Vec<Value>>,
    /// The number of rows returned.
    pub row_count: usize,
    /// Whether a cap left rows out.
    pub truncated: bool,
    /// What a cap left out, and how to get it.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub omitted: Option<String>,
}

/// Something that changed the result.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
#[non_exhaustive]
pub enum Applied {
    /// Rows past `max_rows` were left out.
    #[non_exhaustive]
    RowCap {
        /// The value of `max_rows`.
        limit: u64,
    },
    /// Rows past `max_result_bytes` were left out.
    #[non_exhaustive]
    ByteCap {
        /// The value of `max_result_bytes`.
        limit: u64,
    },
    /// Every value of a column, NULL too, was replaced by `"***"`.
    #[non_exhaustive]
    Mask {
        /// Its place, from 0.
        column: usize,
        /// Its name.
        name: String,
    },
    /// Another statement ran in place of the caller's.
    #[non_exhaustive]
    Rewrite {
        /// The gate that offered it.
        gate: String,
        /// The rule of its verdict.
        rule: String,
        /// The statement.
        sql: String,
    },
    /// Values longer than `max_cell_bytes` were cut.
    #[non_exhaustive]
    CellCap {
        /// The value of `max_cell_bytes`.
        limit: u64,
        /// The places of the columns that have such values, from 0.
        columns: Vec<usize>,
    },
    /// A gate replaced some values.
    #[non_exhaustive]
    Redact {
        /// Its name.
        gate: String,
        /// The places of the columns that have such values, from 0.
        columns: Vec<usize>,
    },
}

/// What a call cost.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Usage {
    /// Milliseconds from the start of the call to its answer.
    pub elapsed_ms: f64,
    /// Milliseconds with a slot, and so without the queue. Quotas count these.
    pub run_ms: f64,
    /// The work that the engine's guest did, counted by its calls, turns of loops and copied bytes.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fuel: Option<u64>,
    /// The size of that guest's memory, cached pages included.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub memory_bytes: Option<u64>,
}
