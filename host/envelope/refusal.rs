//! Why a call was refused, and what its caller can do about it.

use std::fmt;
use std::time::Duration;

use serde::Serialize;

use super::Fix;
use crate::limits::{Key, Limits};

/// Why a call got no data. It never holds a stored value, a hidden name, a path or a secret.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, thiserror::Error)]
#[error("{kind}: {reason}")]
#[non_exhaustive]
pub struct Refusal {
    /// The class of fault.
    pub kind: RefusalKind,
    /// The limit that was hit, when the kind is `resource_limit`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub limit: Option<Limit>,
    /// What happened.
    pub reason: String,
    /// What to do next, and whether to retry.
    pub remediation: String,
    /// How long to wait, when the kind is `rate_limited` or `quota_exceeded`.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub retry_after_ms: Option<u64>,
    #[serde(skip)]
    pub(crate) is_retryable: bool,
    #[serde(skip)]
    pub(crate) spares_other_queries: bool,
    #[serde(skip)]
    pub(crate) fix: Option<&'static Fix>,
}

/// Declares an enum whose variants have fixed names in JSON.
macro_rules! named {
    ($(#[$doc:meta])* $name:ident { $($(#[$variant_doc:meta])* $variant:ident = $text:literal,)* }) => {
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize)]
        #[non_exhaustive]
        pub enum $name {
            $($(#[$variant_doc])* #[serde(rename = $text)] $variant,)*
        }

        impl $name {
            pub(crate) const ALL: &[Self] = &[$(Self::$variant),*];

            /// The name in JSON.
            pub fn as_str(self) -> &'static str {
                match self {
                    $(Self::$variant => $text,)*
                }
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str(self.as_str())
            }
        }
    };
}

named! {
    /// The class of a [`Refusal`]. Later releases may add more.
    RefusalKind {
        /// Not exactly one read-only statement, or a function with side effects.
        Permission = "permission",
        /// A table that is not in the caller's scope, whether or not it exists.
        TableOutOfScope = "table_out_of_scope",
        /// A column that is not in the caller's scope, whether or not it exists.
        ColumnOutOfScope = "column_out_of_scope",
        /// A `*` that covers hidden columns, or where stars are denied.
        SelectStar = "select_star",
        /// SQL that cannot be checked against the scope.
        UnscopableSql = "unscopable_sql",
        /// A question about the server's version, users, paths or settings.
        Recon = "recon",
        /// A use that could reveal a sensitive column.
        SensitiveColumns = "sensitive_columns",
        /// A house rule, under the tier `enforce`.
        Governance = "governance",
        /// A gate could not decide.
        GateError = "gate_error",
        /// A limit was hit; [`Refusal::limit`] says which.
        ResourceLimit = "resource_limit",
        /// Too many of the organisation's calls are waiting or have not been seen to stop, or the engine is not ready.
        Saturated = "saturated",
        /// The caller went away, the operator stopped the call or revoked its token, or the host is shutting down.
        Cancelled = "cancelled",
        /// The caller has no datasource of that name.
        UnknownDatasource = "unknown_datasource",
        /// The audit trail is required, and could not be written.
        AuditUnavailable = "audit_unavailable",
        /// A tool was called with arguments that it does not take, or the parameters do not fit the statement.
        InvalidRequest = "invalid_request",
        /// The engine could not compile the SQL.
        Syntax = "syntax",
        /// No such table or view.
        TableNotFound = "table_not_found",
        /// No such column.
        ColumnNotFound = "column_not_found",
        /// A value could not be computed: overflow, a bad cast, malformed JSON.
        Evaluation = "evaluation",
        /// The server refused the datasource's credentials.
        Auth = "auth",
        /// The server has no such database.
        Dsn = "dsn",
        /// The server cannot be reached, or the connection broke.
        Network = "network",
        /// The engine's library is not installed, or it lacks a collation, module or function that the database needs.
        DriverMissing = "driver_missing",
        /// The database file is missing, damaged or not a database.
        DatabaseFile = "database_file",
        /// What no other kind covers.
        Other = "other",
        /// The organisation calls more often than its rate allows.
        RateLimited = "rate_limited",
        /// The organisation has used up its calls, run time or fuel for this period.
        QuotaExceeded = "quota_exceeded",
        /// The operator has switched the organisation off.
        Suspended = "suspended",
        /// The organisation's settings or usage could not be read.
        StoreUnavailable = "store_unavailable",
    }
}

