//! Reads PostgreSQL's text format. What is not understood stays the server's own text.

use std::iter::Peekable;
use std::str::Chars;

use tokio_postgres::types::{FromSql, Kind, Type};

use crate::callback::BoxError;
use crate::envelope::Value;

/// A value of the type `json`, whose binary form is its text.
pub(super) struct JsonText(pub(super) String);

impl FromSql<'_> for JsonText {
    fn from_sql(_: &Type, bytes: &[u8]) -> Result<Self, BoxError> {
        Ok(Self(String::from_utf8_lossy(bytes).into_owned()))
    }

    fn accepts(kind: &Type) -> bool {
        *kind == Type::JSON
    }
}

/// The server's own bound on an array's dimensions.
const MOST_DIMENSIONS: usize = 6;

pub(super) fn name_of(kind: &Type) -> String {
    match kind.kind() {
        Kind::Array(element) => format!("{}[]", element.name()),
        _ => kind.name().to_owned(),
    }
}

pub(super) fn decode(kind: &Type, text: &str) -> Value {
    let decoded = match (kind.kind(), kind.clone()) {
        (Kind::Domain(base), _) => Some(decode(base, text)),
        // Boxes are separated by semicolons, and vectors by spaces.
        (Kind::Array(element), _) if *element != Type::BOX => {
            let elements = text
                .strip_prefix('[')
                .and_then(|bounded| bounded.split_once('='))
                .map_or(text, |(_, elements)| elements);
            array(element, &mut elements.chars().peekable(), MOST_DIMENSIONS)
        }
        (Kind::Composite(fields), _) => record(text).filter(|items| items.len() == fields.len()).map(|items| {
            let to_member = |(field, item): (&tokio_postgres::types::Field, Option<String>)| {
                (field.name().to_owned(), item.map_or(Value::Null, |item| decode(field.type_(), &item)))
            };
            Value::Object(fields.iter().zip(items).map(to_member).collect())
        }),
        (_, Type::RECORD) => record(text)
            .map(|items| Value::Array(items.into_iter().map(|item| item.map_or(Value::Null, Value::Text)).collect())),
        (_, Type::BOOL) => Some(Value::Bool(text == "t")),
        (_, Type::INT2 | Type::INT4 | Type::INT8 | Type::OID) => Some(Value::from_integer_text(text)),
        (_, Type::FLOAT4 | Type::FLOAT8) => text.parse().ok().map(Value::Real),
        (_, Type::NUMERIC) => Some(Value::Decimal(text.to_owned())),
        (_, Type::BYTEA) => text.strip_prefix("\\x").and_then(|digits| hex::decode(digits).ok()).map(Value::Blob),
        (_, Type::JSON | Type::JSONB) => Value::from_json_text(text),
        (_, Type::TIMESTAMP | Type::TIMESTAMPTZ) => Some(Value::from_timestamp_text(text)),
        _ => None,
    };
    decoded.unwrap_or_else(|| Value::Text(text.to_owned()))
}

fn array(element: &Type, chars: &mut Peekable<Chars<'_>>, dimensions_left: usize) -> Option<Value> {
    chars.next_if_eq(&'{').filter(|_| dimensions_left > 0)?;
    let mut items = Vec::new();
    while chars.next_if_eq(&'}').is_none() {
        items.push(match chars.peek()? {
            '{' => array(element, chars, dimensions_left - 1)?,
            _ => match item(chars, '}')? {
                (text, false) if text == "NULL" => Value::Null,
                (text, _) => decode(element, &text),
            },
        });
        chars.next_if_eq(&',');
    }
    Some(Value::Array(items))
}

/// An empty field without quotes is NULL.
fn record(text: &str) -> Option<Vec<Option<String>>> {
    let mut chars = text.strip_prefix('(')?.chars().peekable();
    let mut fields = Vec::new();
    loop {
        let (text, is_quoted) = item(&mut chars, ')')?;
        fields.push((is_quoted || !text.is_empty()).then_some(text));
        if chars.next()? == ')' {
            return Some(fields);
        }
    }
}

/// The text up to a comma or `end`, and whether it was in quotes.
fn item(chars: &mut Peekable<Chars<'_>>, end: char) -> Option<(String, bool)> {
    let mut text = String::new();
    if chars.next_if_eq(&'"').is_none() {
        text.extend(std::iter::from_fn(|| chars.next_if(|c| *c != ',' && *c != end)));
        return Some((text, false));
    }
    loop {
        match chars.next()? {
            '\\' => text.push(chars.next()?),
            '"' if chars.next_if_eq(&'"').is_none() => return Some((text, true)),
            c => text.push(c),
        }
    }
}

#[test]
fn fuzz_values() {
    let samples = [
        r#"[0:1]={{"a,\"b",NULL},{x,"{}"}}"#,
        r#"(1,"x ""y",)"#,
        r#"{"a": [1.5e3, {"b": null}]}"#,
        "2024-02-29 10:00:00.5+01",
    ];
    crate::fuzzing::feed_text(&samples, |text| {
        for kind in [Type::TEXT_ARRAY, Type::RECORD, Type::JSONB, Type::TIMESTAMPTZ, Type::BYTEA_ARRAY] {
            crate::fuzzing::assert_in_proportion(&decode(&kind, text), text);
        }
    });
}
