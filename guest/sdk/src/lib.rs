//! Write a sqlcordon gate as one function.
//!
//! ```
//! use sqlcordon_gate::{NoSettings, Query, Verdict};
//!
//! fn check(query: &Query, _: &NoSettings) -> Vec<Verdict> {
//!     let verdict = || Verdict::governance("star", "the query selects *", "Name the columns that you need.");
//!     query.has_star.then(verdict).into_iter().collect()
//! }
//!
//! sqlcordon_gate::gate!(check);
//! # assert!(check(&Query::new("SELECT 1"), &NoSettings {}).is_empty());
//! ```
//!
//! The settings can be any type that serde reads. If they do not fit it, the host does not start.

#[doc(hidden)]
pub mod bindings {
    wit_bindgen::generate!({
        path: "wit",
        pub_export_macro: true,
        default_bindings_module: "sqlcordon_gate::bindings",
        additional_derives: [PartialEq],
    });
}

use std::cell::OnceCell;
use std::fmt;
use std::ops::Deref;

pub use bindings::exports::sqlcordon::gate::rules::{Certainty, Severity, Verdict, VerdictClass};
use bindings::sqlcordon::gate::query as host;
pub use host::{CallLimits, ColumnName, ColumnUse, Output, TableUse};

/// The statement that is being checked. `wit/gate.wit` explains each field.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Query {
    pub sql: String,
    pub dialect: String,
    pub org: String,
    pub datasource: String,
    pub tier: String,
    pub limits: CallLimits,
    pub kind: String,
    pub tables: Vec<TableUse>,
    pub columns: Lazy<ColumnUse>,
    pub functions: Vec<String>,
    pub outputs: Lazy<Output>,
    pub has_star: bool,
    pub has_limit: bool,
    pub unresolved: Option<String>,
}

impl Query {
    /// A query for a native test. Nothing is read from `sql`: set the facts that the test needs.
    pub fn new(sql: &str) -> Self {
        Self {
            sql: sql.into(),
            dialect: "sqlite".into(),
            org: "default".into(),
            datasource: "test".into(),
            tier: "warn".into(),
            limits: CallLimits { timeout_ms: 30_000, max_rows: 1000, max_result_bytes: 1 << 20 },
            kind: "query".into(),
            tables: Vec::new(),
            columns: Vec::new().into(),
            functions: Vec::new(),
            outputs: Vec::new().into(),
            has_star: false,
            has_limit: false,
            unresolved: None,
        }
    }

    /// Adds a table that is read without a WHERE clause.
    pub fn reading(mut self, table: &str) -> Self {
        self.tables.push(TableUse { name: table.into(), is_filtered: false });
        self
    }

    /// Adds a table that is read with a WHERE clause.
    pub fn filtering(mut self, table: &str) -> Self {
        self.tables.push(TableUse { name: table.into(), is_filtered: true });
        self
    }

    fn from_host() -> Self {
        Self {
            sql: host::sql(),
            dialect: host::dialect(),
            org: host::org(),
            datasource: host::datasource(),
            tier: host::tier(),
            limits: host::limits(),
            kind: host::kind(),
            tables: host::tables(),
            columns: Lazy::new(host::columns),
            functions: host::functions(),
            outputs: Lazy::new(host::outputs),
            has_star: host::has_star(),
            has_limit: host::has_limit(),
            unresolved: host::unresolved(),
        }
    }
}

/// A list that is fetched from the host when it is first read, since that takes longer than most checks.
/// It reads like a slice. A test makes one from a `Vec`, with `into()`.
#[derive(Clone)]
pub struct Lazy<T> {
    items: OnceCell<Vec<T>>,
    fetch: fn() -> Vec<T>,
}

impl<T> Lazy<T> {
    fn new(fetch: fn() -> Vec<T>) -> Self {
        Self { items: OnceCell::new(), fetch }
    }
}

impl<T> Deref for Lazy<T> {
    type Target = [T];

    fn deref(&self) -> &[T] {
        self.items.get_or_init(self.fetch)
    }
}

impl<T: fmt::Debug> fmt::Debug for Lazy<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.deref().fmt(f)
    }
}

impl<'a, T> IntoIterator for &'a Lazy<T> {
    type Item = &'a T;
    type IntoIter = std::slice::Iter<'a, T>;

    fn into_iter(self) -> Self::IntoIter {
        self.iter()
    }
}

impl<T> From<Vec<T>> for Lazy<T> {
    fn from(items: Vec<T>) -> Self {
        Self { items: items.into(), fetch: Vec::new }
    }
}

