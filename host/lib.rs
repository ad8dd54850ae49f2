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
//!
//! The only foreign types in this API are those of `serde` 1, `serde_json` 1 and `tokio` 1.

#![cfg_attr(
    not(all(feature = "cli", feature = "mcp", feature = "oci", feature = "all-engines")),
    allow(dead_code, unused_imports, reason = "some internals serve only those")
)]

// A module uses only those that are listed after it. A test holds this.
#[cfg(feature = "cli")]
#[doc(hidden)]
pub mod cli;

#[cfg(feature = "mcp")]
mod admin;

#[cfg(feature = "mcp")]
pub mod mcp;

#[cfg(feature = "mcp")]
mod http;

mod cordon;

mod tenants;

mod config;

// The stages of a call. Each is given its work by `cordon`.
mod audit;

mod own_sqlite;

mod mistakes;

mod engine;

mod confine;

mod gates;

mod analysis;

// What the stages share.
mod call;

mod admission;

mod caller;

mod token;

mod schema;

mod input;

mod envelope;

mod sandbox;

mod limits;

mod callback;
mod dialect;
#[cfg(test)]
mod fuzzing;
mod health;
#[cfg(test)]
mod layering;
mod os;
mod secure_url;
mod semaphore;
mod text;
mod threads;

pub use admission::Capacity;
pub use analysis::{Analysis, Clause, ColumnName, ColumnUse, Output, Role, StatementKind, TableUse};
pub use audit::{Audit, AuditRecord, AuditSink};
pub use callback::BoxError;
pub use config::{ConfigError, Datasource, Org, Per, Quota, Rate, UserRole};
pub use cordon::{Builder, Cordon, DatasourceInfo, Listing, Request};
pub use dialect::Dialect;
pub use engine::Isolation;
pub use envelope::{
    Applied, Certainty, Class, Data, Envelope, Limit, Refusal, RefusalKind, Severity, Status, Usage, Value, Verdict,
};
pub use gates::{Action, Gate, GateInput, Plugin, Scope, Tier, policy};
pub use input::{Attribute, Param};
pub use limits::{Limits, LimitsProvider, OnRowLimit, Overrides, PinnedLimits};
pub use schema::{ColumnInfo, ForeignKey, Schema, SchemaFilter, TableInfo, TableKind};
pub use tenants::{OrgProvider, QuotaLeft};
