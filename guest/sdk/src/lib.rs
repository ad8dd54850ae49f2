//! Write a sqlcordon gate as one function.
//!
//! ```
//! use sqlcordon_gate::{NoSettings, Query, Verdict};
//!
//! fn check(query: &Query, _: &NoSettings) -> Vec<Verdict> {
//!     let verdict = || Verdict::governance("star", "the query selects *", "Name the columns that you need.");
//!     query.has_star().then(verdict).into_iter().collect()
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

pub use bindings::exports::sqlcordon::gate::rules::{Certainty, Severity, Verdict, VerdictClass};
use bindings::sqlcordon::gate::query as host;
pub use host::{CallLimits, ColumnName, ColumnUse, Output, TableUse};

/// Gives each fact a method that reads it, and one that sets it in a native test.
macro_rules! facts {
    ($($(#[$doc:meta])* $name:ident, $setter:ident: $kept:ty as $shown:ty = $show:expr;)*) => {
        /// The statement that is being checked. A fact is fetched from the host when it is first read.
        #[derive(Clone)]
        pub struct Query {
            $($name: OnceCell<$kept>,)*
        }

        impl Query {
            fn unread() -> Self {
                Self { $($name: OnceCell::new(),)* }
            }

            $(
                $(#[$doc])*
                pub fn $name(&self) -> $shown {
                    $show(self.$name.get_or_init(host::$name))
                }

                #[doc = concat!("Sets [`Self::", stringify!($name), "`], in a native test.")]
                pub fn $setter(self, value: impl Into<$kept>) -> Self {
                    Self { $name: value.into().into(), ..self }
                }
            )*
        }

        impl fmt::Debug for Query {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.debug_struct("Query")$(.field(stringify!($name), &self.$name()))*.finish()
            }
        }
    };
}

facts! {
    /// The statement. It has passed the built-in gates.
    sql, with_sql: String as &str = String::as_str;
    /// Such as `sqlite` or `postgres`.
    dialect, with_dialect: String as &str = String::as_str;
    /// The calling organisation.
    org, with_org: String as &str = String::as_str;
    /// The datasource's name.
    datasource, with_datasource: String as &str = String::as_str;
    /// `warn`, `recommend` or `enforce`. The host applies it, so most gates need not look.
    tier, with_tier: String as &str = String::as_str;
    /// The limits that the statement will run under.
    limits, with_limits: CallLimits as CallLimits = Clone::clone;
    /// `query`, `explain` or `show`.
    kind, with_kind: String as &str = String::as_str;
    /// Each place where a table or view is read.
    tables, with_tables: Vec<TableUse> as &[TableUse] = Vec::as_slice;
    /// Each way in which a column of those is used.
    columns, with_columns: Vec<ColumnUse> as &[ColumnUse] = Vec::as_slice;
    /// The functions that it calls, in lower case and without their schema.
    functions, with_functions: Vec<String> as &[String] = Vec::as_slice;
    /// The result's columns, as far as they are known.
    outputs, with_outputs: Vec<Output> as &[Output] = Vec::as_slice;
    /// Whether a select list has `*` or `t.*`.
    has_star, with_star: bool as bool = Clone::clone;
    /// Whether the outermost query has LIMIT, FETCH or TOP.
    has_limit, with_limit: bool as bool = Clone::clone;
    /// What the host could not resolve, if anything. The lists may then be incomplete.
    unresolved, with_unresolved: Option<String> as Option<&str> = Option::as_deref;
}

impl Query {
    /// A query for a native test. Nothing is read from `sql`: set the facts that the test needs.
    pub fn new(sql: &str) -> Self {
        Self::unread()
            .with_sql(sql)
            .with_dialect("sqlite")
            .with_org("default")
            .with_datasource("test")
            .with_tier("warn")
            .with_limits(CallLimits { timeout_ms: 30_000, max_rows: 1000, max_result_bytes: 1 << 20 })
            .with_kind("query")
            .with_tables([])
            .with_columns([])
            .with_functions([])
            .with_outputs([])
            .with_star(false)
            .with_limit(false)
            .with_unresolved(None)
    }

    /// Adds a table that is read without a WHERE clause.
    pub fn reading(self, table: &str) -> Self {
        self.using(TableUse { name: table.into(), is_filtered: false })
    }

    /// Adds a table that is read with a WHERE clause.
    pub fn filtering(self, table: &str) -> Self {
        self.using(TableUse { name: table.into(), is_filtered: true })
    }

    fn using(self, table: TableUse) -> Self {
        let tables = [self.tables(), &[table]].concat();
        self.with_tables(tables)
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
                    $crate::glue::warm_up();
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

    /// The host runs `describe` ahead of a check, which then finds the pages of its statics and its stack mapped.
    pub fn warm_up() {
        log_panics();
        std::hint::black_box(&mut [0_u64]);
    }

    fn log_panics() {
        std::panic::set_hook(Box::new(|panic| log(&panic.to_string())));
    }

    pub fn settings_of<S: DeserializeOwned>(_check: Check<S>, json: &str) -> Result<S, String> {
        // Through a value, so that an error gives no line and column of a text that the operator never saw.
        serde_json::from_str(json).and_then(serde_json::from_value).map_err(|error| error.to_string())
    }

    pub fn run<S: DeserializeOwned>(check: Check<S>, json: &str) -> Result<Vec<Verdict>, String> {
        log_panics();
        let settings = serde_json::from_str(json).map_err(|error| error.to_string())?;
        Ok(check(&Query::unread(), &settings))
    }
}
