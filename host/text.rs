//! Small helpers for text, and bounds on text that someone else wrote.

use std::io::{self, Read};

use bytesize::ByteSize;

/// How much of a name a message repeats.
pub(crate) const LONGEST_NAME: usize = 128;

/// Takes a terminal back to the start of its line, and erases that.
pub(crate) const CLEAR_LINE: &str = "\r\x1b[K";

/// The start of `text`, up to `most_bytes` and in whole characters.
pub(crate) fn cut(text: &str, most_bytes: usize) -> &str {
    &text[..text.floor_char_boundary(most_bytes)]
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
