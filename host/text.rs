//! Bounds on text that someone else wrote.

/// The start of `text`, up to `most_bytes` and in whole characters.
pub(crate) fn cut(text: &str, most_bytes: usize) -> &str {
    &text[..text.floor_char_boundary(most_bytes)]
}
