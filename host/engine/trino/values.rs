//! Trino's values: JSON in a result, and literals for parameters.

use std::collections::BTreeMap;

use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::envelope::Value;
use crate::input::Param;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Signature {
    raw_type: String,
    #[serde(default)]
    arguments: Vec<Argument>,
}

#[derive(Deserialize)]
struct Argument {
    value: Parameter,
}

#[derive(Deserialize)]
#[serde(untagged, rename_all_fields = "camelCase")]
enum Parameter {
    Type(Signature),
    Field { field_name: Option<FieldName>, type_signature: Signature },
    Other(serde::de::IgnoredAny),
}

#[derive(Deserialize)]
struct FieldName {
    name: String,
}

/// The protocol takes a prepared statement's values as literals. Of a text, all but letters and digits go as
/// code points.
pub(super) fn encode(param: &Param) -> String {
    match param {
        Param::Real(number) => format!("{number:e}"),
        Param::Text(text) => {
            let escape =
                |c: char| if c.is_ascii_alphanumeric() { c.to_string() } else { format!("\\+{:06X}", c as u32) };
            format!("U&'{}'", text.chars().map(escape).collect::<String>())
        }
        other => other.as_text(|bytes| format!("X'{}'", hex::encode(bytes))).unwrap_or("NULL".to_owned()),
    }
}

pub(super) fn decode(signature: &Signature, json: &str) -> Value {
    typed(signature, json).or_else(|| Value::from_json_text(json)).unwrap_or(Value::Null)
}

/// None where plain JSON says it all, as for NULL, integers and text.
fn typed(signature: &Signature, json: &str) -> Option<Value> {
    let text = || serde_json::from_str::<String>(json).ok();
    let items = || serde_json::from_str::<Vec<&RawValue>>(json).ok();
    let parameters: Vec<&Parameter> = signature.arguments.iter().map(|argument| &argument.value).collect();
    match (&*signature.raw_type, &*parameters) {
        ("real" | "double", _) => text().as_deref().unwrap_or(json).parse().ok().map(Value::Real),
        ("decimal", _) => text().map(Value::Decimal),
        ("varbinary", _) => BASE64_STANDARD.decode(text()?).ok().map(Value::Blob),
        ("json", _) => Value::from_json_text(&text()?),
        ("timestamp" | "timestamp with time zone", _) => Some(Value::from_timestamp_text(&text()?)),
        ("array", [Parameter::Type(element)]) => {
            Some(Value::Array(items()?.iter().map(|item| decode(element, item.get())).collect()))
        }
        ("map", [_, Parameter::Type(value)]) => {
            let pairs: BTreeMap<String, &RawValue> = serde_json::from_str(json).ok()?;
            Some(Value::Object(pairs.into_iter().map(|(key, item)| (key, decode(value, item.get()))).collect()))
        }
        ("row", fields) => {
            Some(Value::from_members(fields.iter().zip(items()?).filter_map(|(field, item)| match field {
                Parameter::Field { field_name, type_signature } => {
                    Some((field_name.as_ref().map(|field| field.name.clone()), decode(type_signature, item.get())))
                }
                _ => None,
            })))
        }
        _ => None,
    }
}
