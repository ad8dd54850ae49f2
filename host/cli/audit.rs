//! `sqlcordon audit`.

use std::time::Duration;

use anyhow::{Result, anyhow};
use clap::Args;
use jiff::Timestamp;
use serde::Serialize;

use super::arguments::{Format, Options};
use super::output::{self, Grid};
use crate::Value;
use crate::audit::Filter;
use crate::config::Config;

const SQL_CHARACTERS_IN_A_TABLE: usize = 60;

#[derive(Args)]
#[command(after_help = "Examples:
  sqlcordon audit
  sqlcordon audit --org acme --outcome timeout --since 2h
  sqlcordon audit --user ada --role support --tag request=17 --slower-than 1s")]
pub(super) struct Arguments {
    /// Only this outcome: ok, refused, started, a kind of refusal, or a limit such as timeout
    #[arg(long, value_parser = Filter::parse_outcome)]
    outcome: Option<String>,
    /// Only calls from this time on: an age such as 2h, or a date or time, in UTC unless it has an offset
    #[arg(long, value_name = "TIME", value_parser = Filter::parse_time)]
    since: Option<Timestamp>,
    /// Only calls before this time
    #[arg(long, value_name = "TIME", value_parser = Filter::parse_time)]
    until: Option<Timestamp>,
    /// Only calls with the token of this name, or of this id if it has no name
    #[arg(long, value_name = "NAME")]
    token: Option<String>,
    /// Only calls with this text in their SQL, or in the SQL that ran
    #[arg(long, value_name = "TEXT")]
    sql: Option<String>,
    /// Only calls that ran at least this long, such as 500ms
    #[arg(long, value_name = "TIME", value_parser = humantime::parse_duration)]
    slower_than: Option<Duration>,
    /// Only the call with this audit_id, in full
    #[arg(long)]
    id: Option<String>,
    /// Show the newest N of the matching calls
    #[arg(long, value_name = "N", default_value_t = 100)]
    last: u32,
    /// Sum the matching calls by organisation
    #[arg(long)]
    usage: bool,
}

pub(super) fn run(options: &Options, arguments: Arguments) -> Result<bool> {
    let audit = Config::load(options.config.as_ref())?.audit.unwrap_or_default();
    let store = audit.store().map_err(anyhow::Error::msg)?;
    let unreadable = |error| anyhow!("cannot read the audit trail {}: {error}", store.name());
    let Arguments { outcome, since, until, token, sql, slower_than, id, last, usage } = arguments;
    let Options { org, user, role, tags, .. } = options;
    let exact = [("audit_id", &id), ("org", org), ("user", user), ("role", role), ("token_name", &token)];
    let equal = exact.into_iter().filter_map(|(column, value)| Some((column, value.clone()?))).collect();
    let filter = Filter {
        equal,
        tags: tags.clone(),
        outcome,
        sql,
        least_run_time: slower_than,
        since,
        until,
        ..Filter::default()
    };

    if usage {
        print(&store.usage(&filter, u32::MAX).map_err(unreadable)?, None, options.format)?;
    } else {
        let mut records = store.list(&filter, last.saturating_add(1)).map_err(unreadable)?;
        let has_more = records.len() > last as usize;
        records.drain(..usize::from(has_more));
        match (&*records, options.format) {
            ([record], Format::Table) if id.is_some() => print_one(record)?,
            (_, Format::Table) => {
                records.iter_mut().for_each(|record| record.sql = record.sql.as_deref().map(abridge));
                let columns = [
                    "time",
                    "audit_id",
                    "org",
                    "user",
                    "datasource",
                    "outcome",
                    "limit",
                    "row_count",
                    "elapsed_ms",
                    "sql",
                ];
                print(&records, Some(&columns), Format::Table)?;
            }
            (_, format) => print(&records, None, format)?,
        }
        if has_more {
            output::note(&format!("These are the newest {last}; --last sets that number."));
        }
    }
    if let Some(path) = audit.fallback_paths().iter().find(|path| path.metadata().is_ok_and(|file| file.len() > 0)) {
        output::note(&format!("Rows that the store did not take are in {}.", path.display()));
    }
    Ok(true)
}

pub(super) fn abridge(sql: &str) -> String {
    let line = sql.split_whitespace().collect::<Vec<_>>().join(" ");
    match line.char_indices().nth(SQL_CHARACTERS_IN_A_TABLE) {
        Some((end, _)) => format!("{}…", &line[..end]),
        None => line,
    }
}

pub(super) fn print(items: &[impl Serialize], columns: Option<&[&str]>, format: Format) -> Result<()> {
    if format == Format::Json {
        return output::json(&items);
    }
    let items = items.iter().map(fields).collect::<Result<Vec<_>>>()?;
    let Some(first) = items.first() else {
        output::note("No calls match.");
        return Ok(());
    };
    let header: Vec<&str> = columns.map_or_else(|| first.keys().map(String::as_str).collect(), <[_]>::to_vec);
    let rows: Vec<Vec<Value>> =
        items.iter().map(|item| header.iter().map(|name| cell(&item[*name])).collect()).collect();
    Grid { header: &header, rows: &rows }.print(format)
}

fn print_one(item: &impl Serialize) -> Result<()> {
    let rows: Vec<Vec<Value>> =
        fields(item)?.iter().map(|(name, value)| vec![Value::Text(name.clone()), cell(value)]).collect();
    Grid { header: &["field", "value"], rows: &rows }.print(Format::Table)
}

fn fields(item: &impl Serialize) -> Result<serde_json::Map<String, serde_json::Value>> {
    Ok(serde_json::from_value(serde_json::to_value(item)?)?)
}

fn cell(value: &serde_json::Value) -> Value {
    match value {
        serde_json::Value::Null => Value::Null,
        serde_json::Value::String(text) => Value::Text(text.clone()),
        serde_json::Value::Number(number) => {
            number.as_i64().map(Value::Integer).or_else(|| number.as_f64().map(Value::Real)).unwrap_or(Value::Null)
        }
        nested => Value::Text(nested.to_string()),
    }
}
