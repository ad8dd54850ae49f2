//! The limits: their names, their defaults, and which values are usable.

use std::fmt;
use std::time::Duration;

use bytesize::{ByteSize, GIB, KIB, MIB};
use serde_json::Value as Json;

/// Snowflake's longest statement timeout is seven days, and the native bound is five seconds past ours.
const LONGEST_TIMEOUT: Duration = Duration::from_secs(604_795);
/// Engines are asked for one row more than the cap, as a signed 32-bit number.
pub(super) const MOST_ROWS: u64 = i32::MAX as u64 - 1;
/// All that a 32-bit guest can address.
const MOST_MEMORY: u64 = 4 * GIB;

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub(crate) enum Key {
    Timeout,
    MaxRows,
    OnRowLimit,
    MaxResultBytes,
    MaxMemory,
    MaxScratch,
    MaxFuel,
    MaxConcurrent,
    MaxCellBytes,
}

/// What happens to a result with more than `max_rows` rows.
// The stricter comes first, so that "the smaller wins" holds for this key too.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub enum OnRowLimit {
    /// No rows, and advice on how to ask for fewer.
    Refuse,
    /// The first `max_rows` rows, flagged as truncated.
    Truncate,
}

/// A usable value. Of two for the same key, the smaller is the stricter.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) enum Setting {
    Time(Duration),
    Count(u64),
    Bytes(u64),
    Overflow(OnRowLimit),
    Unlimited,
}

impl Key {
    pub(crate) const ALL: [Self; 9] = [
        Self::Timeout,
        Self::MaxRows,
        Self::OnRowLimit,
        Self::MaxResultBytes,
        Self::MaxMemory,
        Self::MaxScratch,
        Self::MaxFuel,
        Self::MaxConcurrent,
        Self::MaxCellBytes,
    ];

    pub(crate) fn named(name: &str) -> Option<Self> {
        Self::ALL.into_iter().find(|key| key.name() == name)
    }

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Timeout => "timeout",
            Self::MaxRows => "max_rows",
            Self::OnRowLimit => "on_row_limit",
            Self::MaxResultBytes => "max_result_bytes",
            Self::MaxMemory => "max_memory",
            Self::MaxScratch => "max_scratch",
            Self::MaxFuel => "max_fuel",
            Self::MaxConcurrent => "max_concurrent",
            Self::MaxCellBytes => "max_cell_bytes",
        }
    }

    pub(crate) fn recommended(self) -> Setting {
        match self {
            Self::Timeout => Setting::Time(Duration::from_secs(30)),
            Self::MaxRows => Setting::Count(1000),
            Self::OnRowLimit => Setting::Overflow(OnRowLimit::Truncate),
            Self::MaxResultBytes => Setting::Bytes(MIB),
            Self::MaxMemory => Setting::Bytes(256 * MIB),
            Self::MaxScratch => Setting::Bytes(GIB),
            Self::MaxFuel | Self::MaxCellBytes => Setting::Unlimited,
            Self::MaxConcurrent => Setting::Count(8),
        }
    }

    /// Reads a number or a text. The error says what the key takes.
    pub(crate) fn parse(self, value: &Json) -> Result<Setting, String> {
        let text = match value {
            Json::String(text) => text.trim().to_owned(),
            other => other.to_string(),
        };
        let count = |most: u64| text.parse().ok().filter(|count| (1..=most).contains(count)).map(Setting::Count);
        let bytes = |most: u64| {
            let size = text.parse::<ByteSize>().ok()?.as_u64();
            (1..=most).contains(&size).then_some(Setting::Bytes(size))
        };
        let (setting, expected) = match self {
            Self::Timeout => (parse_timeout(&text), "a time above zero and up to 604795s, such as 30s or 500ms"),
            Self::MaxRows => (count(MOST_ROWS), "a whole number from 1 to 2147483646"),
            Self::OnRowLimit => (parse_overflow(&text), "truncate or refuse"),
            Self::MaxResultBytes | Self::MaxScratch => (bytes(i64::MAX as u64), "a size above zero, such as 64MiB"),
            Self::MaxMemory => (bytes(MOST_MEMORY), "a size above zero and up to 4GiB, such as 256MiB"),
            Self::MaxFuel | Self::MaxCellBytes if text == "none" => (Some(Setting::Unlimited), ""),
            Self::MaxCellBytes => (bytes(i64::MAX as u64), "a size above zero, such as 2KiB, or none"),
            Self::MaxFuel => (count(i64::MAX as u64), "a whole number above zero, or none"),
            Self::MaxConcurrent => (count(u32::MAX.into()), "a whole number above zero"),
        };
        setting.ok_or_else(|| format!("{} must be {expected}, not {value}", self.name()))
    }
}

fn parse_timeout(text: &str) -> Option<Setting> {
    let time = match text.parse() {
        Ok(seconds) => Duration::try_from_secs_f64(seconds).ok()?,
        Err(_) => humantime::parse_duration(text).ok()?,
    };
    (!time.is_zero() && time <= LONGEST_TIMEOUT).then_some(Setting::Time(time))
}

fn parse_overflow(text: &str) -> Option<Setting> {
    match text {
        "truncate" => Some(Setting::Overflow(OnRowLimit::Truncate)),
        "refuse" => Some(Setting::Overflow(OnRowLimit::Refuse)),
        _ => None,
    }
}

/// Exact, and in a form that [`Key::parse`] reads back.
impl fmt::Display for Setting {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Time(time) => write!(f, "{}s", time.as_nanos() as f64 / 1e9),
            Self::Count(count) => write!(f, "{count}"),
            Self::Bytes(bytes) => {
                let units = [(GIB, "GiB"), (MIB, "MiB"), (KIB, "KiB")];
                let (size, unit) = units.into_iter().find(|(size, _)| bytes % size == 0).unwrap_or((1, "B"));
                write!(f, "{}{unit}", bytes / size)
            }
            Self::Overflow(OnRowLimit::Truncate) => f.write_str("truncate"),
            Self::Overflow(OnRowLimit::Refuse) => f.write_str("refuse"),
            Self::Unlimited => f.write_str("none"),
        }
    }
}

impl serde::Serialize for Setting {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Count(count) => serializer.serialize_u64(*count),
            Self::Unlimited => serializer.serialize_none(),
            other => serializer.collect_str(other),
        }
    }
}
