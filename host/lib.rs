//! Runs SQL that nobody reviewed, and always comes back: with rows or with a refusal, by the
//! deadline, with the work really stopped.
//!
//! ```
//! use std::time::Duration;
//! use sqlcordon::{Cordon, Datasource, Overrides, Request};
//!
//! # #[tokio::main]
//! # async fn main() -> Result<(), Box<dyn std::error::Error>> {
//! let cordon = Cordon::builder()
//!     .datasource(Datasource::sqlite("shop", "fixtures/shop.sqlite"))
//!     .limits(Overrides::new().timeout(Duration::from_secs(2)))
//!     .build()?;
//! let data = cordon.query(Request::new("SELECT count(*) FROM customers")).await.into_result()?;
//! assert_eq!(data.rows[0][0].as_i64(), Some(12));
//! # Ok(())
//! # }
//! ```

#![cfg_attr(
    not(all(feature = "cli", feature = "mcp", feature = "all-engines")),
    allow(dead_code, unused_imports, reason = "some internals serve only those")
)]

// In the order in which a call passes through them.
mod cordon;

mod limits;

mod admission;

mod analysis;
mod gates;

mod engine;

mod envelope;

mod audit;

// What those stages share.
mod call;
mod config;
mod dialect;
mod sandbox;
mod schema;
#[cfg(feature = "postgres")]
mod shared;
mod text;
mod threads;

#[cfg(feature = "mcp")]
pub mod mcp;

#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;

pub use admission::Capacity;
pub use analysis::{Analysis, Clause, ColumnName, ColumnUse, Output, Role, StatementKind, TableUse};
pub use audit::{Audit, AuditRecord, AuditSink};
pub use config::{ConfigError, Datasource, Org, Plugin, Scope};
pub use cordon::{Builder, Cordon, DatasourceInfo, Listing, Request};
pub use dialect::Dialect;
pub use envelope::{
    Applied, Certainty, Class, Data, Envelope, Limit, Refusal, RefusalKind, Severity, Status, Usage, Value, Verdict,
};
pub use gates::{Action, Gate, GateInput, Tier, policy};
pub use limits::{BoxError, Limits, LimitsProvider, OnRowLimit, Overrides, PinnedLimits};
pub use schema::{ColumnInfo, ForeignKey, Schema, SchemaFilter, TableInfo, TableKind};
