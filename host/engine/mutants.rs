//! Seeded damage to the texts that decoders read.

use crate::envelope::Value;

const PIECES: &[&str] = &[
    "",
    "\"",
    "'",
    "\\",
    "(",
    ")",
    "[",
    "]",
    "{",
    "}",
    ",",
    ":",
    ".",
    "-",
    " ",
    "é",
    "%",
    "@",
    "e999",
    "99999999999999999999",
];

pub(super) fn of(sample: &str) -> impl Iterator<Item = String> {
    (0..2000).map(move |seed| {
        let (mut random, mut text) = (fastrand::Rng::with_seed(seed), sample.to_owned());
        for _ in 0..random.usize(1..4) {
            let start = text.floor_char_boundary(random.usize(..=text.len()));
            let end = text.floor_char_boundary(start + random.usize(..3));
            let times = if random.u8(..32) == 0 { 300 } else { 1 };
            text.replace_range(start..end, &PIECES[random.usize(..PIECES.len())].repeat(times));
        }
        text
    })
}

/// No mutant of `sample` may panic `decode`, or grow out of proportion.
pub(super) fn survive(sample: &str, decode: impl Fn(&str) -> Value) {
    for text in of(sample) {
        let json = serde_json::to_string(&decode(&text)).unwrap();
        assert!(json.len() <= 64 + 16 * text.len(), "{text} became {json}");
    }
}

#[test]
fn a_damaged_url_gives_a_location_or_an_error_without_its_password() {
    for text in of("mysql://reader:hunter2@127.0.0.1:3306/shop?ssl-mode=required") {
        let outcome = crate::engine::Location::parse(text.as_ref(), ".".as_ref());
        // Without its scheme it is a path, and without its colon the password is a name.
        if text.starts_with("mysql://reader:") {
            let shown = outcome
                .and_then(|location| super::at(&location).map(|_| format!("{location:?} {}", location.default_name())));
            assert!(!format!("{shown:?}").contains("hunter2"), "{text}: {shown:?}");
        }
    }
}