named! {
    /// The limit behind a `resource_limit` refusal.
    Limit {
        /// `timeout`.
        Timeout = "timeout",
        /// `max_fuel`.
        Fuel = "fuel",
        /// `max_memory`.
        Memory = "memory",
        /// `max_scratch`.
        Scratch = "scratch",
        /// The guest's call stack.
        Stack = "stack",
        /// `max_rows`, with `on_row_limit = "refuse"`.
        Rows = "rows",
        /// `max_result_bytes`, when not one row fits.
        ResultBytes = "result_bytes",
        /// The fixed bounds on the length and nesting of SQL, and on its parameters.
        SqlSize = "sql_size",
        /// BigQuery's `max_bytes_billed`.
        Cost = "cost",
    }
}

const DO_LESS: &str = "Make the query do less: filter on indexed columns, give every join a condition, and give \
                       every recursive CTE an end.";

impl Refusal {
    /// Whether the same call may succeed later, with nothing changed. The remediation says when.
    pub fn is_retryable(&self) -> bool {
        self.is_retryable
    }

    pub(crate) fn new(kind: RefusalKind, reason: impl Into<String>, remediation: impl Into<String>) -> Self {
        use RefusalKind::*;

        let is_retryable = matches!(kind, Saturated | Cancelled | AuditUnavailable | StoreUnavailable | Network);
        Self {
            kind,
            limit: None,
            reason: reason.into(),
            remediation: remediation.into(),
            retry_after_ms: None,
            is_retryable,
            spares_other_queries: false,
            fix: None,
        }
    }

    pub(crate) fn exceeded(limit: Limit, reason: impl Into<String>, remediation: impl Into<String>) -> Self {
        Self { limit: Some(limit), ..Self::new(RefusalKind::ResourceLimit, reason, remediation) }
    }

    /// For a fault that may pass, though its kind seldom does. The remediation must say when to retry.
    pub(crate) fn retryable(self) -> Self {
        Self { is_retryable: true, ..self }
    }

    pub(crate) fn retry_after(self, wait: Duration) -> Self {
        Self { retry_after_ms: Some(wait.as_nanos().div_ceil(1_000_000) as u64), ..self.retryable() }
    }

    /// For a fault in one part of a datasource, though its kind is mostly about the whole.
    pub(crate) fn sparing_other_queries(self) -> Self {
        Self { spares_other_queries: true, ..self }
    }

    /// Where a retry is of no use, the remediation ends by saying so.
    pub(crate) fn advise_against_retrying(&mut self) {
        use RefusalKind::*;

        let advice = match self.kind {
            _ if self.is_retryable => return,
            _ if self.limit == Some(Limit::Timeout) => "The same query will probably fail again.",
            Auth | Dsn | Network | DriverMissing | DatabaseFile | GateError if !self.spares_other_queries => {
                "Until that is mended, every query on this datasource will fail."
            }
            Suspended | Cancelled => "Until then, every call will fail.",
            Evaluation => "On the same data, the same query will fail again.",
            UnknownDatasource | InvalidRequest => "The same call will fail again.",
            _ => "The same query will fail again.",
        };
        let stop = if self.remediation.ends_with(['.', '!', '?']) { "" } else { "." };
        self.remediation += &format!("{stop} {advice}");
    }

    pub(crate) fn out_of_time(limits: &Limits, advice: Option<&str>) -> Self {
        Self::exceeded(
            Limit::Timeout,
            format!("query exceeded {}", limits.get(Key::Timeout)),
            advice.unwrap_or(DO_LESS),
        )
    }

    pub(crate) fn cancelled() -> Self {
        let remediation = "Nothing was changed. Send the query again if you still need its result.";
        Self::new(RefusalKind::Cancelled, "the call was cancelled", remediation)
    }

    pub(crate) fn suspended() -> Self {
        Self::new(RefusalKind::Suspended, "your organisation is suspended", "Ask the operator to switch it on again.")
    }

    pub(crate) fn revoked(reason: &str) -> Self {
        Self {
            is_retryable: false,
            ..Self::new(RefusalKind::Cancelled, reason, "Ask the operator for new credentials.")
        }
    }

    pub(crate) fn out_of_fuel(limits: &Limits) -> Self {
        Self::exceeded(Limit::Fuel, format!("query exceeded {} units of fuel", limits.get(Key::MaxFuel)), DO_LESS)
    }

