//! One cell, and its exact form in JSON.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde::{Serialize, Serializer};

use super::json_length;
use crate::text::cut;

/// The largest integer that every JSON reader keeps exact.
const MAX_SAFE_INTEGER: u64 = (1 << 53) - 1;

/// One cell of a result.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Value {
    /// SQL's NULL.
    Null,
    /// In JSON a number, or a string beyond ±(2^53−1).
    Integer(i64),
    /// In JSON a number, or `"Infinity"`, `"-Infinity"` or `"NaN"`.
    Real(f64),
    /// Text.
    Text(String),
    /// Text that is not UTF-8. In JSON, `{"base64":"…"}`.
    RawText(Vec<u8>),
    /// Bytes. In JSON, `{"base64":"…"}`.
    Blob(Vec<u8>),
    /// True or false.
    Bool(bool),
    /// An exact number that is no `i64`, in the engine's own digits. In JSON, a string.
    Decimal(String),
    /// An array, or a struct whose members have no names.
    Array(Vec<Value>),
    /// A struct, a map or a JSON object.
    Object(Vec<(String, Value)>),
}

impl Value {
    /// The text, if this is text.
    pub fn as_str(&self) -> Option<&str> {
        match self {
            Self::Text(text) => Some(text),
            _ => None,
        }
    }

    /// The number, if this is an integer.
    pub fn as_i64(&self) -> Option<i64> {
        match self {
            Self::Integer(number) => Some(*number),
            _ => None,
        }
    }

    /// The number, if this is a float.
    pub fn as_f64(&self) -> Option<f64> {
        match self {
            Self::Real(number) => Some(*number),
            _ => None,
        }
    }

    /// Keeps its first bytes, and says whether it had more. What is left of a nested value is the start of its JSON.
    pub(crate) fn cut(&mut self, most_bytes: usize) -> bool {
        match self {
            Self::Text(text) if text.len() > most_bytes => *text = cut(text, most_bytes).to_owned(),
            Self::RawText(bytes) | Self::Blob(bytes) if bytes.len() > most_bytes => {
                *bytes = bytes[..most_bytes].to_vec()
            }
            Self::Array(_) | Self::Object(_) if json_length(self) > most_bytes as u64 => {
                *self = Self::Text(cut(&serde_json::to_string(self).unwrap_or_default(), most_bytes).to_owned())
            }
            _ => return false,
        }
        true
    }

    pub(crate) fn storage_class(&self) -> Option<&'static str> {
        match self {
            Self::Null | Self::Bool(_) | Self::Decimal(_) | Self::Array(_) | Self::Object(_) => None,
            Self::Integer(_) => Some("INTEGER"),
            Self::Real(_) => Some("REAL"),
            Self::Text(_) | Self::RawText(_) => Some("TEXT"),
            Self::Blob(_) => Some("BLOB"),
        }
    }
}

impl Serialize for Value {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_none(),
            Self::Integer(number) if number.unsigned_abs() <= MAX_SAFE_INTEGER => serializer.serialize_i64(*number),
            Self::Integer(number) => serializer.collect_str(number),
            Self::Real(number) if number.is_finite() => serializer.serialize_f64(*number),
            Self::Real(number) if number.is_nan() => serializer.serialize_str("NaN"),
            Self::Real(number) => serializer.serialize_str(if *number > 0.0 { "Infinity" } else { "-Infinity" }),
            Self::Text(text) | Self::Decimal(text) => serializer.serialize_str(text),
            Self::Bool(truth) => serializer.serialize_bool(*truth),
            Self::Array(items) => serializer.collect_seq(items),
            Self::Object(members) => serializer.collect_map(members.iter().map(|(name, value)| (name, value))),
            Self::RawText(bytes) | Self::Blob(bytes) => {
                serializer.collect_map([("base64", BASE64_STANDARD.encode(bytes))])
            }
        }
    }
}
