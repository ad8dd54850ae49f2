//! `sqlcordon query`.

use std::ffi::OsString;

use anyhow::Result;
use clap::Args;

use super::arguments::{Format, Options};
use super::output::{self, Grid};
use super::session::Session;
use super::sql::{param_argument, read_sql, sql_argument};
use crate::{Param, Request};

#[derive(Args)]
#[command(after_help = "Examples:
  sqlcordon query shop.sqlite \"SELECT * FROM orders\" --max-rows 20
  sqlcordon query shop.sqlite \"SELECT * FROM orders WHERE id = ?\" --param 7
  sqlcordon query postgres://reader@localhost/shop --timeout 2s --format csv < report.sql")]
pub(super) struct Arguments {
    /// A datasource's name, a path or a URL
    database: OsString,
    /// The statement; without it, or with -, standard input is read
    #[arg(allow_hyphen_values = true, value_parser = sql_argument)]
    sql: Option<String>,
    /// A value for the next placeholder: JSON such as 42, null or '"42"', and else text
    #[arg(long = "param", value_name = "VALUE", allow_hyphen_values = true, value_parser = param_argument)]
    params: Vec<Param>,
}

pub(super) async fn run(options: &Options, arguments: Arguments) -> Result<bool> {
    let session = Session::open(options, Some(arguments.database))?;
    let request = session.address(Request::new(read_sql(arguments.sql)?).params(arguments.params));
    let envelope = session.finish(session.cordon.query(request)).await?;
    output::envelope(&envelope, options.format, |data| {
        Grid { header: &data.columns, rows: &data.rows }.print(options.format)?;
        if options.format == Format::Table {
            let rows = if data.row_count == 1 { "row" } else { "rows" };
            output::line(&format!("{} {rows} in {:.1} ms", data.row_count, envelope.usage.elapsed_ms))?;
        }
        Ok(())
    })
}
