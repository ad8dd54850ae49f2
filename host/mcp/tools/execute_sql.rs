//! The tool `execute_sql`.

use serde::Deserialize;

use super::{Arguments, Reply};
use crate::caller::Caller;
use crate::limits::Key;
use crate::{Cordon, DatasourceInfo, Listing, OnRowLimit, Param, Refusal, RefusalKind, Request};

/// Keeps the description short for an organisation with hundreds of datasources.
const MOST_LINES: usize = 8;
const MOST_NAMES_IN_A_LINE: usize = 8;

#[derive(Deserialize)]
struct Input {
    sql: String,
    params: Option<Vec<Param>>,
    datasource: Option<String>,
}

pub(super) async fn call(cordon: &Cordon, caller: &Caller, mut arguments: Arguments) -> Result<Reply, Refusal> {
    let Input { sql, params, datasource } = arguments.decode()?;
    let request = Request { datasource, params: params.unwrap_or_default(), ..Request::by(caller.clone(), sql) };
    check_digits(&request.params)?;
    Ok(arguments.reply(cordon.query(request).await))
}

/// JSON's parser has already rounded an integer that needs more than 64 bits.
fn check_digits(params: &[Param]) -> Result<(), Refusal> {
    let is_rounded = |param: &Param| matches!(param, Param::Real(number) if number.abs() >= i64::MAX as f64);
    let Some(place) = params.iter().position(is_rounded) else { return Ok(()) };
    let reason = format!("parameter {} is too large to arrive exactly as a number", place + 1);
    Err(Refusal::new(RefusalKind::InvalidRequest, reason, "Pass it as a string, and cast it in the SQL."))
}

pub(super) fn description(listing: &Listing) -> String {
    let mut lines: Vec<(String, Vec<&str>)> = Vec::new();
    for datasource in &listing.datasources {
        let summary = dialect_and_limits(datasource);
        match lines.iter_mut().find(|(known, _)| *known == summary) {
            Some((_, names)) => names.push(&datasource.name),
            None => lines.push((summary, vec![&datasource.name])),
        }
    }
    let mut text = "Runs one read-only SQL statement, and returns its rows as arrays or a refusal that says what to \
                    do next. Filter and aggregate in SQL; the limits cannot be raised."
        .to_owned();
    for (summary, names) in lines.iter().take(MOST_LINES) {
        let (shown, hidden) = names.split_at(names.len().min(MOST_NAMES_IN_A_LINE));
        let more = if hidden.is_empty() { String::new() } else { format!(" and {} more", hidden.len()) };
        text += &format!("\n- {}{more}: {summary}", shown.join(", "));
    }
    text += match listing.datasources.len() {
        0 => "\nYou have no datasource.",
        1 => "",
        _ if lines.len() > MOST_LINES => "\nFurther datasources have other limits. Pass `datasource`.",
        _ => "\nPass `datasource`.",
    };
    text
}

fn dialect_and_limits(DatasourceInfo { engine, limits, .. }: &DatasourceInfo) -> String {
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
