//! The organisations that are not in the config file, and what each organisation has used.

mod counts;
mod meter;
mod provided;
mod store;
mod stored;
mod sync;

pub(crate) use counts::Amounts;
pub(crate) use meter::Meter;
pub use meter::QuotaLeft;
pub use provided::OrgProvider;
pub(crate) use provided::ProvidedOrgs;
pub(crate) use store::Store;
pub(crate) use stored::{OwnedToken, StoredOrgs};

use crate::envelope::{Refusal, RefusalKind};

/// The most organisations, and the most tokens, that a host keeps in memory.
const MOST_CACHED: usize = 10_000;

/// What decides about a caller could not be read. The log has been told why.
#[derive(Debug)]
pub(crate) struct Unavailable;

impl From<Unavailable> for Refusal {
    fn from(_: Unavailable) -> Self {
        let reason = "your organisation's settings or usage cannot be read just now";
        Self::new(RefusalKind::StoreUnavailable, reason, "Try again in a minute. If it stays, tell the operator.")
    }
}
