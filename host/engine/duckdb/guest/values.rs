//! Parameters on their way into the guest, and values on their way out.

use std::vec::IntoIter;

use super::bindings::exports::sqlcordon::engine::session::{self as wit, Kind, Token};
use crate::envelope::Value;
use crate::input::Param;

/// Values are built and dropped recursively.
const DEEPEST_VALUE: usize = 64;

impl From<&Param> for wit::Param {
    fn from(param: &Param) -> Self {
        match param {
            Param::Null => Self::Null,
            Param::Bool(truth) => Self::Boolean(*truth),
            Param::Integer(number) => Self::Integer(*number),
            Param::Real(number) => Self::Real(*number),
            Param::Text(text) => Self::Text(text.clone()),
            Param::Blob(bytes) => Self::Blob(bytes.clone()),
        }
    }
}

pub(super) fn text(bytes: Vec<u8>) -> String {
    String::from_utf8_lossy(&bytes).into_owned()
}

/// None if the tokens make no sense, or nest too deeply.
pub(super) fn row(tokens: Vec<Token>) -> Option<Vec<Value>> {
    values(&mut tokens.into_iter(), DEEPEST_VALUE)
}

/// Reads up to the next `end` of this level, or to the last token.
fn values(tokens: &mut IntoIter<Token>, depth: usize) -> Option<Vec<Value>> {
    let mut read = Vec::new();
    while let Some(Token { kind, text: bytes }) = tokens.next() {
        let mut nested = || values(tokens, depth.checked_sub(1)?);
        read.push(match kind {
            Kind::End => break,
            Kind::Null => Value::Null,
            Kind::Boolean => Value::Bool(bytes == b"true"),
            Kind::Integer => Value::from_integer_text(&text(bytes)),
            Kind::Real => Value::Real(text(bytes).parse().ok()?),
            Kind::Decimal => decimal(text(bytes)),
            Kind::Timestamp => Value::from_timestamp_text(&text(bytes)),
            Kind::Json => {
                let json = text(bytes);
                Value::from_json_text(&json).unwrap_or(Value::Text(json))
            }
            Kind::Text => Value::Text(text(bytes)),
            Kind::Blob => Value::Blob(bytes),
            Kind::List => Value::Array(nested()?),
            Kind::Map => Value::from_pairs(pairs(nested()?)),
            Kind::Struct => Value::from_members(
                pairs(nested()?)
                    .map(|(name, member)| (name.as_str().filter(|name| !name.is_empty()).map(str::to_owned), member)),
            ),
        });
    }
    Some(read)
}

fn pairs(values: Vec<Value>) -> impl Iterator<Item = (Value, Value)> {
    let mut values = values.into_iter();
    std::iter::from_fn(move || values.next().zip(values.next()))
}

/// DuckDB prints no zero before the point if the type has no room for one.
fn decimal(mut digits: String) -> Value {
    let start = usize::from(digits.starts_with('-'));
    if digits[start..].starts_with('.') {
        digits.insert(start, '0');
    }
    Value::Decimal(digits)
}

/// Each line is a token: a letter for its kind, and its text.
#[test]
fn fuzz_tokens() {
    use Kind::*;
    const KINDS: [Kind; 13] =
        [Null, Boolean, Integer, Real, Decimal, Timestamp, Json, Text, Blob, List, Map, Struct, End];
    let sample = "A\nBtrue\nC-1\nD1e+20\nE-.5\nF2024-02-29 10:00:00+01\nG[1]\nJ\nK\nHa\nL\nHb\nI1\nM\nM\nM";
    crate::fuzzing::feed_text(&[sample], |lines| {
        let token = |(kind, text): (&u8, &[u8])| Token { kind: KINDS[usize::from(*kind) % 13], text: text.to_vec() };
        let tokens = lines.lines().filter_map(|line| line.as_bytes().split_first()).map(token).collect();
        crate::fuzzing::assert_in_proportion(&row(tokens), lines);
    });
}
