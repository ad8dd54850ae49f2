//! SQL and its parameters, from arguments and standard input.

use std::convert::Infallible;
use std::io::{self, IsTerminal};

use anyhow::{Context, Result};
use bytesize::MIB;

use super::output;
use crate::text::read_at_most;
use crate::{Param, Value};

/// Well above the longest SQL, so that a statement which is merely too long gets its refusal and its audit record.
const LONGEST_INPUT: u64 = 16 * MIB;

/// SQL may start with a `--` comment, which then ends in a line break. A mistyped flag has none.
pub(super) fn sql_argument(text: &str) -> Result<String, &'static str> {
    let is_flag = text.starts_with('-') && text != "-" && !text.contains('\n');
    if is_flag { Err("this is neither SQL nor a known flag") } else { Ok(text.to_owned()) }
}

/// A number that would lose digits stays text.
pub(super) fn param_argument(text: &str) -> Result<Param, Infallible> {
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
    let sql = read_at_most(io::stdin(), LONGEST_INPUT).context("cannot read SQL from standard input")?;
    Ok(sql.trim_start_matches('\u{feff}').to_owned())
}
