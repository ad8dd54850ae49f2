//! Dates and times that engines send as numbers.

use jiff::SignedDuration;
use jiff::civil::{Date, DateTime, date};

pub(in crate::engine) const SECOND: i128 = 1_000_000_000;
pub(in crate::engine) const DAY: i128 = 86_400 * SECOND;
pub(in crate::engine) const UNIX_EPOCH: Date = date(1970, 1, 1);

/// None outside the years ±9999.
pub(in crate::engine) fn after(start: Date, nanoseconds: i128) -> Option<DateTime> {
    let since = SignedDuration::new((nanoseconds / SECOND).try_into().ok()?, (nanoseconds % SECOND) as i32);
    start.at(0, 0, 0, 0).checked_add(since).ok()
}

/// A moment that is counted in UTC, as the clocks at that offset show it.
pub(in crate::engine) fn at_offset(start: Date, nanoseconds: i128, minutes: i16) -> Option<String> {
    let local = after(start, nanoseconds.checked_add(i128::from(minutes) * 60 * SECOND)?)?;
    let (sign, size) = (if minutes < 0 { '-' } else { '+' }, minutes.unsigned_abs());
    Some(format!("{local}{sign}{:02}:{:02}", size / 60, size % 60))
}
