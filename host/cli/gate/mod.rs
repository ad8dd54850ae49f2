//! `sqlcordon gate`, for plugin authors.

mod cases;
mod effect;
mod new;
#[cfg(feature = "oci")]
mod push;
mod replay;
mod schema;
mod stand_in;
mod test;

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use clap::Subcommand;

use super::arguments::{Format, Options};
use super::output;
use crate::gates::CompiledGate;
use crate::{AuditRecord, AuditSink, BoxError, Plugin};

#[derive(Subcommand)]
pub(super) enum Verb {
    /// Write a project with a working gate, ready to build
    #[command(after_help = "Example:\n  sqlcordon gate new my-gate --lang python")]
    New(new::Arguments),
    /// Show a gate's metadata, digest and imports
    #[command(after_help = "Example:\n  sqlcordon gate inspect my_gate.wasm")]
    Inspect {
        /// The gate's .wasm file, or its oci:// reference
        file: PathBuf,
    },
    /// Run a gate on a file of SQL and expected actions
    #[command(after_help = "Example:\n  sqlcordon gate test my_gate.wasm cases.sql --database shop.sqlite")]
    Test(test::Arguments),
    /// Show what a gate would have refused or changed among the calls in the audit trail, without running them
    #[command(after_help = "Example:
  sqlcordon gate replay my_gate.wasm --settings '{\"max_cost\": 1e6}' --since 7d --config sqlcordon.toml")]
    Replay(replay::Arguments),
    /// Publish a gate to an OCI registry, and print the lines that name it in a config file
    #[cfg(feature = "oci")]
    #[command(after_help = "Example:\n  sqlcordon gate push my_gate.wasm registry.example.com/gates/my-gate:1.0")]
    Push(push::Arguments),
}

pub(super) async fn run(options: &Options, verb: Verb) -> Result<bool> {
    match verb {
        Verb::New(arguments) => new::run(&arguments),
        #[cfg(feature = "oci")]
        Verb::Push(arguments) => push::run(&arguments, options.format),
        Verb::Inspect { file } => inspect(&file, options.format),
        Verb::Test(arguments) => test::run(options, &arguments).await,
        Verb::Replay(arguments) => replay::run(options, &arguments).await,
    }
}

/// Keeps the calls of a trial out of the audit trail.
struct Unrecorded;

impl AuditSink for Unrecorded {
    fn write(&self, _records: &[AuditRecord]) -> Result<(), BoxError> {
        Ok(())
    }
}

fn load(plugin: &Plugin) -> Result<CompiledGate> {
    CompiledGate::load(plugin).map_err(|problem| anyhow!("gate {}: {problem}", plugin.path.display()))
}

fn inspect(file: &Path, format: Format) -> Result<bool> {
    let about = &load(&Plugin { follows_tag: true, ..Plugin::new(file) })?.about;
    if format == Format::Json {
        output::json(about)?;
        return Ok(true);
    }
    let fields = [
        ("name", &about.name),
        ("version", &about.version),
        ("description", &about.description),
        ("sha256", &about.sha256),
        ("checks", &if about.checks_results { "statements and results" } else { "statements" }.to_owned()),
    ];
    let imports = about.imports.iter().map(|import| ("import", import));
    fields.into_iter().chain(imports).try_for_each(|(field, value)| output::line(&format!("{field:<13}{value}")))?;
    Ok(true)
}
