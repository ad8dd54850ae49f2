//! The verbs and flags.

use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

use super::{limits, query, schema};
use crate::limits::{Key, Overrides};

const EXAMPLES: &str = "\
Examples:
  sqlcordon query shop.sqlite \"SELECT * FROM orders\" --max-rows 20
  sqlcordon query shop.sqlite --timeout 500ms --format json < report.sql
  sqlcordon schema shop.sqlite orders customers

Exit status: 0 answered, 1 refused, 2 bad usage or configuration.";

/// Runs SQL that nobody reviewed, and always comes back by the deadline.
#[derive(Parser)]
#[command(name = "sqlcordon", version, after_help = EXAMPLES)]
pub(super) struct Cli {
    #[command(subcommand)]
    pub(super) verb: Verb,
    #[command(flatten)]
    pub(super) options: Options,
}

#[derive(Subcommand)]
pub(super) enum Verb {
    /// Run one reading statement
    Query(query::Arguments),
    /// Describe a database's tables and views
    Schema(schema::Arguments),
    /// Show the limits in force, and where each comes from
    Limits(limits::Arguments),
}

#[derive(Args)]
#[command(next_help_heading = "Options for every command")]
pub(super) struct Options {
    /// The config file
    #[arg(long, global = true, value_name = "FILE", env = "SQLCORDON_CONFIG")]
    pub(super) config: Option<PathBuf>,
    /// Act as this organisation, not as the operator
    #[arg(long, global = true, value_name = "NAME")]
    pub(super) org: Option<String>,
    /// How to print the result
    #[arg(long, global = true, default_value = "table")]
    pub(super) format: Format,
    #[command(flatten)]
    pub(super) limits: LimitFlags,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum Format {
    Table,
    Json,
    Csv,
}

#[derive(Args)]
#[command(next_help_heading = "Limits (also SQLCORDON_TIMEOUT and so on)")]
pub(super) struct LimitFlags {
    /// Time for the whole call, such as 500ms; a bare number is seconds [default: 30s]
    #[arg(long, global = true, value_name = "TIME", allow_negative_numbers = true)]
    timeout: Option<String>,
    /// Rows returned [default: 1000]
    #[arg(long, global = true, value_name = "N", allow_negative_numbers = true)]
    max_rows: Option<String>,
    /// truncate or refuse, when there are more rows [default: truncate]
    #[arg(long, global = true, value_name = "ACTION")]
    on_row_limit: Option<String>,
    /// The rows as compact JSON [default: 1MiB]
    #[arg(long, global = true, value_name = "SIZE")]
    max_result_bytes: Option<String>,
    /// An embedded engine's memory [default: 256MiB]
    #[arg(long, global = true, value_name = "SIZE")]
    max_memory: Option<String>,
    /// An embedded engine's temporary files [default: 1GiB]
    #[arg(long, global = true, value_name = "SIZE")]
    max_scratch: Option<String>,
    /// SQLite's work, at about one unit for each instruction [default: none]
    #[arg(long, global = true, value_name = "N", allow_negative_numbers = true)]
    max_fuel: Option<String>,
    /// One organisation's running calls [default: 8]
    #[arg(long, global = true, value_name = "N", allow_negative_numbers = true)]
    max_concurrent: Option<String>,
}

impl LimitFlags {
    pub(super) fn overrides(&self) -> Overrides {
        let flags = [
            (Key::Timeout, &self.timeout),
            (Key::MaxRows, &self.max_rows),
            (Key::OnRowLimit, &self.on_row_limit),
            (Key::MaxResultBytes, &self.max_result_bytes),
            (Key::MaxMemory, &self.max_memory),
            (Key::MaxScratch, &self.max_scratch),
            (Key::MaxFuel, &self.max_fuel),
            (Key::MaxConcurrent, &self.max_concurrent),
        ];
        let typed = flags.into_iter().filter_map(|(key, value)| Some((key, value.as_deref()?)));
        typed.fold(Overrides::new(), |overrides, (key, value)| overrides.set(key.name(), value))
    }
}
