//! Texts with blanks, such as `column "{name}" is ambiguous`.

use std::collections::BTreeMap;

/// What a message has in the place of each blank.
pub(super) type Captures = BTreeMap<&'static str, String>;

/// None unless `message` starts as `pattern` does. A blank takes as little as it can, or at the end, its line.
pub(super) fn capture(pattern: &'static str, message: &str) -> Option<Captures> {
    let mut pieces = pattern.split('{');
    let (mut rest, mut captures) = (message.strip_prefix(pieces.next()?)?, Captures::new());
    for piece in pieces {
        let (blank, following) = piece.split_once('}')?;
        let (value, after) = match following {
            "" => (rest.lines().next()?, ""),
            _ => rest.split_once(following)?,
        };
        captures.insert(blank, value.to_owned());
        rest = after;
    }
    Some(captures)
}

/// None if a blank has no value. A part in square brackets is left out in that case.
pub(super) fn fill(text: &str, value_of: impl Fn(&str) -> Option<String>) -> Option<String> {
    let fill_part = |part: &str| {
        let pieces = part.split(['{', '}']).enumerate();
        pieces
            .map(|(place, piece)| if place % 2 == 0 { Some(piece.to_owned()) } else { value_of(piece) })
            .collect::<Option<String>>()
    };
    let parts = text.split(['[', ']']).enumerate();
    parts.map(|(place, part)| fill_part(part).or((place % 2 == 1).then(String::new))).collect()
}
