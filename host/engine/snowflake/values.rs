//! Every value arrives as a string: <https://docs.snowflake.com/en/developer-guide/sql-api/handling-responses>.

use serde::Deserialize;

use crate::engine::remote::time::{DAY, UNIX_EPOCH, after, at_offset};
use crate::envelope::Value;
use crate::input::Param;

/// Added to an offset's minutes, so that none is negative.
const OFFSET_BIAS: i16 = 1440;

#[derive(Deserialize)]
pub(super) struct Column {
    pub(super) name: String,
    #[serde(rename = "type")]
    kind: String,
    precision: Option<u8>,
    scale: Option<u8>,
}

impl Column {
    pub(super) fn type_name(&self) -> String {
        match (&*self.kind.to_uppercase(), self.precision) {
            ("FIXED", Some(precision)) => format!("NUMBER({precision},{})", self.scale.unwrap_or(0)),
            ("FIXED", None) => "NUMBER".to_owned(),
            (kind, _) => kind.to_owned(),
        }
    }

    /// What is not understood stays text.
    pub(super) fn decode(&self, text: String) -> Value {
        let decoded = match &*self.kind.to_lowercase() {
            "fixed" if self.scale.unwrap_or(0) == 0 => Some(Value::from_integer_text(&text)),
            "fixed" | "decfloat" => Some(Value::Decimal(text.clone())),
            "real" => text.parse().ok().map(Value::Real),
            "boolean" => Some(Value::Bool(text == "1" || text.eq_ignore_ascii_case("true"))),
            "binary" => hex::decode(&text).ok().map(Value::Blob),
            "variant" | "object" | "array" | "map" | "vector" => Value::from_json_text(&text),
            kind => iso_8601(kind, &text).map(Value::Text),
        };
        decoded.unwrap_or(Value::Text(text))
    }
}

fn iso_8601(kind: &str, text: &str) -> Option<String> {
    let moment = || after(UNIX_EPOCH, nanoseconds(text)?);
    match kind {
        "date" => Some(after(UNIX_EPOCH, i128::from(text.parse::<i32>().ok()?) * DAY)?.date().to_string()),
        "time" => Some(moment()?.time().to_string()),
        "timestamp_ntz" => Some(moment()?.to_string()),
        "timestamp_ltz" => Some(format!("{}Z", moment()?)),
        "timestamp_tz" => {
            let (seconds, offset) = text.split_once(' ')?;
            at_offset(UNIX_EPOCH, nanoseconds(seconds)?, offset.parse::<i16>().ok()?.checked_sub(OFFSET_BIAS)?)
        }
        _ => None,
    }
}

/// Reads seconds with up to nine places, without a float.
fn nanoseconds(seconds: &str) -> Option<i128> {
    let (whole, fraction) = seconds.split_once('.').unwrap_or((seconds, ""));
    format!("{whole}{fraction:0<9.9}").parse().ok()
}

pub(super) fn encode(param: &Param) -> serde_json::Value {
    let kind = match param {
        Param::Bool(_) => "BOOLEAN",
        Param::Integer(_) => "FIXED",
        Param::Real(_) => "REAL",
        Param::Null | Param::Text(_) => "TEXT",
        Param::Blob(_) => "BINARY",
    };
    serde_json::json!({"type": kind, "value": param.as_text(|bytes| hex::encode(bytes))})
}
