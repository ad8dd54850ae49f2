//! The kinds of SQL.

use std::fmt;

use serde::{Deserialize, Serialize};

/// Words that some engine does not take for a name. Quotes do no harm on the others.
const RESERVED: &str = "add all alter analyze and any array as asc at authorization before between both by call case cast \
    change check collate column commit condition constraint create cross cube current current_date current_time \
    current_timestamp current_user cursor database default delete desc describe distinct div do drop each else end escape \
    except execute exists explain false fetch file filter for force foreign from full function glob grant group grouping \
    groups having identity if ignore ilike in index inner insert intersect interval into is join key keys lag lambda \
    lateral lead leading leave left like limit lines load lock long match mod natural new no not null of offset on only \
    open option or order out outer over partition percent pivot plan primary procedure public qualify range rank read \
    references release rename replace return returning right rollup row row_number rows rule sample schema select \
    session_user set show signal some start system table then to top trailing transaction trigger true union unique \
    unpivot update usage use user using values view when where window with write";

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

    /// A name in quotes.
    pub(crate) fn quote(self, name: &str) -> String {
        match self {
            // To SQLite, a name in double quotes that matches nothing is text.
            Self::Sqlite | Self::Mysql => format!("`{}`", name.replace('`', "``")),
            Self::Clickhouse | Self::Bigquery => format!("`{}`", name.replace('\\', "\\\\").replace('`', "\\`")),
            Self::Sqlserver => format!("[{}]", name.replace(']', "]]")),
            Self::Duckdb | Self::Postgres | Self::Trino | Self::Snowflake => {
                format!("\"{}\"", name.replace('"', "\"\""))
            }
        }
    }

    /// A name as one would write it: in quotes only if it needs them.
    pub(crate) fn spell(self, name: &str) -> String {
        let keeps_case = match self {
            Self::Postgres => !name.contains(char::is_uppercase),
            Self::Snowflake => !name.contains(char::is_lowercase),
            _ => true,
        };
        let is_word = name.starts_with(|c: char| !c.is_ascii_digit())
            && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_');
        let is_reserved = RESERVED.split_ascii_whitespace().any(|word| word.eq_ignore_ascii_case(name));
        if keeps_case && is_word && !is_reserved { name.to_owned() } else { self.quote(name) }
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
