//! A row is `{"f": [{"v": …}]}`, and each scalar in it is a string.

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde::Deserialize;
use serde_json::Value as Json;

use crate::engine::remote::time::{UNIX_EPOCH, after};
use crate::envelope::Value;
use crate::input::Param;

#[derive(Deserialize)]
pub(super) struct Field {
    pub(super) name: String,
    #[serde(rename = "type")]
    kind: String,
    mode: Option<String>,
    #[serde(default)]
    fields: Vec<Field>,
    #[serde(rename = "rangeElementType", default)]
    range_of: Json,
}

/// Even NULL must have a type.
pub(super) fn encode(param: &Param) -> serde_json::Value {
    let kind = match param {
        Param::Bool(_) => "BOOL",
        Param::Integer(_) => "INT64",
        Param::Real(_) => "FLOAT64",
        Param::Null | Param::Text(_) => "STRING",
        Param::Blob(_) => "BYTES",
    };
    let value = param.as_text(|bytes| BASE64_STANDARD.encode(bytes));
    serde_json::json!({"parameterType": {"type": kind}, "parameterValue": {"value": value}})
}

impl Field {
    pub(super) fn type_name(&self) -> String {
        if self.mode.as_deref() == Some("REPEATED") { format!("ARRAY<{}>", self.kind) } else { self.kind.clone() }
    }

    pub(super) fn decode(&self, cell: &Json) -> Value {
        match &cell["v"] {
            Json::Array(items) => Value::Array(items.iter().map(|item| self.decode(item)).collect()),
            record @ Json::Object(_) => Value::Object(
                self.fields.iter().map(|field| field.name.clone()).zip(members(&self.fields, record)).collect(),
            ),
            Json::String(text) => self.scalar(text).unwrap_or_else(|| Value::Text(text.clone())),
            _ => Value::Null,
        }
    }

    /// None where the text says it all, as for DATE, TIME and DATETIME.
    fn scalar(&self, text: &str) -> Option<Value> {
        match &*self.kind {
            "INTEGER" | "INT64" => Some(Value::from_integer_text(text)),
            "FLOAT" | "FLOAT64" => text.parse().ok().map(Value::Real),
            "NUMERIC" | "BIGNUMERIC" => Some(Value::Decimal(text.to_owned())),
            "BOOLEAN" | "BOOL" => text.parse().ok().map(Value::Bool),
            "BYTES" => BASE64_STANDARD.decode(text).ok().map(Value::Blob),
            "JSON" => Value::from_json_text(text),
            "TIMESTAMP" => timestamp(text).map(Value::Text),
            "RANGE" if self.range_of["type"] == "TIMESTAMP" => {
                let bounds =
                    text.trim_matches(['[', ')']).split(", ").map(|bound| timestamp(bound).unwrap_or(bound.to_owned()));
                Some(Value::Text(format!("[{})", bounds.collect::<Vec<_>>().join(", "))))
            }
            _ => None,
        }
    }
}

fn members(fields: &[Field], row: &Json) -> Vec<Value> {
    fields.iter().zip(row["f"].as_array().into_iter().flatten()).map(|(field, cell)| field.decode(cell)).collect()
}

fn timestamp(microseconds: &str) -> Option<String> {
    Some(format!("{}Z", after(UNIX_EPOCH, i128::from(microseconds.parse::<i64>().ok()?) * 1000)?))
}

#[test]
fn a_range_of_timestamps_is_written_in_iso_8601() {
    let field = r#"{"name": "b", "type": "RANGE", "rangeElementType": {"type": "TIMESTAMP"}}"#;
    let range = serde_json::from_str::<Field>(field).unwrap().decode(&serde_json::json!({"v": "[1500000, UNBOUNDED)"}));
    assert_eq!(range.as_str(), Some("[1970-01-01T00:00:01.5Z, UNBOUNDED)"));
}
