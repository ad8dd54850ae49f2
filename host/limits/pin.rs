//! One answer of the provider, from which the limits of one or several statements follow.

use std::sync::Arc;

use super::{Key, Limits, Origin, Overrides};

/// An organisation's limits at one moment, from [`Cordon::pin`](crate::Cordon::pin).
///
/// Give it to [`Request::pinned`](crate::Request::pinned) to run several statements under the same numbers.
#[derive(Clone, Debug)]
pub struct PinnedLimits {
    pub(crate) org: Arc<str>,
    pub(crate) deployment: Limits,
    pub(crate) organisation: Overrides,
    /// False if the organisation's settings could not be read, so that a call must ask again.
    pub(crate) is_complete: bool,
    /// What the user of a one-shot command typed, which nothing may exceed.
    pub(crate) ceiling: Overrides,
}

impl PinnedLimits {
    /// The organisation that they belong to.
    pub fn org(&self) -> &str {
        &self.org
    }

    /// The limits on a datasource that has none of its own.
    pub fn limits(&self) -> Limits {
        self.on(&Overrides::new())
    }

    pub(crate) fn on(&self, datasource: &Overrides) -> Limits {
        Limits(Key::ALL.map(|key| {
            let candidates = [
                self.ceiling.get(key).map(|setting| (setting, Origin::Flag)),
                self.organisation.get(key).map(|setting| (setting, Origin::Organisation)),
                datasource.get(key).map(|setting| (setting, Origin::Datasource)),
            ];
            let smallest = candidates.into_iter().flatten().min_by_key(|(setting, _)| *setting);
            smallest.unwrap_or(self.deployment.0[key as usize])
        }))
    }
}
