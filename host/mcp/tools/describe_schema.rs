//! The tool `describe_schema`.

use serde::Deserialize;

use super::{Arguments, Reply, Server};
use crate::caller::Caller;
use crate::config::Tool;
use crate::cordon::Grant;
use crate::{Refusal, RefusalKind, Request, SchemaFilter};

pub(super) const DESCRIPTION: &str = "Describes tables and views: columns, types, keys, constraints, comments and rough \
    sizes. A large schema is cut short; then pass `tables` or `search`. Pass `samples` to see how values are spelt.";

#[derive(Deserialize)]
struct Input {
    datasource: Option<String>,
    #[serde(default)]
    tables: Vec<String>,
    search: Option<String>,
    #[serde(default)]
    samples: bool,
}

pub(super) async fn call(
    server: &Server,
    grant: &Grant,
    caller: &Caller,
    mut arguments: Arguments,
) -> Result<Reply, Refusal> {
    let Input { datasource, tables, search, samples } = arguments.decode()?;
    // A caller with only named tools is meant to see only the rows that those give.
    if samples && !server.offers(grant, Tool::EXECUTE_SQL).await {
        let reason = "samples need the tool execute_sql, which you do not have";
        return Err(Refusal::new(RefusalKind::InvalidRequest, reason, "Leave `samples` out."));
    }
    let request = Request { datasource, ..Request::by(caller.clone(), SchemaFilter { tables, search, samples }) };
    Ok(arguments.reply(server.cordon.describe(request).await))
}
