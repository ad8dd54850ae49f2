//! Values with their types, which an Envelope's own JSON leaves to the reader.
//!
//! What JSON cannot hold is an object of one member: `$int`, `$real`, `$decimal`, `$bytes`, `$date`, `$time`,
//! `$timestamp` or `$object`.

use base64::prelude::{BASE64_STANDARD, Engine};
use jiff::civil::{Date, DateTime, Time};
use serde_json::{Value as Json, json};

use crate::{Data, Value};

/// Around a type's name, as in `Nullable(Date)`.
const WRAPPERS: [&str; 4] = ["", "array", "lowcardinality", "nullable"];
const INTEGERS: [&str; 7] = ["bigint", "bignum", "hugeint", "int", "ubigint", "uhugeint", "uint"];

/// What a column's declared type says about its text.
#[derive(Clone, Copy, PartialEq)]
enum Declared {
    Integer,
    Temporal,
    Other,
}

pub(super) fn of_data(Data { columns, types, rows, truncated, .. }: Data) -> Json {
    let declared: Vec<Declared> = types.iter().map(|name| Declared::of(name.as_deref().unwrap_or_default())).collect();
    let encode_row = |row: Vec<Value>| {
        Json::from_iter(row.into_iter().zip(&declared).map(|(value, declared)| encode(value, *declared)))
    };
    let mut data = json!({"columns": columns, "types": types, "truncated": truncated});
    data["rows"] = rows.into_iter().map(encode_row).collect();
    data
}

/// JavaScript cannot write a large number exactly in JSON. An integer beyond 64 bits becomes text, as a parameter must.
pub(super) fn restore_numbers(json: &mut Json) {
    if let Some(digits) = json["$int"].as_str() {
        *json = digits.parse::<i64>().map_or_else(|_| digits.into(), Json::from);
    } else if let Some(number) = json["$real"].as_str().and_then(|digits| digits.parse::<f64>().ok()) {
        *json = number.into();
    } else if let Json::Array(items) = json {
        items.iter_mut().for_each(restore_numbers);
    } else if let Json::Object(members) = json {
        members.values_mut().for_each(restore_numbers);
    }
}

impl Declared {
    fn of(name: &str) -> Self {
        let name = name.to_ascii_lowercase();
        let word =
            name.split(|c: char| !c.is_ascii_alphabetic()).find(|word| !WRAPPERS.contains(word)).unwrap_or_default();
        match word.trim_start_matches("small") {
            word if INTEGERS.contains(&word) => Self::Integer,
            word if word.starts_with("date") || word.starts_with("time") => Self::Temporal,
            _ => Self::Other,
        }
    }
}

fn encode(value: Value, declared: Declared) -> Json {
    match value {
        Value::Integer(_) if json!(value).is_string() => json!({"$int": value}),
        Value::Real(number) if !number.is_finite() => json!({"$real": value}),
        Value::Decimal(digits) if declared == Declared::Integer => json!({"$int": digits}),
        Value::Decimal(digits) => json!({"$decimal": digits}),
        Value::Blob(bytes) | Value::RawText(bytes) => json!({"$bytes": BASE64_STANDARD.encode(bytes)}),
        Value::Text(text) if declared == Declared::Temporal => {
            temporal_tag(&text).map_or_else(|| json!(text), |tag| json!({tag: text}))
        }
        Value::Array(items) => items.into_iter().map(|item| encode(item, declared)).collect(),
        Value::Object(members) => {
            json!({"$object": Vec::from_iter(members.into_iter().map(|(name, member)| (name, encode(member, Declared::Other))))})
        }
        Value::Null | Value::Bool(_) | Value::Integer(_) | Value::Real(_) | Value::Text(_) => json!(value),
    }
}

/// None for `infinity`, a year before 1, nanoseconds and all else that Python's types would not keep.
fn temporal_tag(text: &str) -> Option<&'static str> {
    let is_kept = |time: Time| time.nanosecond() == 0 && !text.contains(":60");
    match text.as_bytes() {
        [b'0', b'0', b'0', b'0', ..] => None,
        [_, _, _, _, b'-', _, _, b'-', _, _] => text.parse::<Date>().ok().map(|_| "$date"),
        [_, _, _, _, b'-', ..] => {
            text.trim_end_matches('Z').parse::<DateTime>().ok().filter(|at| is_kept(at.time())).map(|_| "$timestamp")
        }
        [_, _, b':', ..] => text.parse().ok().filter(|time| is_kept(*time)).map(|_| "$time"),
        _ => None,
    }
}
