//! The tool `describe_schema`.

use rmcp::model::JsonObject;
use serde::Deserialize;

use super::{Definition, Reply, decode};
use crate::caller::Caller;
use crate::config::Tool;
use crate::{Cordon, Refusal, Request, SchemaFilter};

const DESCRIPTION: &str = "Describes tables and views: columns, types, keys, indexes and comments. A large schema is \
                           cut short; then pass `tables` or `search`.";

pub(super) const TOOL: Definition = Definition {
    tool: Tool::DescribeSchema,
    title: "Describe tables",
    description: |_| DESCRIPTION.to_owned(),
    call: |cordon, caller, arguments| Box::pin(call(cordon, caller, arguments)),
};

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Arguments {
    datasource: Option<String>,
    tables: Option<Vec<String>>,
    search: Option<String>,
}

async fn call(cordon: &Cordon, caller: &Caller, arguments: JsonObject) -> Result<Reply, Refusal> {
    let Arguments { datasource, tables, search } = decode(arguments)?;
    let filter = SchemaFilter { tables: tables.unwrap_or_default(), search };
    Ok(cordon.describe(Request { datasource, ..Request::by(caller.clone(), filter) }).await.into())
}
