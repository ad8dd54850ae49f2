//! Values that are bound to a statement's placeholders.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value as Json;

use super::MAX_SQL_BYTES;
use crate::envelope::{Refusal, RefusalKind};

/// SQL Server takes about this many, and every other engine more.
const MOST_PARAMS: usize = 2000;

/// A value for one of a statement's placeholders. It travels beside the SQL, and is never read as SQL.
///
/// In JSON it is `null`, a boolean, a number, a string or `{"base64":"…"}`.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub enum Param {
    /// SQL's NULL.
    Null,
    /// True or false, which is 1 or 0 to an engine without booleans.
    Bool(bool),
    /// An integer.
    Integer(i64),
    /// A finite float.
    Real(f64),
    /// Text. Dates and exact decimals are passed as text too.
    Text(String),
    /// Bytes.
    Blob(Vec<u8>),
}

impl Param {
    /// What holds for every engine.
    pub(crate) fn check_all(params: &[Self]) -> Result<(), Refusal> {
        let bytes: usize = params.iter().map(Self::length).sum();
        for (what, count, most) in
            [("parameters", params.len(), MOST_PARAMS), ("bytes of parameters", bytes, MAX_SQL_BYTES)]
        {
            if count > most {
                return Err(Refusal::params_too_large(format!(
                    "there are too many {what}; at most {most} are allowed"
                )));
            }
        }
        match params.iter().position(|param| matches!(param, Self::Real(number) if !number.is_finite())) {
            Some(place) => Err(Refusal::new(
                RefusalKind::InvalidRequest,
                format!("parameter {} is not a finite number", place + 1),
                "Pass it as text, and cast it in the SQL.",
            )),
            None => Ok(()),
        }
    }

    /// For a protocol that carries every value as a string. None is NULL.
    pub(crate) fn as_text(&self, encode: impl Fn(&[u8]) -> String) -> Option<String> {
        Some(match self {
            Self::Null => return None,
            Self::Bool(truth) => truth.to_string(),
            Self::Integer(number) => number.to_string(),
            Self::Real(number) => format!("{number:?}"),
            Self::Text(text) => text.clone(),
            Self::Blob(bytes) => encode(bytes),
        })
    }

    fn length(&self) -> usize {
        match self {
            Self::Text(text) => text.len(),
            Self::Blob(bytes) => bytes.len(),
            _ => 0,
        }
    }
}

macro_rules! conversions {
    ($($variant:ident: $($source:ty),*;)*) => {$($(
        impl From<$source> for Param {
            fn from(value: $source) -> Self {
                Self::$variant(value.into())
            }
        }
    )*)*};
}

conversions! {
    Bool: bool;
    Integer: i32, u32, i64;
    Real: f64;
    Text: &str, &String, String;
    Blob: &[u8], Vec<u8>;
}

impl<T: Into<Self>> From<Option<T>> for Param {
    fn from(value: Option<T>) -> Self {
        value.map_or(Self::Null, T::into)
    }
}

impl Serialize for Param {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        match self {
            Self::Null => serializer.serialize_none(),
            Self::Bool(truth) => truth.serialize(serializer),
            Self::Integer(number) => number.serialize(serializer),
            Self::Real(number) => number.serialize(serializer),
            Self::Text(text) => text.serialize(serializer),
            Self::Blob(bytes) => serializer.collect_map([("base64", BASE64_STANDARD.encode(bytes))]),
        }
    }
}

impl<'de> Deserialize<'de> for Param {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let param = match Json::deserialize(deserializer)? {
            Json::Null => Some(Self::Null),
            Json::Bool(truth) => Some(Self::Bool(truth)),
            Json::Number(number) if number.is_f64() => number.as_f64().map(Self::Real),
            // As a float, a wider integer would lose digits.
            Json::Number(number) => Some(number.as_i64().map_or_else(|| Self::Text(number.to_string()), Self::Integer)),
            Json::String(text) => Some(Self::Text(text)),
            Json::Object(members) if members.len() == 1 => {
                let encoded = members.get("base64").and_then(Json::as_str);
                encoded.and_then(|encoded| BASE64_STANDARD.decode(encoded).ok()).map(Self::Blob)
            }
            Json::Object(_) | Json::Array(_) => None,
        };
        param.ok_or_else(|| D::Error::custom(r#"a parameter is null, a boolean, a number, a string or {"base64":"…"}"#))
    }
}
