//! Small helpers for text, and bounds on text that someone else wrote.

use std::io::{self, Read};

use bytesize::ByteSize;
use jiff::Timestamp;
use jiff::civil::DateTime;
use jiff::tz::TimeZone;

/// How much of a name a message repeats.
pub(crate) const LONGEST_NAME: usize = 128;

/// Takes a terminal back to the start of its line, and erases that.
pub(crate) const CLEAR_LINE: &str = "\r\x1b[K";

/// The start of `text`, up to `most_bytes` and in whole characters.
pub(crate) fn cut(text: &str, most_bytes: usize) -> &str {
    &text[..text.floor_char_boundary(most_bytes)]
}

/// The items whose names are like `typed`, the nearest first. If some differ only in case, only those.
pub(crate) fn nearest<'a, T>(typed: &str, named: impl IntoIterator<Item = (&'a str, T)>) -> Vec<T> {
    /// On the Jaro-Winkler scale, which ends at 1 for equal names.
    const LEAST_SIMILARITY: f64 = 0.78;
    const MOST_BELOW_THE_BEST: f64 = 0.08;
    let typed = cut(typed, LONGEST_NAME).to_lowercase();
    let scored = named.into_iter().map(|(name, item)| (strsim::jaro_winkler(&typed, &name.to_lowercase()), name, item));
    let mut near: Vec<_> = scored.filter(|(score, ..)| *score >= LEAST_SIMILARITY).collect();
    near.sort_by(|a, b| b.0.total_cmp(&a.0).then(a.1.cmp(b.1)));
    let least = near.first().map_or(1.0, |(best, ..)| if *best == 1.0 { 1.0 } else { best - MOST_BELOW_THE_BEST });
    near.into_iter().filter(|(score, ..)| *score >= least).map(|(.., item)| item).collect()
}

/// For the name of a user, a token or the like, which goes into logs and the audit trail.
pub(crate) fn check_label(text: &str) -> Result<(), &'static str> {
    let is_fit = (1..=256).contains(&text.len()) && !text.contains(char::is_control);
    is_fit.then_some(()).ok_or("this must be text of 1 to 256 bytes, without control characters")
}

/// A date or a time, in UTC unless it has an offset.
pub(crate) fn parse_time(text: &str) -> Option<Timestamp> {
    // People write 9999-12-31 for never, which is a day past the last timestamp.
    let in_utc = |time: DateTime| TimeZone::UTC.to_timestamp(time.min(TimeZone::UTC.to_datetime(Timestamp::MAX))).ok();
    text.parse().ok().or_else(|| in_utc(text.parse().ok()?))
}

/// Reads UTF-8 to its end, or fails as soon as there is more than `most_bytes` of it.
pub(crate) fn read_at_most(reader: impl Read, most_bytes: u64) -> io::Result<String> {
    let mut bounded = reader.take(most_bytes + 1);
    let text = io::read_to_string(&mut bounded);
    match bounded.limit() {
        0 => Err(io::Error::other(format!("it is larger than {}", ByteSize(most_bytes)))),
        _ => text,
    }
}

/// All the Rust in `host/{module}`, for tests that hold the code against a rule.
#[cfg(test)]
pub(crate) fn source_of(module: &str) -> String {
    let path = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("host").join(module);
    let Ok(entries) = path.read_dir() else {
        return std::fs::read_to_string(path.with_extension("rs")).unwrap_or_default();
    };
    entries.map(|entry| source_of(entry.unwrap().path().to_str().unwrap())).collect()
}
