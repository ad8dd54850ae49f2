//! A sink whose rows can be read back.

use jiff::Timestamp;
use serde::{Deserialize, Serialize};

use super::{AuditRecord, AuditSink};
use crate::callback::BoxError;

pub(crate) trait Store: AuditSink {
    /// Where it is, without any secret.
    fn name(&self) -> String;

    /// The newest `most` matching rows, oldest first.
    fn list(&self, filter: &Filter, most: u32) -> Result<Vec<AuditRecord>, BoxError>;

    fn usage(&self, filter: &Filter) -> Result<Vec<OrgUsage>, BoxError>;
}

#[derive(Debug, Default)]
pub(crate) struct Filter {
    pub(crate) org: Option<String>,
    pub(crate) outcome: Option<String>,
    pub(crate) id: Option<String>,
    pub(crate) since: Option<Timestamp>,
    pub(crate) until: Option<Timestamp>,
}

#[derive(Debug, Serialize, Deserialize)]
pub(crate) struct OrgUsage {
    pub(crate) org: String,
    pub(crate) calls: i64,
    pub(crate) refused: i64,
    pub(crate) rows: i64,
    pub(crate) elapsed_ms: f64,
    pub(crate) fuel: i64,
}
