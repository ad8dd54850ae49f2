//! The verbs and flags.

use std::ffi::OsString;
use std::path::PathBuf;

use clap::{Args, Parser, Subcommand, ValueEnum};

use super::{audit, check, eval, gate, limits, precompile, query, schema};
use crate::audit::Filter;
use crate::limits::{Key, Overrides};

const EXAMPLES: &str = "\
Examples:
  sqlcordon query shop.sqlite \"SELECT * FROM orders\" --max-rows 20
  sqlcordon query shop.sqlite --timeout 500ms --format json < report.sql
  sqlcordon schema shop.sqlite orders customers
  sqlcordon check --dialect postgres \"SELECT pg_sleep(9)\"
  sqlcordon serve shop.sqlite
  sqlcordon serve --config sqlcordon.toml --http 127.0.0.1:8080
  sqlcordon eval cases.jsonl --config sqlcordon.toml
  sqlcordon audit --org acme --outcome timeout --since 2h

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
    /// Serve MCP, over standard input and output or over HTTP
    #[cfg(feature = "mcp")]
    Serve(super::serve::Arguments),
    /// Describe a database's tables and views
    Schema(schema::Arguments),
    /// Take a statement through the gates, without running it
    Check(check::Arguments),
    /// Show the limits in force, and where each comes from
    Limits(limits::Arguments),
    /// Show the audit trail
    Audit(audit::Arguments),
    /// List the running and queued calls of a host that serves the admin API
    #[cfg(feature = "mcp")]
    #[command(after_help = "Example:
  SQLCORDON_ADMIN_TOKEN=… sqlcordon ps --admin http://127.0.0.1:8081")]
    Ps(super::calls::Host),
    /// Stop one of those calls
    #[cfg(feature = "mcp")]
    #[command(after_help = "Example:
  SQLCORDON_ADMIN_TOKEN=… sqlcordon kill 019c2a5e-7b1d-7c3a-9f4e-2d8b6a1c0e57 --admin http://127.0.0.1:8081")]
    Kill {
        /// As `ps` lists it
        audit_id: String,
        #[command(flatten)]
        host: super::calls::Host,
    },
    /// Make a bearer token, and the digest of it that goes into the config file
    #[command(after_help = "Example:
  sqlcordon token --format json")]
    Token,
    /// Check a connection string, or the config file, each datasource and the audit store
    #[command(after_help = "Examples:
  sqlcordon doctor 'postgres://reader@localhost/shop?sslmode=require'
  sqlcordon doctor --config sqlcordon.toml")]
    Doctor {
        /// A connection string, a path, or a datasource's name. By default, all datasources
        database: Option<OsString>,
    },
    /// Compile SQLite and the config file's gates now, so that no later start has to
    #[command(after_help = "Examples:
  sqlcordon precompile
  SQLCORDON_CACHE_DIR=/var/cache/sqlcordon sqlcordon precompile --config sqlcordon.toml")]
    Precompile(precompile::Arguments),
    /// Write, try and publish wasm gates
    #[command(subcommand)]
    #[command(after_help = "Examples:
  sqlcordon gate new no-cross-joins --lang rust
  sqlcordon gate inspect no_cross_joins.wasm
  sqlcordon gate test no_cross_joins.wasm cases.sql")]
    Gate(gate::Verb),
    /// Score candidate SQL against answer keys
    Eval(eval::Arguments),
    /// Print a script that completes commands and flags in a shell
    #[command(after_help = "Examples:
  sqlcordon completions fish | source
  source <(sqlcordon completions bash)")]
    Completions { shell: clap_complete::Shell },
    /// Answer the Python or the Node library
    #[command(hide = true)]
    Embed,
}

impl Verb {
    pub(super) fn is_server(&self) -> bool {
        match self {
            #[cfg(feature = "mcp")]
            Self::Serve(_) => true,
            _ => false,
        }
    }

    pub(super) fn has_many_clients(&self) -> bool {
        match self {
            #[cfg(feature = "mcp")]
            Self::Serve(arguments) => arguments.http.is_some(),
            Self::Embed => true,
            _ => false,
        }
    }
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
    /// Act as this user, for the audit trail and for {user} in row filters
    #[arg(long, global = true, value_name = "NAME")]
    pub(super) user: Option<String>,
    /// Be held to this role of the config file
    #[arg(long, global = true, value_name = "NAME")]
    pub(super) role: Option<String>,
    /// Put this tag into the audit trail; it can be repeated
    #[arg(long = "tag", global = true, value_name = "NAME=VALUE", value_parser = Filter::parse_tag)]
    pub(super) tags: Vec<(String, String)>,
    /// How to print the result
    #[arg(long, global = true, default_value = "table")]
    pub(super) format: Format,
    /// How to write logs; SQLCORDON_LOG sets their level
    #[arg(long, global = true, value_name = "FORMAT", default_value = "text", env = "SQLCORDON_LOG_FORMAT")]
    pub(super) log_format: LogFormat,
    #[command(flatten)]
    pub(super) limits: LimitFlags,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum Format {
    Table,
    Json,
    Csv,
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub(super) enum LogFormat {
    Text,
    Json,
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
    /// One value; a longer one is cut [default: none]
    #[arg(long, global = true, value_name = "SIZE")]
    max_cell_bytes: Option<String>,
    /// An embedded engine's memory [default: 256MiB]
    #[arg(long, global = true, value_name = "SIZE")]
    max_memory: Option<String>,
    /// An embedded engine's temporary files [default: 1GiB]
    #[arg(long, global = true, value_name = "SIZE")]
    max_scratch: Option<String>,
    /// SQLite's work, as `usage.fuel` counts it [default: none]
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
            (Key::MaxCellBytes, &self.max_cell_bytes),
            (Key::MaxMemory, &self.max_memory),
            (Key::MaxScratch, &self.max_scratch),
            (Key::MaxFuel, &self.max_fuel),
            (Key::MaxConcurrent, &self.max_concurrent),
        ];
        let typed = flags.into_iter().filter_map(|(key, value)| Some((key, value.as_deref()?)));
        typed.fold(Overrides::new(), |overrides, (key, value)| overrides.set(key.name(), value))
    }
}
