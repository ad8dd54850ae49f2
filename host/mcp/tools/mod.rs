//! The registry of tools. Each built-in one has a file here, and its schemas in `schemas.json`.

mod arguments;
mod describe_schema;
mod execute_sql;
mod list_datasources;
mod named;

use std::sync::{Arc, LazyLock};

use rmcp::model::{self, JsonObject, ToolAnnotations};
use serde_json::Value as Json;

use super::Server;
use super::reply::Reply;
use crate::caller::Caller;
use crate::config::Tool;
use crate::cordon::{Deployment, Grant};
use crate::{Listing, Refusal};
use arguments::Arguments;

static SCHEMAS: LazyLock<Json> = LazyLock::new(|| {
    serde_json::from_str(include_str!("schemas.json")).expect("every listing of tools parses this file")
});

/// One tool, for whoever may have it.
#[derive(Clone, Copy)]
pub(super) enum Definition<'a> {
    ExecuteSql,
    DescribeSchema,
    ListDatasources,
    Named(&'a str, &'a Tool),
}

impl<'a> Definition<'a> {
    /// In the order in which they are listed.
    pub(super) fn all(deployment: &'a Deployment) -> impl Iterator<Item = Self> {
        let named = deployment.tools.iter().map(|(name, tool)| Self::Named(name, tool));
        [Self::ExecuteSql, Self::DescribeSchema, Self::ListDatasources].into_iter().chain(named)
    }

    pub(super) fn name(self) -> &'a str {
        match self {
            Self::ExecuteSql => Tool::EXECUTE_SQL,
            Self::DescribeSchema => Tool::DESCRIBE_SCHEMA,
            Self::ListDatasources => Tool::LIST_DATASOURCES,
            Self::Named(name, _) => name,
        }
    }

    /// For a caller with these datasources.
    pub(super) fn describe(self, listing: &Listing) -> model::Tool {
        let (title, description) = match self {
            Self::ExecuteSql => ("Run SQL", execute_sql::description(listing)),
            Self::DescribeSchema => ("Describe tables", describe_schema::DESCRIPTION.to_owned()),
            Self::ListDatasources => ("List datasources", list_datasources::DESCRIPTION.to_owned()),
            Self::Named(name, tool) => (name, tool.description.clone()),
        };
        let (input, data) = match self {
            Self::Named(_, tool) => (&named::input_schema(tool), &SCHEMAS[Tool::EXECUTE_SQL]["data"]),
            _ => (&SCHEMAS[self.name()]["input"], &SCHEMAS[self.name()]["data"]),
        };
        let mut output = SCHEMAS["envelope"].clone();
        output["properties"]["data"] = data.clone();
        let object = |schema: &Json| -> Arc<JsonObject> { Arc::new(schema.as_object().cloned().unwrap_or_default()) };
        model::Tool::new(self.name().to_owned(), description, object(input))
            .with_title(title)
            .with_raw_output_schema(object(&output))
            .with_annotations(
                ToolAnnotations::new().read_only(true).destructive(false).idempotent(true).open_world(false),
            )
    }

    /// An error is a refusal of the arguments, which has not been audited yet.
    pub(super) async fn call(
        self,
        server: &Server,
        grant: &Grant,
        caller: &Caller,
        given: JsonObject,
    ) -> Result<Reply, Refusal> {
        let arguments = match self {
            Self::Named(_, tool) => Arguments::new(given, &named::input_schema(tool))?,
            _ => Arguments::new(given, &SCHEMAS[self.name()]["input"])?,
        };
        match self {
            Self::ExecuteSql => execute_sql::call(&server.cordon, caller, arguments).await,
            Self::DescribeSchema => describe_schema::call(server, grant, caller, arguments).await,
            Self::ListDatasources => list_datasources::call(&server.cordon, caller, arguments).await,
            Self::Named(name, tool) => named::call(&server.cordon, caller, name, tool, arguments).await,
        }
    }
}
