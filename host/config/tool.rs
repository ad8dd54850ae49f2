//! The MCP tools, by name.

use serde::Deserialize;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Tool {
    ExecuteSql,
    DescribeSchema,
    ListDatasources,
}

impl Tool {
    pub(crate) const fn name(self) -> &'static str {
        match self {
            Self::ExecuteSql => "execute_sql",
            Self::DescribeSchema => "describe_schema",
            Self::ListDatasources => "list_datasources",
        }
    }
}
