//! The operator's own tools, each of which runs one statement.

use serde_json::{Value as Json, json};

use super::{Arguments, Reply};
use crate::caller::Caller;
use crate::config::{Tool, ToolParam};
use crate::{Cordon, Param, Refusal, RefusalKind};

pub(super) fn input_schema(tool: &Tool) -> Json {
    let property = |param: &ToolParam| {
        let mut schema = json!({"type": param.kind.name()});
        param.description.iter().for_each(|text| schema["description"] = json!(text));
        param.default.iter().for_each(|value| schema["default"] = json!(param.kind.read(value)));
        (param.name.clone(), schema)
    };
    let required: Vec<&String> =
        tool.params.iter().filter(|param| param.is_required()).map(|param| &param.name).collect();
    let properties: Json = tool.params.iter().map(property).collect();
    json!({"type": "object", "required": required, "additionalProperties": false, "properties": properties})
}

pub(super) async fn call(
    cordon: &Cordon,
    caller: &Caller,
    name: &str,
    tool: &Tool,
    arguments: Arguments,
) -> Result<Reply, Refusal> {
    let read = |param: &ToolParam| {
        let problem = match arguments.values.get(&param.name).or(param.default.as_ref()) {
            Some(value) if let Some(value) = param.kind.read(value) => return Ok(value),
            None if !param.is_required() => return Ok(Param::Null),
            Some(_) => "is of the wrong type",
            None => "is missing",
        };
        let remediation = format!("Pass `{}` as a value of the type {}.", param.name, param.kind.name());
        Err(Refusal::new(
            RefusalKind::InvalidRequest,
            format!("bad arguments: `{}` {problem}", param.name),
            remediation,
        ))
    };
    let params = tool.params.iter().map(read).collect::<Result<_, _>>()?;
    let mut envelope = cordon.call_tool(caller, name, tool, params).await;
    // The usual advice is to change the SQL.
    if let Some(omitted) = envelope.data.as_mut().and_then(|data| data.omitted.as_mut()) {
        "A cap has cut this result, as `applied` shows. Pass arguments that match less.".clone_into(omitted);
    }
    Ok(arguments.reply(envelope))
}
