//! The registry of tools. Each has a file here, a name in [`Tool`], and its schemas in `schemas.json`.

mod describe_schema;
mod execute_sql;
mod list_datasources;

use std::sync::{Arc, LazyLock};

use futures_util::future::BoxFuture;
use rmcp::model::{self, JsonObject, ToolAnnotations};
use serde::de::DeserializeOwned;
use serde_json::Value as Json;

use super::reply::Reply;
use crate::caller::Caller;
use crate::config::Tool;
use crate::text::cut;
use crate::{Cordon, Listing, Refusal, RefusalKind};

/// In the order in which they are listed.
pub(super) static TOOLS: &[Definition] = &[execute_sql::TOOL, describe_schema::TOOL, list_datasources::TOOL];

static SCHEMAS: LazyLock<Json> = LazyLock::new(|| {
    serde_json::from_str(include_str!("schemas.json")).expect("every listing of tools parses this file")
});

pub(super) struct Definition {
    pub(super) tool: Tool,
    title: &'static str,
    /// For a caller with these datasources.
    description: fn(&Listing) -> String,
    /// An error is a refusal of the arguments, which has not been audited yet.
    pub(super) call: for<'a> fn(&'a Cordon, &'a Caller, JsonObject) -> BoxFuture<'a, Result<Reply, Refusal>>,
}

impl Definition {
    pub(super) fn describe(&self, listing: &Listing) -> model::Tool {
        let schemas = &SCHEMAS[self.tool.name()];
        let mut output = SCHEMAS["envelope"].clone();
        output["properties"]["data"] = schemas["data"].clone();
        let object = |schema: &Json| -> Arc<JsonObject> { Arc::new(schema.as_object().cloned().unwrap_or_default()) };
        model::Tool::new(self.tool.name(), (self.description)(listing), object(&schemas["input"]))
            .with_title(self.title)
            .with_raw_output_schema(object(&output))
            .with_annotations(
                ToolAnnotations::new().read_only(true).destructive(false).idempotent(true).open_world(false),
            )
    }
}

fn decode<T: DeserializeOwned>(arguments: JsonObject) -> Result<T, Refusal> {
    serde_path_to_error::deserialize(serde_json::Value::Object(arguments)).map_err(|error| {
        let remediation = match error.path().to_string() {
            path if path.starts_with("params") => {
                "Pass `params` as an array, with one plain value for each placeholder."
            }
            _ => "Pass only the arguments in the tool's input schema, with their types. Limits are not arguments.",
        };
        Refusal::new(RefusalKind::InvalidRequest, cut(&format!("bad arguments: {error}"), 512), remediation)
    })
}
