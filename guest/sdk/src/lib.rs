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

/// The types and the imports. It also declares that a gate exports `rules`.
#[doc(hidden)]
pub mod bindings {
    wit_bindgen::generate!({ path: "wit", world: "gate", additional_derives: [PartialEq] });
}

/// The macros that export `rules`, and for some gates `results` too.
#[doc(hidden)]
pub mod exporting {
    wit_bindgen::generate!({
        path: "wit",
        world: "result-gate",
        pub_export_macro: true,
        with: {
            "sqlcordon:gate/query@1.1.0": crate::bindings::sqlcordon::gate::query,
            "sqlcordon:gate/log@1.1.0": crate::bindings::sqlcordon::gate::log,
            "sqlcordon:gate/row-filters@1.1.0": crate::bindings::sqlcordon::gate::row_filters,
            "sqlcordon:gate/rows@1.1.0": crate::bindings::sqlcordon::gate::rows,
            "sqlcordon:gate/rules@1.1.0/verdict": crate::Verdict,
            "sqlcordon:gate/rules@1.1.0/verdict-class": crate::VerdictClass,
            "sqlcordon:gate/rules@1.1.0/severity": crate::Severity,
            "sqlcordon:gate/rules@1.1.0/certainty": crate::Certainty,
        },
    });
}

#[doc(hidden)]
pub mod glue;
mod query;
mod rows;
mod verdict;

pub use bindings::exports::sqlcordon::gate::rules::{Certainty, Severity, Verdict, VerdictClass};
pub use bindings::sqlcordon::gate::query::{
    Aggregate, Attribute, AttributeValue, CallLimits, ColumnName, ColumnUse, Condition, GroupKey, Grouping, Join,
    JoinKey, KeySide, Operand, Output, PlanEstimate, Source, TableName, TableUse,
};
pub use bindings::sqlcordon::gate::rows::Value;
pub use query::Query;
pub use rows::Rows;

/// In a native test there is no host to call.
const HAS_HOST: bool = cfg!(target_arch = "wasm32");

/// The settings of a gate that has none.
#[derive(Clone, Copy, Debug, Default, serde::Deserialize)]
#[serde(deny_unknown_fields)]
pub struct NoSettings {}

/// Writes a line to the host's log, or in a native test to standard error.
pub fn log(line: &str) {
    if HAS_HOST { bindings::sqlcordon::gate::log::write(line) } else { eprintln!("{line}") }
}

/// Exports `fn(&Query, &Settings) -> Vec<Verdict>` as a gate, with the name, version and description
/// in `Cargo.toml`.
///
/// A second function, `fn(&Query, &mut Rows, &Settings) -> Vec<Verdict>`, checks results.
#[macro_export]
macro_rules! gate {
    ($check:path) => {
        const _: () = {
            $crate::implement_rules!($check);
            #[cfg(target_arch = "wasm32")]
    rules::__export_sqlcordon_gate_rules_1_1_0_cabi!(Gate with_types_in rules);
        };
    };
    ($check:path, $check_result:path) => {
        const _: () = {
            $crate::implement_rules!($check);

            impl $crate::exporting::exports::sqlcordon::gate::results::Guest for Gate {
                fn check(settings: String) -> Result<Vec<$crate::Verdict>, String> {
                    $crate::glue::run_on_result($check, $check_result, &settings)
                }
            }

            _ = $check_result;
            #[cfg(target_arch = "wasm32")]
    $crate::exporting::export!(Gate with_types_in $crate::exporting);
        };
    };
}