    pub(crate) fn out_of_memory(limits: &Limits) -> Self {
        Self::exceeded(
            Limit::Memory,
            format!("query exceeded {} of memory", limits.get(Key::MaxMemory)),
            "Build smaller values: take substr() of long text, and concatenate or collect fewer rows into one \
             value.",
        )
    }

    pub(crate) fn out_of_scratch(limits: &Limits) -> Self {
        Self::exceeded(
            Limit::Scratch,
            format!("query exceeded {} of scratch space", limits.get(Key::MaxScratch)),
            "Filter rows and leave out wide columns before ORDER BY, GROUP BY or DISTINCT.",
        )
    }

    /// The engine would read or return something else than the analysis found.
    pub(crate) fn misjudged() -> Self {
        let reason = "the engine reads this statement in another way than it was checked";
        Self::new(RefusalKind::UnscopableSql, reason, "Write it in plainer SQL, and name each column with its table.")
    }

    pub(crate) fn unscopable(reason: impl Into<String>) -> Self {
        let remediation = "Write the query in plainer SQL, with ordinary joins, subqueries and named columns.";
        Self::new(RefusalKind::UnscopableSql, reason, remediation)
    }

    pub(crate) fn sql_too_large(reason: impl Into<String>) -> Self {
        let remediation = "Split it into smaller queries, nest less, and write long chains of OR as IN (…).";
        Self::exceeded(Limit::SqlSize, reason, remediation)
    }

    pub(crate) fn params_too_large(reason: impl Into<String>) -> Self {
        Self::exceeded(Limit::SqlSize, reason, "Spread the values over several calls.")
    }

    pub(crate) fn unfitting_params(reason: impl Into<String>) -> Self {
        let remediation = "Pass one parameter for each placeholder, in order.";
        Self::new(RefusalKind::InvalidRequest, reason, remediation)
    }

    pub(crate) fn param_count(expected: usize, given: usize) -> Self {
        Self::unfitting_params(format!("placeholders in the statement: {expected}; parameters given: {given}"))
    }

    pub(crate) fn not_a_read(reason: impl Into<String>) -> Self {
        let remediation = "This datasource is read-only. Send one statement that only reads, such as a SELECT.";
        Self::new(RefusalKind::Permission, reason, remediation)
    }

    pub(crate) fn several_statements() -> Self {
        let remediation = "Send one reading statement in each call.";
        Self::new(RefusalKind::Permission, "the SQL holds more than one statement", remediation)
    }

    pub(crate) fn syntax(reason: impl Into<String>) -> Self {
        Self::new(RefusalKind::Syntax, reason, "Correct the SQL, in the dialect of this datasource's engine.")
    }

    pub(crate) fn no_statement() -> Self {
        Self::new(RefusalKind::Syntax, "the SQL holds no statement", "Send one statement, such as a SELECT.")
    }

    pub(crate) fn evaluation(reason: impl Into<String>) -> Self {
        let remediation = "Check the arguments, or guard the expression with CASE or WHERE so that it skips the \
                           values it cannot handle.";
        Self::new(RefusalKind::Evaluation, reason, remediation)
    }

    /// For a fault of which it is not known whether it will pass.
    pub(crate) fn other(reason: impl Into<String>) -> Self {
        let remediation = "The cause may be in the query or in the engine. If a simpler query fails too, give this \
                           call's audit_id to the operator.";
        Self::new(RefusalKind::Other, reason, remediation).retryable()
    }

    pub(crate) fn internal() -> Self {
        Self::other("sqlcordon failed while it handled the call")
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    fn documented_under(heading: &str) -> BTreeSet<&'static str> {
        let (_, section) = include_str!("../../docs/envelope.md").split_once(heading).unwrap();
        let rows = section.lines().take_while(|line| !line.starts_with('#'));
        rows.filter_map(|line| line.strip_prefix("| `")?.split('`').next()).collect()
    }

    #[test]
    fn the_documented_kinds_and_limits_are_those_that_the_code_emits() {
        let code = crate::text::source_of("");
        let kinds = RefusalKind::ALL.iter().filter(|kind| code.contains(&format!("RefusalKind::{kind:?}")));
        assert_eq!(kinds.map(|kind| kind.as_str()).collect::<BTreeSet<_>>(), documented_under("## Refusal kinds"));
        let limits = Limit::ALL.iter().filter(|limit| code.contains(&format!("Limit::{limit:?}")));
        assert_eq!(limits.map(|limit| limit.as_str()).collect::<BTreeSet<_>>(), documented_under("## Resource limits"));
    }
}
