//! Judges a statement before it runs. Gates give verdicts, and the policy decides.

mod access;
mod added;
mod column_scope;
mod estimate;
mod functions;
mod judge;
mod plugin;
mod policy;
mod read_only;
mod recon;
mod result;
mod review;
mod row_filters;
mod scope;
mod sensitive;
mod star;
mod table_scope;
mod types;
mod unparsed;
mod visibility;

use std::sync::{Arc, OnceLock};

pub(crate) use access::Access;
pub(crate) use added::AddedGate;
pub(crate) use estimate::Estimate;
pub(crate) use functions::FunctionLists;
pub use plugin::Plugin;
pub(crate) use plugin::{Audience, CompiledGate, WasmGate};
pub use policy::{Action, Tier, policy};
pub(crate) use review::{Approval, Review, Reviewed};
pub use scope::Scope;
pub(crate) use visibility::{Scopes, Visibility, may_be_internal};

use crate::analysis::{Analysis, Structure};
use crate::callback::BoxError;
use crate::dialect::Dialect;
use crate::envelope::Verdict;
use crate::limits::Limits;
use crate::schema::Written;

/// A rule of one's own. It sees only statements that the built-in gates let through, and can only tighten.
///
/// ```
/// use sqlcordon::{BoxError, Class, Gate, GateInput, Verdict};
///
/// struct NoFullScans;
///
/// impl Gate for NoFullScans {
///     fn name(&self) -> &str {
///         "no-full-scans"
///     }
///
///     fn check(&self, input: &GateInput<'_>) -> Result<Vec<Verdict>, BoxError> {
///         let unfiltered = input.analysis.tables.iter().filter(|table| !table.is_filtered);
///         let detail = unfiltered.map(|table| format!("{} is read whole", table.name));
///         Ok(detail.map(|detail| Verdict::new(Class::Governance, "full-scan", detail, "Add a WHERE.")).collect())
///     }
/// }
///
/// // To test it, check statements on a datasource that has no database.
/// # use sqlcordon::{Audit, Cordon, Datasource, Dialect, Request};
/// # #[tokio::main]
/// # async fn main() -> Result<(), BoxError> {
/// # let folder = tempfile::tempdir()?;
/// let cordon = Cordon::builder()
///     .datasource(Datasource::offline("test", Dialect::Postgres))
///     .audit(Audit::sqlite(folder.path().join("audit.sqlite")))
///     .gate(NoFullScans)
///     .build()?;
/// assert_eq!(cordon.check(Request::new("SELECT * FROM t")).await.warnings[0].rule, "full-scan");
/// # Ok(())
/// # }
/// ```
pub trait Gate: Send + Sync + 'static {
    /// Names it in verdicts and refusals.
    fn name(&self) -> &str;

    /// Gives no verdict for a statement that is fine. If it fails or panics, the call gets `gate_error`.
    ///
    /// It runs on a worker thread, and holds the call's slot until it returns: nothing can interrupt it.
    fn check(&self, input: &GateInput<'_>) -> Result<Vec<Verdict>, BoxError>;
}

/// What a gate is shown.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct GateInput<'a> {
    /// The statement.
    pub sql: &'a str,
    /// Its dialect.
    pub dialect: Dialect,
    /// The calling organisation.
    pub org: &'a str,
    /// The datasource's name.
    pub datasource: &'a str,
    /// The tier that verdicts will be judged by.
    pub tier: Tier,
    /// The call's pinned limits.
    pub limits: &'a Limits,
    /// What the statement does.
    pub analysis: &'a Analysis,
    pub(crate) subject: &'a Arc<Subject>,
    pub(crate) review: &'a Arc<Review>,
}

/// A statement as the gates know it.
pub(crate) struct Subject {
    pub(crate) sql: Arc<str>,
    pub(crate) analysis: Arc<Analysis>,
    /// It is worked out when a plugin first reads it.
    structure: OnceLock<Structure>,
}

/// How a gate failed, in our own words, which the caller may therefore see.
#[derive(Debug, thiserror::Error)]
#[error("{0}")]
struct GateFailure(String);

/// A built-in gate. They run in this order, and the first rejection ends the review: a later gate's
/// answer could otherwise show whether a hidden name exists.
type BuiltIn = (&'static str, fn(&GateInput<'_>) -> Option<Verdict>);

const BUILT_IN: &[BuiltIn] = &[
    ("read-only", read_only::check),
    ("table-scope", unparsed::check),
    ("table-scope", table_scope::check),
    ("recon", recon::check),
    ("table-scope", types::check),
    ("star", star::check),
    ("column-scope", column_scope::check),
    ("sensitive", sensitive::check),
];

impl<'a> GateInput<'a> {
    fn new(review: &'a Arc<Review>, subject: &'a Arc<Subject>, own_tier: Option<Tier>) -> Self {
        Self {
            sql: &subject.sql,
            dialect: review.dialect,
            org: &review.call.caller.org,
            datasource: &review.datasource,
            tier: own_tier.unwrap_or(review.tier),
            limits: &review.call.limits,
            analysis: &subject.analysis,
            subject,
            review,
        }
    }

    fn written(&self) -> Written<'_> {
        Written { sql: self.sql, dialect: self.dialect }
    }

    /// None where there is no scope, and so nothing for most built-in gates to do.
    fn visibility(&self) -> Option<&Arc<Visibility>> {
        self.review.visibility.as_ref()
    }
}
