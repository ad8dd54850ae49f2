//! ClickHouse's tab-separated values, and the literals in which it writes nested ones.

use crate::envelope::Value;
use crate::input::Param;

/// Types come from the server, and can nest without end.
const DEEPEST_TYPE: usize = 32;

#[derive(Debug)]
pub(super) enum Kind {
    Integer,
    Real,
    Decimal,
    Bool,
    Timestamp,
    Json,
    Text,
    Array(Box<Kind>),
    Map(Box<Kind>),
    /// With the names, if it has them.
    Tuple(Vec<(Option<String>, Kind)>),
}

impl Kind {
    pub(super) fn parse(name: &str) -> Self {
        Self::parse_within(name, DEEPEST_TYPE)
    }

    fn parse_within(name: &str, depth: usize) -> Self {
        let (head, rest) = name.trim().split_once('(').unwrap_or((name.trim(), ""));
        let arguments = split(rest.strip_suffix(')').unwrap_or(rest).as_bytes(), b',');
        let inner = |text: &[u8]| Self::parse_within(&String::from_utf8_lossy(text), depth - 1);
        match (head, &*arguments) {
            _ if depth == 0 => Self::Text,
            ("Nullable" | "LowCardinality" | "SimpleAggregateFunction", [.., wrapped]) => inner(wrapped),
            ("Array", [element]) => Self::Array(Box::new(inner(element))),
            ("Map", [_, value]) => Self::Map(Box::new(inner(value))),
            ("Tuple", members) => {
                let to_member = |member: &&[u8]| match split(member.trim_ascii(), b' ')[..] {
                    [name, kind] => (Some(String::from_utf8_lossy(name).trim_matches('`').to_owned()), inner(kind)),
                    _ => (None, inner(member)),
                };
                Self::Tuple(members.iter().map(to_member).collect())
            }
            ("Bool", _) => Self::Bool,
            ("JSON", _) => Self::Json,
            _ if head.starts_with("Int") || head.starts_with("UInt") => Self::Integer,
            _ if head.contains("Float") => Self::Real,
            _ if head.starts_with("Decimal") => Self::Decimal,
            _ if head.starts_with("DateTime") => Self::Timestamp,
            _ => Self::Text,
        }
    }
}

/// A parameter is read as one field of this format.
pub(super) fn encode(param: &Param) -> String {
    let escape = |bytes: &[u8]| bytes.iter().map(|byte| format!("\\x{byte:02x}")).collect();
    match param {
        Param::Bool(truth) => u8::from(*truth).to_string(),
        Param::Text(text) => text
            .chars()
            .map(|c| if c == '\\' || c.is_ascii_control() { escape(&[c as u8]) } else { c.to_string() })
            .collect(),
        other => other.as_text(escape).unwrap_or("\\N".to_owned()),
    }
}

pub(super) fn decode(kind: &Kind, field: &[u8]) -> Value {
    match kind {
        _ if field == b"\\N" => Value::Null,
        Kind::Array(_) | Kind::Map(_) | Kind::Tuple(_) => literal(kind, field),
        _ => scalar(kind, unescape(field)),
    }
}

fn literal(kind: &Kind, text: &[u8]) -> Value {
    let items = || split(text.get(1..text.len().saturating_sub(1)).unwrap_or_default(), b',').into_iter();
    match (kind, text) {
        (_, b"NULL") => Value::Null,
        (Kind::Array(element), _) => Value::Array(items().map(|item| literal(element, item)).collect()),
        (Kind::Map(value), _) => Value::from_pairs(items().filter_map(|item| match split(item, b':')[..] {
            [key, item] => Some((literal(&Kind::Text, key), literal(value, item))),
            _ => None,
        })),
        (Kind::Tuple(members), _) => Value::from_members(
            members.iter().zip(items()).map(|((name, kind), item)| (name.clone(), literal(kind, item))),
        ),
        (_, [b'\'', quoted @ .., b'\'']) => scalar(kind, unescape(quoted)),
        _ => scalar(kind, text.to_vec()),
    }
}

fn scalar(kind: &Kind, bytes: Vec<u8>) -> Value {
    let text = || String::from_utf8_lossy(&bytes);
    let decoded = match kind {
        Kind::Integer => Some(Value::from_integer_text(&text())),
        Kind::Real => text().parse().ok().map(Value::Real),
        Kind::Decimal => Some(Value::Decimal(text().into())),
        Kind::Bool => Some(Value::Bool(bytes == b"true")),
        Kind::Timestamp => Some(Value::from_timestamp_text(&text())),
        Kind::Json => Value::from_json_text(&text()),
        _ => None,
    };
    decoded.unwrap_or_else(|| Value::from_text_bytes(bytes))
}

pub(super) fn unescape(field: &[u8]) -> Vec<u8> {
    let mut bytes = field.iter().copied();
    let unescaped = std::iter::from_fn(|| match bytes.next()? {
        b'\\' => bytes.next().map(|code| {
            b"0bfnrt".iter().position(|known| *known == code).map_or(code, |place| b"\0\x08\x0c\n\r\t"[place])
        }),
        byte => Some(byte),
    });
    unescaped.collect()
}

/// Splits at each `separator` that is outside all quotes and brackets.
fn split(text: &[u8], separator: u8) -> Vec<&[u8]> {
    let (mut depth, mut quote, mut is_escaped) = (0_usize, None, false);
    let parts = text.split(|&byte| {
        match (quote, byte) {
            (Some(_), _) if std::mem::take(&mut is_escaped) => {}
            (Some(_), b'\\') => is_escaped = true,
            (Some(open), _) if byte == open => quote = None,
            (Some(_), _) => {}
            (None, b'\'' | b'`') => quote = Some(byte),
            (None, b'(' | b'[' | b'{') => depth += 1,
            (None, b')' | b']' | b'}') => depth = depth.saturating_sub(1),
            (None, _) => return depth == 0 && byte == separator,
        }
        false
    });
    parts.filter(|part| !part.is_empty()).collect()
}
