//! Bounds on text that someone else wrote.

/// How much of a name a message repeats.
pub(crate) const LONGEST_NAME: usize = 128;

/// The start of `text`, up to `most_bytes` and in whole characters.
pub(crate) fn cut(text: &str, most_bytes: usize) -> &str {
    &text[..text.floor_char_boundary(most_bytes)]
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
