//! The last stage of a call: one audit record that says what happened.

mod fallback;
#[cfg(feature = "postgres")]
mod postgres;
mod record;
mod sqlite;
mod store;
mod sums;
mod writer;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use etcetera::BaseStrategy;

pub use record::AuditRecord;
pub(crate) use store::{Filter, OrgUsage, Store};
pub(crate) use sums::Grouping;
pub(crate) use writer::AuditWriter;

use crate::callback::BoxError;
use crate::engine::{OwnDatabase, Server};

/// A place of one's own for audit records.
pub trait AuditSink: Send + Sync + 'static {
    /// Stores a batch. A record replaces an earlier one with the same `audit_id`.
    ///
    /// This is called on a thread of its own, and may block. If it fails or panics, the batch goes
    /// to the fallback file. Under [`Audit::required`], return only when the records are durable.
    fn write(&self, records: &[AuditRecord]) -> Result<(), BoxError>;
}

/// Where the audit trail goes. By default, to `sqlcordon/audit.sqlite` in the user's state folder.
#[derive(Clone, Default)]
#[must_use]
pub struct Audit {
    pub(crate) path: Option<PathBuf>,
    pub(crate) server: Option<Server>,
    pub(crate) fallback: Option<PathBuf>,
    pub(crate) required: bool,
    pub(crate) retention: Option<Duration>,
    sink: Option<Arc<dyn AuditSink>>,
}

impl Audit {
    /// To this SQLite file, which is created if need be.
    pub fn sqlite(path: impl Into<PathBuf>) -> Self {
        Self { path: Some(path.into()), ..Self::default() }
    }

    /// To a sink of one's own.
    pub fn sink(sink: impl AuditSink) -> Self {
        Self { sink: Some(Arc::new(sink)), ..Self::default() }
    }

    /// Whether a query runs only once its row is durable. By default rows are written off the query's path.
    pub fn required(self, required: bool) -> Self {
        Self { required, ..self }
    }

    /// Deletes rows from the SQLite file when they are this old. By default all are kept.
    pub fn retention(self, age: Duration) -> Self {
        Self { retention: Some(age), ..self }
    }

    /// The JSON Lines file for rows that the store does not take. By default it is beside the store.
    pub fn fallback(self, path: impl Into<PathBuf>) -> Self {
        Self { fallback: Some(path.into()), ..self }
    }

    pub(crate) fn store(&self) -> Result<Arc<dyn Store>, String> {
        match &self.server {
            #[cfg(feature = "postgres")]
            Some(server) => Ok(Arc::new(postgres::SharedTrail::new(server, self.retention)?)),
            #[cfg(not(feature = "postgres"))]
            Some(server) => Err(format!("a trail in {server} needs a build with the feature postgres")),
            None => Ok(Arc::new(sqlite::TrailFile::new(self.file(), self.required, self.retention))),
        }
    }

    fn file(&self) -> Option<PathBuf> {
        self.path.clone().or_else(|| in_state_folder("audit.sqlite"))
    }

    pub(crate) fn database(&self) -> Option<OwnDatabase> {
        self.server.clone().map(OwnDatabase::Postgres).or_else(|| self.file().map(OwnDatabase::Sqlite))
    }

    /// In the order in which they are tried: whatever broke the store may have broken its folder.
    pub(crate) fn fallback_paths(&self) -> Vec<PathBuf> {
        let beside = self.path.as_ref().map(|path| path.with_added_extension("jsonl"));
        self.fallback.clone().or(beside).into_iter().chain(in_state_folder("audit.sqlite.jsonl")).collect()
    }

    pub(crate) fn is_same_as(&self, other: &Self) -> bool {
        let settings = |audit: &Self| {
            (audit.fallback_paths(), audit.path.clone(), audit.server.clone(), audit.required, audit.retention)
        };
        settings(self) == settings(other) && self.sink.as_ref().map(Arc::as_ptr) == other.sink.as_ref().map(Arc::as_ptr)
    }
}

impl std::fmt::Debug for Audit {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Audit").field("path", &self.path).field("required", &self.required).finish_non_exhaustive()
    }
}

fn in_state_folder(name: &str) -> Option<PathBuf> {
    Some(etcetera::choose_base_strategy().ok()?.state_dir()?.join("sqlcordon").join(name))
}
