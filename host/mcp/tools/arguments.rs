//! Reads a tool's arguments as clients really send them.

use rmcp::model::JsonObject;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use super::Reply;
use crate::text::{LONGEST_NAME, cut};
use crate::{Envelope, Refusal, RefusalKind, Verdict};

/// An argument with one of these words is refused. If it were ignored, its sender would take it to have held.
const LIMIT_WORDS: &str = "bytes concurrent deadline fuel limit limits max maxrows memory offset quota rate rows scope \
    scopes scratch tier timeout";
const IDENTITY_WORDS: &str = "attribute attributes authorization identity impersonate org orgid organisation \
    organization principal role roles tenant tenantid token userid username";
/// With any other word, `user` is about a person's message, as in `user_intent`.
const WORDS_BESIDE_USER: &str = "as db email id name run user";
const MOST_NAMES_IN_A_WARNING: usize = 8;
/// Twice what the parameters of one call may take.
const LONGEST_ARRAY_AS_TEXT: usize = 512 * 1024;

/// Those that the tool knows, each of the type in its schema if it could be read as that.
pub(in crate::mcp) struct Arguments {
    pub(super) values: JsonObject,
    warning: Option<Verdict>,
}

impl Arguments {
    pub(in crate::mcp) fn new(given: JsonObject, schema: &Json) -> Result<Self, Refusal> {
        let (mut values, mut unknown) = (JsonObject::new(), Vec::new());
        for (name, value) in given {
            let Some(property) = schema["properties"].get(&name) else {
                unknown.push(cut(&name, LONGEST_NAME).to_owned());
                continue;
            };
            let is_required = schema["required"].as_array().is_some_and(|names| names.contains(&name.as_str().into()));
            let value = retyped(value, property);
            if is_required || !(value.is_null() || value == "") {
                values.insert(name, value);
            }
        }
        if let Some(name) = unknown.iter().find(|name| is_limit_or_identity(name)) {
            let remediation = "Leave it out. Limits are not arguments, nor is who you are.";
            return Err(Refusal::new(
                RefusalKind::InvalidRequest,
                format!("bad arguments: unknown field `{name}`"),
                remediation,
            ));
        }
        unknown.truncate(MOST_NAMES_IN_A_WARNING);
        let warning = (!unknown.is_empty()).then(|| {
            let known: Vec<&str> =
                schema["properties"].as_object().into_iter().flatten().map(|(name, _)| &**name).collect();
            let remediation =
                format!("This tool takes: {}.", if known.is_empty() { "nothing".into() } else { known.join(", ") });
            Verdict::notice("mcp", "unknown_argument", format!("ignored: {}", unknown.join(", ")), remediation)
        });
        Ok(Self { values, warning })
    }

    pub(super) fn decode<T: DeserializeOwned>(&mut self) -> Result<T, Refusal> {
        serde_path_to_error::deserialize(Json::Object(std::mem::take(&mut self.values))).map_err(|error| {
            let remediation = match error.path().to_string() {
                path if path.starts_with("params") => {
                    "Pass `params` as an array, with one plain value for each placeholder."
                }
                _ => "Pass the arguments in the tool's input schema, with their types.",
            };
            Refusal::new(RefusalKind::InvalidRequest, cut(&format!("bad arguments: {error}"), 512), remediation)
        })
    }

    pub(super) fn reply<T: Serialize>(self, mut envelope: Envelope<T>) -> Reply {
        envelope.warnings.extend(self.warning);
        envelope.into()
    }
}

/// Some clients send every value as a string.
fn retyped(value: Json, property: &Json) -> Json {
    let Some(text) = value.as_str().map(str::trim).filter(|text| text.len() <= LONGEST_ARRAY_AS_TEXT) else {
        return value;
    };
    let parsed = || serde_json::from_str::<Json>(text).ok();
    let retyped = match property["type"].as_str() {
        Some("boolean") => parsed().filter(Json::is_boolean),
        Some("array") => parsed().filter(|json| json.is_array() || json.is_null()).or_else(|| {
            let is_list_of_names = property["items"]["type"] == "string" && !text.is_empty();
            is_list_of_names.then(|| text.split(',').map(str::trim).collect())
        }),
        _ => None,
    };
    retyped.unwrap_or(value)
}

fn is_limit_or_identity(name: &str) -> bool {
    let mut spaced = String::new();
    for character in name.chars() {
        let starts_word = character.is_uppercase() && spaced.ends_with(char::is_lowercase);
        spaced.extend(starts_word.then_some(' ').into_iter().chain([character]));
    }
    let spaced = spaced.to_lowercase();
    let words = || spaced.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let is_in = |list: &str, word: &str| list.split_ascii_whitespace().any(|listed| listed == word);
    words().any(|word| is_in(LIMIT_WORDS, word) || is_in(IDENTITY_WORDS, word))
        || (words().any(|word| word == "user") && words().all(|word| is_in(WORDS_BESIDE_USER, word)))
}
