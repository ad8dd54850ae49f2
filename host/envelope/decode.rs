//! Builds exact values from the texts that engines send.

use std::fmt;

use serde::de::{Deserializer, MapAccess, Visitor};
use serde_json::value::RawValue;

use super::Value;

/// Deeper JSON stays text. Each level reads its content again, and values are dropped recursively.
const DEEPEST_JSON: usize = 64;

impl Value {
    pub(crate) fn from_text_bytes(bytes: Vec<u8>) -> Self {
        String::from_utf8(bytes).map_or_else(|error| Self::RawText(error.into_bytes()), Self::Text)
    }

    pub(crate) fn from_integer_text(digits: &str) -> Self {
        digits.parse().map_or_else(|_| Self::Decimal(digits.to_owned()), Self::Integer)
    }

    /// A number of units of 10^-`scale`, written with all of its places.
    pub(crate) fn decimal_text(units: i128, scale: usize) -> String {
        let digits = format!("{:0>width$}", units.unsigned_abs(), width = scale + 1);
        let (whole, fraction) = digits.split_at(digits.len() - scale);
        format!("{}{whole}{}{fraction}", if units < 0 { "-" } else { "" }, if scale > 0 { "." } else { "" })
    }

    /// `2024-02-29 10:00:00+01` gets its `T`, and an offset its minutes. A zone's name goes in brackets.
    pub(crate) fn from_timestamp_text(text: &str) -> Self {
        let parts: Vec<&str> = text.split(' ').collect();
        let has_bare_hours =
            |time: &str| time.len() > 3 && time.get(time.len() - 3..).is_some_and(|end| end.starts_with(['+', '-']));
        Self::Text(match parts[..] {
            [date, time] if has_bare_hours(time) => format!("{date}T{time}:00"),
            [date, time] if time.contains(':') => format!("{date}T{time}"),
            [date, time, "UTC"] => format!("{date}T{time}Z"),
            [date, time, zone] if zone.starts_with(['+', '-']) => format!("{date}T{time}{zone}"),
            [date, time, zone] if zone.contains('/') => format!("{date}T{time}[{zone}]"),
            _ => text.to_owned(),
        })
    }

    /// A struct's members. If any has no name, it is an array.
    pub(crate) fn from_members(members: impl Iterator<Item = (Option<String>, Self)>) -> Self {
        let (names, values): (Vec<Option<String>>, Vec<Self>) = members.unzip();
        match names.into_iter().collect::<Option<Vec<String>>>() {
            Some(names) => Self::Object(names.into_iter().zip(values).collect()),
            None => Self::Array(values),
        }
    }

    /// A map, whose keys become text.
    pub(crate) fn from_pairs(pairs: impl Iterator<Item = (Self, Self)>) -> Self {
        let to_text = |key: Self| match key {
            Self::Text(text) | Self::Decimal(text) => text,
            Self::Integer(number) => number.to_string(),
            other => serde_json::to_string(&other).unwrap_or_default(),
        };
        Self::Object(pairs.map(|(key, value)| (to_text(key), value)).collect())
    }

    /// A number that a float cannot hold becomes a decimal.
    pub(crate) fn from_json_text(json: &str) -> Option<Self> {
        Self::from_json(serde_json::from_str(json).ok()?, DEEPEST_JSON)
    }

    fn from_json(json: &RawValue, depth: usize) -> Option<Self> {
        let text = json.get();
        let inner = |item: &RawValue| Self::from_json(item, depth.checked_sub(1)?);
        Some(match text.as_bytes().first()? {
            b'n' => Self::Null,
            b't' | b'f' => Self::Bool(text == "true"),
            b'"' => Self::Text(serde_json::from_str(text).ok()?),
            b'[' => Self::Array(
                serde_json::from_str::<Vec<&RawValue>>(text).ok()?.into_iter().map(inner).collect::<Option<_>>()?,
            ),
            b'{' => {
                let members = serde_json::Deserializer::from_str(text).deserialize_map(Members).ok()?;
                Self::Object(members.into_iter().map(|(key, item)| Some((key, inner(item)?))).collect::<Option<_>>()?)
            }
            _ if !text.contains(['.', 'e', 'E']) => Self::from_integer_text(text),
            _ => {
                let digits = |number: &str| {
                    number
                        .split(['e', 'E'])
                        .next()
                        .unwrap_or_default()
                        .replace(['.', '-'], "")
                        .trim_matches('0')
                        .to_owned()
                };
                let real = text.parse::<f64>().ok().filter(|real| digits(&format!("{real:e}")) == digits(text));
                real.map_or_else(|| Self::Decimal(text.to_owned()), Self::Real)
            }
        })
    }
}

/// An object's members in their order, unparsed.
struct Members;

impl<'de> Visitor<'de> for Members {
    type Value = Vec<(String, &'de RawValue)>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut map: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| map.next_entry().transpose()).collect()
    }
}
