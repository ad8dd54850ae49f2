//! Checks a client's message before rmcp reads it, since rmcp needs more than 100 bytes of memory for each JSON value.

use std::cell::Cell;
use std::fmt;

use rmcp::ErrorData;
use rmcp::model::{RequestId, ServerJsonRpcMessage};
use serde::Deserialize;
use serde::de::{DeserializeSeed, Deserializer, Error, IgnoredAny, MapAccess, SeqAccess, Visitor};
use serde_json::{Map, Value as Json};

use super::reply::release_memory_after;

/// Arrays are cut to one item more than any tool accepts, so that the tool still refuses and audits the call.
const MOST_ITEMS: usize = 2001;
const MOST_VALUES: usize = 10_000;

/// Gives the message with its long arrays cut, or the error to answer it with.
pub(super) fn shrink_or_reject(message: &[u8]) -> Result<Vec<u8>, Vec<u8>> {
    release_memory_after(message);
    let (mut reader, values, was_cut) = (serde_json::Deserializer::from_slice(message), Cell::new(0), Cell::new(false));
    let bounded = Bounded { values: &values, was_cut: &was_cut };
    match bounded.deserialize(&mut reader).and_then(|json| reader.end().map(|()| json)) {
        Ok(json) if was_cut.get() => Ok(json.to_string().into_bytes()),
        Ok(_) => Ok(message.to_vec()),
        Err(error) => {
            let error = match error.is_data() {
                true => ErrorData::invalid_request(error.to_string(), None),
                false => ErrorData::parse_error(format!("the message is not valid JSON: {error}"), None),
            };
            Err(serde_json::to_vec(&ServerJsonRpcMessage::error(error, id_of(message))).unwrap_or_default())
        }
    }
}

/// The other fields are only skipped, so this works in spite of a lone surrogate or a bad byte in one of them.
fn id_of(message: &[u8]) -> Option<RequestId> {
    #[derive(Deserialize)]
    struct Identified {
        id: RequestId,
    }
    serde_json::from_slice(message).ok().map(|Identified { id }| id)
}

/// Reads a JSON value, and counts all values in it.
#[derive(Clone, Copy)]
struct Bounded<'a> {
    values: &'a Cell<usize>,
    was_cut: &'a Cell<bool>,
}

impl<'de> DeserializeSeed<'de> for Bounded<'_> {
    type Value = Json;

    fn deserialize<D: Deserializer<'de>>(self, reader: D) -> Result<Json, D::Error> {
        if self.values.replace(self.values.get() + 1) >= MOST_VALUES {
            return Err(D::Error::custom(format_args!("the message has more than {MOST_VALUES} values")));
        }
        reader.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Bounded<'_> {
    type Value = Json;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("JSON")
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut reader: A) -> Result<Json, A::Error> {
        let mut items = Vec::new();
        while let Some(item) = reader.next_element_seed(self)? {
            items.push(item);
            if items.len() == MOST_ITEMS {
                while reader.next_element::<IgnoredAny>()?.is_some() {}
                self.was_cut.set(true);
                break;
            }
        }
        Ok(items.into())
    }

    fn visit_map<A: MapAccess<'de>>(self, mut reader: A) -> Result<Json, A::Error> {
        let mut fields = Map::new();
        while let Some(key) = reader.next_key()? {
            fields.insert(key, reader.next_value_seed(self)?);
        }
        Ok(fields.into())
    }

    fn visit_str<E>(self, value: &str) -> Result<Json, E> {
        Ok(value.into())
    }

    fn visit_bool<E>(self, value: bool) -> Result<Json, E> {
        Ok(value.into())
    }

    fn visit_i64<E>(self, value: i64) -> Result<Json, E> {
        Ok(value.into())
    }

    fn visit_u64<E>(self, value: u64) -> Result<Json, E> {
        Ok(value.into())
    }

    fn visit_f64<E>(self, value: f64) -> Result<Json, E> {
        Ok(value.into())
    }

    fn visit_unit<E>(self) -> Result<Json, E> {
        Ok(Json::Null)
    }
}
