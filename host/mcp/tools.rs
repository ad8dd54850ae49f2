//! What one caller is told about the tools.

use std::sync::{Arc, LazyLock};

use rmcp::model::{self, JsonObject, ToolAnnotations};
use serde_json::Value as Json;

use crate::config::Tool;
use crate::limits::Key;
use crate::{DatasourceInfo, Listing, OnRowLimit};

/// Keeps the description short for an organisation with hundreds of datasources.
const MOST_LINES: usize = 8;
const MOST_NAMES_IN_A_LINE: usize = 8;

static SCHEMAS: LazyLock<Json> = LazyLock::new(|| {
    serde_json::from_str(include_str!("schemas.json")).expect("every listing of tools parses this file")
});

pub(super) fn describe(tool: Tool, listing: &Listing) -> model::Tool {
    let (title, description) = match tool {
        Tool::ExecuteSql => ("Run SQL", execute_sql(listing)),
        Tool::DescribeSchema => (
            "Describe tables",
            "Describes tables and views: columns, types, keys, indexes and comments. A large schema is cut short; \
             then pass `tables` or `search`."
                .to_owned(),
        ),
        Tool::ListDatasources => {
            ("List datasources", "Lists your datasources, each with its engine, description and limits.".to_owned())
        }
    };
    let schemas = &SCHEMAS[tool.name()];
    let mut output = SCHEMAS["envelope"].clone();
    output["properties"]["data"] = schemas["data"].clone();
    let object = |schema: &Json| -> Arc<JsonObject> { Arc::new(schema.as_object().cloned().unwrap_or_default()) };
    model::Tool::new(tool.name(), description, object(&schemas["input"]))
        .with_title(title)
        .with_raw_output_schema(object(&output))
        .with_annotations(ToolAnnotations::new().read_only(true).destructive(false).idempotent(true).open_world(false))
}

fn execute_sql(listing: &Listing) -> String {
    let mut lines: Vec<(String, Vec<&str>)> = Vec::new();
    for datasource in &listing.datasources {
        let terms = terms(datasource);
        match lines.iter_mut().find(|(known, _)| *known == terms) {
            Some((_, names)) => names.push(&datasource.name),
            None => lines.push((terms, vec![&datasource.name])),
        }
    }
    let mut text = "Runs one read-only SQL statement, and returns its rows as arrays or a refusal that says what to \
                    do next. Filter and aggregate in SQL; the limits cannot be raised."
        .to_owned();
    for (terms, names) in lines.iter().take(MOST_LINES) {
        let (shown, hidden) = names.split_at(names.len().min(MOST_NAMES_IN_A_LINE));
        let more = if hidden.is_empty() { String::new() } else { format!(" and {} more", hidden.len()) };
        text += &format!("\n- {}{more}: {terms}", shown.join(", "));
    }
    text += match listing.datasources.len() {
        0 => "\nYou have no datasource.",
        1 => "",
        _ if lines.len() > MOST_LINES => "\nFurther datasources have other limits. Pass `datasource`.",
        _ => "\nPass `datasource`.",
    };
    text
}

fn terms(DatasourceInfo { engine, limits, .. }: &DatasourceInfo) -> String {
    let overflow = match limits.on_row_limit() {
        OnRowLimit::Truncate => "a longer result is truncated",
        OnRowLimit::Refuse => "a longer result is refused",
    };
    let (rows, timeout) = (limits.max_rows(), limits.get(Key::Timeout));
    let placeholder = engine.placeholder();
    format!(
        "{engine} dialect; at most {rows} rows ({overflow}); stopped after {timeout}. A placeholder is {placeholder}"
    )
}
