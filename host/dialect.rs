//! The kinds of SQL.

use std::fmt;

use serde::{Deserialize, Serialize};

/// A kind of SQL, named for the engine that speaks it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Dialect {
    /// SQLite.
    Sqlite,
    /// DuckDB.
    Duckdb,
    /// PostgreSQL.
    Postgres,
    /// MySQL and MariaDB.
    Mysql,
    /// ClickHouse.
    Clickhouse,
    /// Trino.
    Trino,
    /// Microsoft SQL Server.
    Sqlserver,
    /// Snowflake.
    Snowflake,
    /// BigQuery.
    Bigquery,
}

impl Dialect {
    /// Its name in JSON, flags and the config file.
    pub fn as_str(self) -> &'static str {
        self.names().0
    }

    /// Reads what [`Self::as_str`] gives. The error lists the names.
    pub(crate) fn named(name: &str) -> Result<Self, String> {
        serde_json::from_value(name.into()).map_err(|error| error.to_string().replace("variant", "dialect"))
    }

    /// How the first placeholder is written.
    pub(crate) fn placeholder(self) -> &'static str {
        match self {
            Self::Postgres => "$1",
            Self::Clickhouse => "{p1:Type}",
            Self::Sqlserver => "@P1",
            Self::Sqlite | Self::Duckdb | Self::Mysql | Self::Trino | Self::Snowflake | Self::Bigquery => "?",
        }
    }

    fn names(self) -> (&'static str, &'static str) {
        match self {
            Self::Sqlite => ("sqlite", "SQLite"),
            Self::Duckdb => ("duckdb", "DuckDB"),
            Self::Postgres => ("postgres", "PostgreSQL"),
            Self::Mysql => ("mysql", "MySQL"),
            Self::Clickhouse => ("clickhouse", "ClickHouse"),
            Self::Trino => ("trino", "Trino"),
            Self::Sqlserver => ("sqlserver", "SQL Server"),
            Self::Snowflake => ("snowflake", "Snowflake"),
            Self::Bigquery => ("bigquery", "BigQuery"),
        }
    }
}

/// The engine's name, as its makers write it.
impl fmt::Display for Dialect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.names().1)
    }
}
