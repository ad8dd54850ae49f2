//! Replaces e-mail addresses and card numbers in a result's texts, also inside JSON. It needs `sees_rows`.
//!
//! This keeps them from being shown by accident. A caller can still take one apart with `substr`, and a value of a
//! numeric type is left alone.

mod find;

use serde::Deserialize;
use serde::de::IgnoredAny;
use sqlcordon_gate::{Query, Rows, Value, Verdict};

#[derive(Deserialize)]
#[serde(default, deny_unknown_fields)]
struct Settings {
    emails: bool,
    cards: bool,
    replacement: String,
}

impl Default for Settings {
    fn default() -> Self {
        Self { emails: true, cards: true, replacement: "***".into() }
    }
}

fn check(_: &Query, _: &Settings) -> Vec<Verdict> {
    Vec::new()
}

fn check_result(_: &Query, rows: &mut Rows, settings: &Settings) -> Vec<Verdict> {
    while let Some(row) = rows.next() {
        for (column, value) in row.iter().enumerate() {
            let redacted = match value {
                Value::Text(text) if is_json(text) => redact_json(text, settings).map(Value::Text),
                Value::Text(text) => redact(text, settings).map(Value::Text),
                Value::Json(json) => redact_json(json, settings).map(Value::Json),
                Value::Bytes(bytes) => redact(&String::from_utf8_lossy(bytes), settings).map(Value::Text),
                _ => None,
            };
            if let Some(replacement) = redacted {
                rows.redact(column, replacement);
            }
        }
    }
    Vec::new()
}

fn is_json(text: &str) -> bool {
    text.trim_start().starts_with(['{', '[']) && serde_json::from_str::<IgnoredAny>(text).is_ok()
}

/// Only its strings change. Each is read first, since an escape can stand inside an address or next to one.
fn redact_json(json: &str, settings: &Settings) -> Option<String> {
    let (mut redacted, mut rest) = (String::new(), json);
    while let Some(start) = rest.find('"') {
        let mut strings = serde_json::Deserializer::from_str(&rest[start..]).into_iter::<String>();
        let Some(Ok(text)) = strings.next() else { return redact(json, settings) };
        let end = start + strings.byte_offset();
        let replaced = redact(&text, settings).map(|text| serde_json::Value::from(text).to_string());
        redacted.extend([&rest[..start], replaced.as_deref().unwrap_or(&rest[start..end])]);
        rest = &rest[end..];
    }
    Some(redacted + rest).filter(|redacted| redacted != json)
}

/// None if there is nothing to replace.
fn redact(text: &str, settings: &Settings) -> Option<String> {
    let mut found = if settings.emails { find::emails(text) } else { Vec::new() };
    if settings.cards {
        found.extend(find::cards(text));
    }
    found.sort_by_key(|range| range.start);
    let (mut redacted, mut done) = (String::new(), 0);
    for range in &found {
        if range.start >= done {
            redacted.extend([&text[done..range.start], &settings.replacement]);
        }
        done = done.max(range.end);
    }
    (!found.is_empty()).then(|| redacted + &text[done..])
}

sqlcordon_gate::gate!(check, check_result);

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_addresses_and_numbers_that_pass_the_checksum_are_replaced() {
        for (text, expected) in [
            ("Write to <o'neill+x@mail.example.com>.", "Write to <***>."),
            ("zoë@bücher.example, a@b.co.", "***, ***."),
            ("a@b.co@c.org", "***"),
            ("4111111111111111@example.com", "***"),
            ("card 4111 1111 1111 1111 12/27", "card *** 12/27"),
            ("no. 12 4111-1111-1111-1111", "no. 12 ***"),
            ("3782\u{a0}822463\u{a0}10005, x5555555555554444y", "***, x***y"),
        ] {
            assert_eq!(redact(text, &Settings::default()).as_deref(), Some(expected));
        }
        for text in
            ["@home", "3 @ 4.50", "me@localhost", "4111 1111 1111 1112", "41111111111111110000", "0000000000000000"]
        {
            assert_eq!(redact(text, &Settings::default()), None, "{text}");
        }
    }
}
