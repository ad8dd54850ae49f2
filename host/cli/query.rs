//! `sqlcordon query`.

use std::convert::Infallible;
use std::ffi::OsString;
use std::io::{self, IsTerminal};

use anyhow::{Context, Result};
use clap::Args;

use super::arguments::{Format, Options};
use super::output::{self, Grid};
use super::session::Session;
use crate::{Param, Request, Value};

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

/// SQL may start with a `--` comment, which then ends in a line break. A mistyped flag has none.
pub(super) fn sql_argument(text: &str) -> Result<String, &'static str> {
    let is_flag = text.starts_with('-') && text != "-" && !text.contains('\n');
    if is_flag { Err("this is neither SQL nor a known flag") } else { Ok(text.to_owned()) }
}

/// A number that would lose digits stays text.
fn param_argument(text: &str) -> Result<Param, Infallible> {
    let is_exact = !matches!(Value::from_json_text(text), Some(Value::Decimal(_)));
    Ok(serde_json::from_str(text).ok().filter(|_| is_exact).unwrap_or_else(|| text.into()))
}

pub(super) fn read_sql(argument: Option<String>) -> Result<String> {
    if let Some(sql) = argument.filter(|sql| sql != "-") {
        return Ok(sql);
    }
    if io::stdin().is_terminal() {
        output::note("Type the SQL, then Ctrl-D.");
    }
    let sql = io::read_to_string(io::stdin()).context("cannot read SQL from standard input")?;
    Ok(sql.trim_start_matches('\u{feff}').to_owned())
}
