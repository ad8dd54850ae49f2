//! `sqlcordon gate`, for plugin authors.

mod cases;
mod new;
mod test;

use std::path::{Path, PathBuf};

use anyhow::{Result, anyhow};
use clap::Subcommand;

use super::arguments::{Format, Options};
use super::output;
use crate::Plugin;
use crate::gates::CompiledGate;

#[derive(Subcommand)]
pub(super) enum Verb {
    /// Write a project with a working gate, ready to build
    #[command(after_help = "Example:\n  sqlcordon gate new my-gate --lang python")]
    New(new::Arguments),
    /// Show a gate's metadata, digest and imports
    #[command(after_help = "Example:\n  sqlcordon gate inspect my_gate.wasm")]
    Inspect {
        /// The gate's .wasm file
        file: PathBuf,
    },
    /// Run a gate on a file of SQL and expected actions
    #[command(after_help = "Example:\n  sqlcordon gate test my_gate.wasm cases.sql --database shop.sqlite")]
    Test(test::Arguments),
}

pub(super) async fn run(options: &Options, verb: Verb) -> Result<bool> {
    match verb {
        Verb::New(arguments) => new::run(&arguments),
        Verb::Inspect { file } => inspect(&file, options.format),
        Verb::Test(arguments) => test::run(options, &arguments).await,
    }
}

fn inspect(file: &Path, format: Format) -> Result<bool> {
    let gate = CompiledGate::load(&Plugin::new(file)).map_err(|problem| anyhow!("{}: {problem}", file.display()))?;
    let about = &gate.about;
    if format == Format::Json {
        output::json(about)?;
        return Ok(true);
    }
    let fields = [
        ("name", &about.name),
        ("version", &about.version),
        ("description", &about.description),
        ("sha256", &about.sha256),
    ];
    let imports = about.imports.iter().map(|import| ("import", import));
    fields.into_iter().chain(imports).try_for_each(|(field, value)| output::line(&format!("{field:<13}{value}")))?;
    Ok(true)
}
