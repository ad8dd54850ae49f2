//! What runs SQL. The deadline, the caps and the Envelope are written once, above this.

mod offline;
mod sqlite;

use std::sync::Arc;
use std::time::Duration;

use async_trait::async_trait;

use crate::call::{Call, Fault};
use crate::dialect::Dialect;
use crate::envelope::Rows;
use crate::schema::{Catalog, Fingerprint};
pub(crate) use offline::Offline;
pub(crate) use sqlite::{Sqlite, share_with_native_sqlite};

/// An engine returns only when its work has ended, and ends it when the call's stop fires.
#[async_trait]
pub(crate) trait Engine: Send + Sync {
    fn dialect(&self) -> Dialect;

    /// Whether the work runs on this machine, and so counts against the host's capacity.
    fn is_embedded(&self) -> bool;

    /// Whether its futures do all their work when first polled, which must then be inside [`crate::sandbox::run`].
    fn blocks(&self) -> bool {
        false
    }

    /// Whether it refuses by itself all that the read-only gate would, so that a statement need not be parsed.
    fn guards_itself(&self) -> bool {
        false
    }

    /// How long an answer may wait for the work to end, so that it can report the final usage.
    fn stops_within(&self) -> Duration {
        Duration::ZERO
    }

    /// None if the schema is no longer the one that the statement was checked against.
    async fn query(&self, call: &Arc<Call>, statement: &Arc<Statement>) -> Result<Option<Rows>, Fault>;

    /// The tables as they are now. While they stay the same, so does the pointer.
    async fn catalog(&self, call: &Arc<Call>) -> Result<Arc<Catalog>, Fault>;

    /// What [`Self::catalog`] last gave.
    fn last_catalog(&self) -> Option<Arc<Catalog>>;
}

/// SQL that has passed the gates, with what they assumed.
pub(crate) struct Statement {
    pub(crate) sql: Arc<str>,
    /// The places of the result's columns that come back as `"***"`.
    pub(crate) masked: Vec<usize>,
    pub(crate) schema: Option<Fingerprint>,
    /// A second line behind the scope, for an engine that can tell what it is about to read.
    pub(crate) permits: Option<Permits>,
}

impl Statement {
    pub(crate) fn unchecked(sql: Arc<str>) -> Self {
        Self { sql, masked: Vec::new(), schema: None, permits: None }
    }
}

pub(crate) type Permits = Box<dyn Fn(&Read) -> bool + Send + Sync>;

/// A column that a compiled statement reads.
pub(crate) struct Read {
    pub(crate) table: String,
    pub(crate) column: String,
    /// The innermost view or CTE that it is read in.
    pub(crate) within: Option<String>,
}
