//! `sqlcordon check`.

use std::ffi::OsString;

use anyhow::{Result, bail};
use clap::Args;

use super::arguments::Options;
use super::output;
use super::session::Session;
use super::sql::{read_sql, sql_argument};
use crate::{Dialect, Request};

#[derive(Args)]
#[command(override_usage = "sqlcordon check DATABASE [SQL]\n       sqlcordon check --dialect NAME [SQL]")]
#[command(after_help = "Examples:
  sqlcordon check shop \"SELECT * FROM customers\" --config sqlcordon.toml --org acme
  sqlcordon check --dialect postgres \"SELECT pg_sleep(9)\"")]
pub(super) struct Arguments {
    /// A datasource's name, a path or a URL
    #[arg(allow_hyphen_values = true, required_unless_present = "dialect")]
    database: Option<OsString>,
    /// The statement; without it, or with -, standard input is read
    #[arg(allow_hyphen_values = true, value_parser = sql_argument)]
    sql: Option<String>,
    /// Check without a database: sqlite, duckdb, postgres, mysql, clickhouse, trino, sqlserver, snowflake or bigquery
    #[arg(long, value_name = "NAME", value_parser = Dialect::named)]
    dialect: Option<Dialect>,
}

pub(super) async fn run(options: &Options, arguments: Arguments) -> Result<bool> {
    let (session, sql) = match arguments {
        Arguments { dialect: None, database, sql } => (Session::open(options, database)?, sql),
        // Without a database, the first argument is the SQL.
        Arguments { dialect: Some(dialect), database: sql, sql: None } => {
            let sql = sql.map(|sql| sql.to_str().ok_or("the SQL is not UTF-8").and_then(sql_argument));
            (Session::offline(options, dialect)?, sql.transpose().map_err(anyhow::Error::msg)?)
        }
        Arguments { .. } => bail!("give either a database or --dialect, and the SQL as one argument"),
    };
    let envelope = session.finish(session.cordon.check(session.address(Request::new(read_sql(sql)?)))).await?;
    output::envelope(&envelope, options.format, |()| output::line("ok"))
}
