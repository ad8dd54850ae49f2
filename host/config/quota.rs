//! How often an organisation may call, and how much it may use in a period.

use std::fmt;
use std::num::NonZero;
use std::time::Duration;

use jiff::tz::TimeZone;
use jiff::{Timestamp, ToSpan};
use serde::{Deserialize, Serialize};

use super::access::Period;

/// A calendar period in UTC.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Per {
    /// From each full hour.
    Hour,
    /// From midnight.
    Day,
    /// From the first of the month.
    Month,
}

impl Per {
    pub(crate) const ALL: [Self; 3] = [Self::Hour, Self::Day, Self::Month];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Hour => "hour",
            Self::Day => "day",
            Self::Month => "month",
        }
    }

    /// The start and the end of the period that `time` is in.
    pub(crate) fn around(self, time: Timestamp) -> [Timestamp; 2] {
        let now = TimeZone::UTC.to_datetime(time);
        let (start, length) = match self {
            Self::Hour => (now.date().at(now.hour(), 0, 0, 0), 1.hour()),
            Self::Day => (now.start_of_day(), 1.day()),
            Self::Month => (now.first_of_month().start_of_day(), 1.month()),
        };
        [start, start.saturating_add(length)].map(|bound| TimeZone::UTC.to_timestamp(bound).unwrap_or(time))
    }
}

/// What an organisation may use in each period. Once an amount is used up, its calls get `quota_exceeded`.
///
/// ```
/// use sqlcordon::{Per, Quota};
///
/// let free = Quota::per(Per::Day).calls(1000).run_time(std::time::Duration::from_secs(600));
/// ```
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with `per`")]
#[must_use]
pub struct Quota {
    pub(crate) per: Per,
    pub(crate) calls: Option<u64>,
    pub(crate) run_time: Option<Period>,
    pub(crate) fuel: Option<u64>,
}

impl Quota {
    /// One that bounds nothing yet.
    pub fn per(per: Per) -> Self {
        Self { per, calls: None, run_time: None, fuel: None }
    }

    /// Bounds the calls that get a slot.
    pub fn calls(self, calls: u64) -> Self {
        Self { calls: Some(calls), ..self }
    }

    /// Bounds the sum of their [`Usage::run_ms`](crate::Usage::run_ms).
    pub fn run_time(self, time: Duration) -> Self {
        Self { run_time: Some(Period(time)), ..self }
    }

    /// Bounds the sum of their [`Usage::fuel`](crate::Usage::fuel).
    pub fn fuel(self, fuel: u64) -> Self {
        Self { fuel: Some(fuel), ..self }
    }
}

/// So many calls in each second or minute. That many may come at once.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(try_from = "String")]
pub struct Rate {
    pub(crate) calls: NonZero<u32>,
    pub(crate) window: Duration,
}

impl Rate {
    /// Like `"5/s"` in the config file.
    pub fn per_second(calls: NonZero<u32>) -> Self {
        Self { calls, window: Duration::from_secs(1) }
    }

    /// Like `"5/min"` in the config file.
    pub fn per_minute(calls: NonZero<u32>) -> Self {
        Self { calls, window: Duration::from_secs(60) }
    }
}

impl TryFrom<String> for Rate {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        match text.split_once('/').map(|(calls, unit)| (calls.trim().parse(), unit.trim())) {
            Some((Ok(calls), "s")) => Ok(Self::per_second(calls)),
            Some((Ok(calls), "min")) => Ok(Self::per_minute(calls)),
            _ => Err("a rate is a whole number above zero and a unit, such as \"5/s\" or \"100/min\""),
        }
    }
}

impl fmt::Display for Rate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}/{}", self.calls, if self.window.as_secs() == 1 { "s" } else { "min" })
    }
}

#[test]
fn a_period_follows_the_calendar() {
    let time = "2024-02-29T23:30:05Z".parse().unwrap();
    let starts = ["2024-02-29T23:00:00Z", "2024-02-29T00:00:00Z", "2024-02-01T00:00:00Z"];
    for (per, start) in Per::ALL.into_iter().zip(starts) {
        assert_eq!(per.around(time).map(|bound| bound.to_string()), [start, "2024-03-01T00:00:00Z"]);
    }
}
