//! The MCP tools: the names of those that are built in, and the operator's own.

use serde::Deserialize;
use serde_json::Value as Json;

use crate::input::Param;

const LONGEST_NAME: usize = 64;

/// A `[tools.NAME]` section: one statement, with typed parameters.
#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with a description, a datasource and sql")]
pub(crate) struct Tool {
    pub(crate) description: String,
    pub(crate) datasource: String,
    pub(crate) sql: String,
    /// In the order of the placeholders.
    #[serde(default)]
    pub(crate) params: Vec<ToolParam>,
}

#[derive(Clone, Debug, Deserialize)]
#[serde(deny_unknown_fields, expecting = "a table with a name and a type")]
pub(crate) struct ToolParam {
    pub(crate) name: String,
    #[serde(rename = "type")]
    pub(crate) kind: ParamType,
    pub(crate) description: Option<String>,
    pub(crate) default: Option<Json>,
    required: Option<bool>,
}

/// Named as in JSON Schema.
#[derive(Clone, Copy, Debug, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum ParamType {
    #[serde(alias = "text")]
    String,
    Integer,
    #[serde(alias = "float")]
    Number,
    Boolean,
}

impl Tool {
    pub(crate) const EXECUTE_SQL: &str = "execute_sql";
    pub(crate) const DESCRIBE_SCHEMA: &str = "describe_schema";
    pub(crate) const LIST_DATASOURCES: &str = "list_datasources";
    pub(crate) const BUILT_IN: [&str; 3] = [Self::EXECUTE_SQL, Self::DESCRIBE_SCHEMA, Self::LIST_DATASOURCES];

    /// What is wrong with it, apart from its SQL.
    pub(super) fn problems(&self, name: &str) -> Vec<String> {
        let is_name = |name: &str| {
            (1..=LONGEST_NAME).contains(&name.len())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c))
        };
        let names = [name].into_iter().chain(self.params.iter().map(|param| &*param.name));
        let mut problems: Vec<String> = (names.filter(|name| !is_name(name)))
            .map(|name| format!("{name:?} is not a name of up to {LONGEST_NAME} letters, digits, _ and -"))
            .collect();
        problems.extend(Self::BUILT_IN.contains(&name).then(|| "a built-in tool has that name".to_owned()));
        for (place, param @ ToolParam { name, kind, default, .. }) in self.params.iter().enumerate() {
            if self.params[..place].iter().any(|earlier| earlier.name == *name) {
                problems.push(format!("two parameters are named {name}"));
            } else if default.as_ref().is_some_and(|default| kind.read(default).is_none()) {
                problems.push(format!("the default of {name} is not of the type {}", kind.name()));
            } else if default.is_some() && param.is_required() {
                problems.push(format!("{name} is required, so its default would never be used"));
            }
        }
        problems
    }
}

impl ToolParam {
    /// One that is not, and has no default, is NULL when it is left out.
    pub(crate) fn is_required(&self) -> bool {
        self.required.unwrap_or(self.default.is_none())
    }
}

impl ParamType {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::String => "string",
            Self::Integer => "integer",
            Self::Number => "number",
            Self::Boolean => "boolean",
        }
    }

    /// Also takes a value of another type that can mean only one thing, such as `"7"` for an integer.
    pub(crate) fn read(self, value: &Json) -> Option<Param> {
        let text = match value {
            Json::String(text) => text.clone(),
            Json::Null | Json::Array(_) | Json::Object(_) => return None,
            other => other.to_string(),
        };
        match self {
            Self::String => (value.is_string() || value.is_i64()).then_some(Param::Text(text)),
            Self::Integer => match value.as_f64().filter(|_| value.is_f64()) {
                // A larger one has been rounded.
                Some(number) => (number.fract() == 0.0 && number.abs() < 2e15).then_some(Param::Integer(number as i64)),
                None => text.trim().parse().ok().map(Param::Integer),
            },
            Self::Number => text.trim().parse().ok().filter(|number: &f64| number.is_finite()).map(Param::Real),
            Self::Boolean => text.trim().parse().ok().map(Param::Bool),
        }
    }
}
