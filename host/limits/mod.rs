//! The first stage of a call: deciding, once, every number that will bound it.

mod key;
mod overrides;
mod pin;
mod provider;
mod stop;

use std::time::Duration;

use serde::Serialize;

pub use key::OnRowLimit;
pub(crate) use key::{Key, Setting};
pub use overrides::Overrides;
pub use pin::PinnedLimits;
pub use provider::LimitsProvider;
pub(crate) use provider::Provider;
pub(crate) use stop::{Deadline, Stop, Stopped};

/// A row is held whole before its values are cut.
const LARGEST_ROW_TO_CUT: u64 = 16 * bytesize::MIB;
/// What a gate is shown of a result beyond `max_result_bytes`. It must read all that in its own time.
const MORE_FOR_GATES: u64 = 4 * bytesize::MIB;

/// A value for every limit. It serialises with the keys and notation of the config file.
#[derive(Clone, Debug)]
pub struct Limits([(Setting, Origin); Key::ALL.len()]);

/// Where a limit's value came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Origin {
    Default,
    Config,
    Environment,
    Flag,
    Organisation,
    Datasource,
    Role,
}

impl Origin {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Default => "default",
            Self::Config => "config",
            Self::Environment => "environment",
            Self::Flag => "flag",
            Self::Organisation => "organisation",
            Self::Datasource => "datasource",
            Self::Role => "role",
        }
    }
}

impl Limits {
    /// The built-in defaults.
    pub fn recommended() -> Self {
        Self(Key::ALL.map(|key| (key.recommended(), Origin::Default)))
    }

    /// For our own statements, which a caller's caps must not cut short.
    pub(crate) fn without_caps(self) -> Self {
        let caps = Overrides::new().max_rows(key::MOST_ROWS).max_result_bytes(256 << 20);
        self.replaced_by(&caps.set(Key::MaxCellBytes.name(), "none").set(Key::MaxFuel.name(), "none"), Origin::Default)
    }

    /// For rows that a gate reads first. It gets whole values, and enough of them that what it removes makes room.
    pub(crate) fn before_caps(self) -> Self {
        let bytes = (self.max_result_bytes() + MORE_FOR_GATES).clamp(self.largest_row(), i64::MAX as u64);
        let caps = Overrides::new().max_result_bytes(bytes);
        self.replaced_by(&caps.set(Key::MaxCellBytes.name(), "none"), Origin::Default)
    }

    /// For looking at a slow query's plan, which happens beside the query and outside its share of the host.
    pub(crate) fn for_plans() -> Self {
        Self::recommended().replaced_by(&Overrides::new().max_memory(32 << 20).max_fuel(100_000_000), Origin::Default)
    }

    /// The time for the whole call.
    pub fn timeout(&self) -> Duration {
        match self.get(Key::Timeout) {
            Setting::Time(time) => time,
            _ => unreachable!("a timeout is parsed as a time"),
        }
    }

    /// The most rows returned.
    pub fn max_rows(&self) -> u64 {
        self.amount(Key::MaxRows)
    }

    /// What happens to a result with more rows.
    pub fn on_row_limit(&self) -> OnRowLimit {
        match self.get(Key::OnRowLimit) {
            Setting::Overflow(action) => action,
            _ => unreachable!("on_row_limit is parsed as an action"),
        }
    }

    /// The most bytes that the rows take as compact JSON.
    pub fn max_result_bytes(&self) -> u64 {
        self.amount(Key::MaxResultBytes)
    }

    /// The length at which a value is cut, if there is one.
    pub fn max_cell_bytes(&self) -> Option<u64> {
        self.amount_if_bounded(Key::MaxCellBytes)
    }

    /// The most bytes of text and blobs that a row may have before its values are cut.
    pub(crate) fn largest_row(&self) -> u64 {
        self.max_cell_bytes().map_or(0, |_| LARGEST_ROW_TO_CUT).max(self.max_result_bytes())
    }

    /// An embedded engine's memory for one query, in bytes.
    pub fn max_memory(&self) -> u64 {
        self.amount(Key::MaxMemory)
    }

    /// An embedded engine's temporary files for one query, in bytes.
    pub fn max_scratch(&self) -> u64 {
        self.amount(Key::MaxScratch)
    }

    /// SQLite's work for one query, if that is bounded.
    pub fn max_fuel(&self) -> Option<u64> {
        self.amount_if_bounded(Key::MaxFuel)
    }

    /// The most calls that the organisation runs at once.
    pub fn max_concurrent(&self) -> u64 {
        self.amount(Key::MaxConcurrent)
    }

    pub(crate) fn get(&self, key: Key) -> Setting {
        self.0[key as usize].0
    }

    pub(crate) fn origin(&self, key: Key) -> Origin {
        self.0[key as usize].1
    }

    /// Replaces each value that `overrides` has, up or down.
    pub(crate) fn replaced_by(self, overrides: &Overrides, origin: Origin) -> Self {
        Self(Key::ALL.map(|key| overrides.get(key).map_or(self.0[key as usize], |setting| (setting, origin))))
    }

    /// Takes each value of `overrides` that is stricter.
    pub(crate) fn lowered_by(self, overrides: &Overrides, origin: Origin) -> Self {
        let lower = |key: Key| overrides.get(key).filter(|setting| *setting < self.get(key));
        Self(Key::ALL.map(|key| lower(key).map_or(self.0[key as usize], |setting| (setting, origin))))
    }

    fn amount_if_bounded(&self, key: Key) -> Option<u64> {
        (self.get(key) != Setting::Unlimited).then(|| self.amount(key))
    }

    fn amount(&self, key: Key) -> u64 {
        match self.get(key) {
            Setting::Count(amount) | Setting::Bytes(amount) => amount,
            _ => unreachable!("{key:?} is parsed as an amount"),
        }
    }
}

/// By the values alone, wherever they came from.
impl PartialEq for Limits {
    fn eq(&self, other: &Self) -> bool {
        Key::ALL.into_iter().all(|key| self.get(key) == other.get(key))
    }
}

impl Serialize for Limits {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(Key::ALL.map(|key| (key.name(), self.get(key))))
    }
}
