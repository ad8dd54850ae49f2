//! Values for some of the limits, as one source gives them.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Deserializer};
use serde_json::Value as Json;

use super::key::{Key, OnRowLimit, Setting};

/// Values for some limits. The others keep the value that they have without it.
///
/// A setter never fails. An unusable value is a start-up error in a deployment's or datasource's
/// limits; from a [`LimitsProvider`](crate::LimitsProvider) it is skipped, with a warning.
///
/// ```
/// use std::time::Duration;
///
/// let limits = sqlcordon::Overrides::new().timeout(Duration::from_secs(2)).set("max_memory", "64MiB");
/// ```
#[derive(Clone, Debug, Default, PartialEq)]
#[must_use]
pub struct Overrides {
    usable: BTreeMap<Key, Setting>,
    /// What is wrong with each of the others, by the name that was given.
    unusable: BTreeMap<String, String>,
}

impl Overrides {
    /// Overrides nothing.
    pub fn new() -> Self {
        Self::default()
    }

    /// Sets a limit by its name in the config file, from a number or a text such as `"500ms"`.
    pub fn set(mut self, name: &str, value: impl Into<Json>) -> Self {
        let Some(key) = Key::named(name) else {
            let known = Key::ALL.map(Key::name).join(", ");
            self.unusable.insert(name.to_owned(), format!("{name:?} is not a limit; the limits are {known}"));
            return self;
        };
        self.usable.remove(&key);
        self.unusable.remove(name);
        match key.parse(&value.into()) {
            Ok(setting) => _ = self.usable.insert(key, setting),
            Err(problem) => _ = self.unusable.insert(name.to_owned(), problem),
        }
        self
    }

    /// Bounds the whole call: queue, gates, connecting, running and fetching.
    pub fn timeout(self, timeout: Duration) -> Self {
        self.set(Key::Timeout.name(), timeout.as_secs_f64())
    }

    /// Bounds the rows returned.
    pub fn max_rows(self, rows: u64) -> Self {
        self.set(Key::MaxRows.name(), rows)
    }

    /// Says what happens to a result with more rows.
    pub fn on_row_limit(self, action: OnRowLimit) -> Self {
        self.set(Key::OnRowLimit.name(), Setting::Overflow(action).to_string())
    }

    /// Bounds the rows as compact JSON.
    pub fn max_result_bytes(self, bytes: u64) -> Self {
        self.set(Key::MaxResultBytes.name(), bytes)
    }

    /// Cuts each longer value, at a character.
    pub fn max_cell_bytes(self, bytes: u64) -> Self {
        self.set(Key::MaxCellBytes.name(), bytes)
    }

    /// Bounds an embedded engine's memory, for each query.
    pub fn max_memory(self, bytes: u64) -> Self {
        self.set(Key::MaxMemory.name(), bytes)
    }

    /// Bounds an embedded engine's temporary files, for each query.
    pub fn max_scratch(self, bytes: u64) -> Self {
        self.set(Key::MaxScratch.name(), bytes)
    }

    /// Bounds SQLite's work, as [`Usage::fuel`](crate::Usage::fuel) counts it.
    pub fn max_fuel(self, fuel: u64) -> Self {
        self.set(Key::MaxFuel.name(), fuel)
    }

    /// Bounds one organisation's running calls.
    pub fn max_concurrent(self, calls: u64) -> Self {
        self.set(Key::MaxConcurrent.name(), calls)
    }

    /// Reads `SQLCORDON_TIMEOUT`, `SQLCORDON_MAX_ROWS` and so on. An empty variable is an unset one.
    pub(crate) fn from_environment() -> Self {
        Key::ALL.into_iter().fold(Self::new(), |overrides, key| {
            match std::env::var_os(format!("SQLCORDON_{}", key.name().to_uppercase())) {
                Some(value) if !value.is_empty() => overrides.set(key.name(), value.to_string_lossy()),
                _ => overrides,
            }
        })
    }

    pub(crate) fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let values = BTreeMap::<String, Json>::deserialize(deserializer)?;
        Ok(values.into_iter().fold(Self::new(), |overrides, (name, value)| overrides.set(&name, value)))
    }

    /// Takes from `base` each limit that it has no usable value for.
    pub(crate) fn over(mut self, base: &Self) -> Self {
        base.usable.iter().for_each(|(key, setting)| _ = self.usable.entry(*key).or_insert(*setting));
        self
    }

    pub(crate) fn get(&self, key: Key) -> Option<Setting> {
        self.usable.get(&key).copied()
    }

    pub(crate) fn problems(&self) -> impl Iterator<Item = &str> {
        self.unusable.values().map(String::as_str)
    }

    pub(crate) fn problems_by_name(&self) -> impl Iterator<Item = (&str, &str)> {
        self.unusable.iter().map(|(name, problem)| (&**name, &**problem))
    }
}