/// Each verdict starts as provable, and of medium severity.
impl Verdict {
    /// The statement could do harm, and is refused.
    pub fn safety(rule: &str, detail: impl Into<String>, remediation: impl Into<String>) -> Self {
        Self { verdict_class: VerdictClass::Safety, ..Self::governance(rule, detail, remediation) }
    }

    /// The statement could reveal protected data. It is refused, unless [`Self::mask`] names columns.
    pub fn data_protection(rule: &str, detail: impl Into<String>, remediation: impl Into<String>) -> Self {
        Self { verdict_class: VerdictClass::DataProtection, ..Self::governance(rule, detail, remediation) }
    }

    /// The statement breaks a house rule. That is a warning, until the tier is `enforce`.
    pub fn governance(rule: &str, detail: impl Into<String>, remediation: impl Into<String>) -> Self {
        Self {
            verdict_class: VerdictClass::Governance,
            rule: rule.into(),
            severity: Severity::Medium,
            certainty: Certainty::Provable,
            detail: detail.into(),
            remediation: remediation.into(),
            sql: None,
            columns: Vec::new(),
        }
    }

    /// Sets how much it matters.
    pub fn severity(self, severity: Severity) -> Self {
        Self { severity, ..self }
    }

    /// Sets how sure the gate is.
    pub fn certainty(self, certainty: Certainty) -> Self {
        Self { certainty, ..self }
    }

    /// Offers a statement in place of the caller's. The gate must be content with that one.
    pub fn rewrite(self, sql: impl Into<String>) -> Self {
        Self { sql: Some(sql.into()), ..self }
    }

    /// Masks the result's columns at these places in [`Query::outputs`].
    pub fn mask(self, columns: impl IntoIterator<Item = usize>) -> Self {
        Self { columns: columns.into_iter().map(|place| place as u32).collect(), ..self }
    }
}

/// The settings of a gate that has none.
#[derive(Clone, Copy, Debug, Default, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoSettings {}

/// Writes a line to the host's log, or in a native test to standard error.
pub fn log(line: &str) {
    if cfg!(target_arch = "wasm32") { bindings::sqlcordon::gate::log::write(line) } else { eprintln!("{line}") }
}

/// Exports `fn(&Query, &Settings) -> Vec<Verdict>` as a gate, with the name, version and description
/// in `Cargo.toml`.
#[macro_export]
macro_rules! gate {
    ($check:path) => {
        const _: () = {
            use $crate::bindings::exports::sqlcordon::gate::rules;

            #[cfg_attr(not(target_arch = "wasm32"), allow(dead_code))]
            struct Gate;

            impl rules::Guest for Gate {
                fn describe() -> rules::Metadata {
                    $crate::glue::log_panics();
                    rules::Metadata {
                        name: env!("CARGO_PKG_NAME").into(),
                        version: env!("CARGO_PKG_VERSION").into(),
                        description: env!("CARGO_PKG_DESCRIPTION").into(),
                    }
                }

                fn validate(settings: String) -> Result<(), String> {
                    $crate::glue::settings_of($check, &settings).map(drop)
                }

                fn check(settings: String) -> Result<Vec<rules::Verdict>, String> {
                    $crate::glue::run($check, &settings)
                }
            }

            // Nothing is exported natively, where the check would then count as dead code.
            _ = $check;
            #[cfg(target_arch = "wasm32")]
    $crate::bindings::export!(Gate with_types_in $crate::bindings);
        };
    };
}

#[doc(hidden)]
pub mod glue {
    use serde::de::DeserializeOwned;

    use super::{Query, Verdict, log};

    type Check<S> = fn(&Query, &S) -> Vec<Verdict>;

    /// `describe` calls it too. The host runs that ahead of a check, which then finds this page of memory mapped.
    pub fn log_panics() {
        std::panic::set_hook(Box::new(|panic| log(&panic.to_string())));
    }

    pub fn settings_of<S: DeserializeOwned>(_check: Check<S>, json: &str) -> Result<S, String> {
        // Through a value, so that an error gives no line and column of a text that the operator never saw.
        serde_json::from_str(json).and_then(serde_json::from_value).map_err(|error| error.to_string())
    }

    pub fn run<S: DeserializeOwned>(check: Check<S>, json: &str) -> Result<Vec<Verdict>, String> {
        log_panics();
        let settings = serde_json::from_str(json).map_err(|error| error.to_string())?;
        Ok(check(&Query::from_host(), &settings))
    }
}
