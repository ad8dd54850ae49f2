//! `sqlcordon gate push`.

use std::path::PathBuf;

use anyhow::{Result, anyhow};
use clap::Args;

use crate::Plugin;
use crate::cli::arguments::Format;
use crate::cli::output;

#[derive(Args)]
pub(in crate::cli) struct Arguments {
    /// The gate's .wasm file
    file: PathBuf,
    /// Where it goes, as HOST/NAME:TAG, with or without oci://
    reference: String,
}

pub(super) fn run(arguments: &Arguments, format: Format) -> Result<bool> {
    let pushed = Plugin::new(&arguments.file).push_to(&arguments.reference);
    let pushed = pushed.map_err(|problem| anyhow!("cannot push: {problem}"))?;
    if format == Format::Json {
        output::json(&pushed)?;
    } else {
        output::note("Pushed. Put these lines under [[gates]]:");
        output::line(&format!("path = \"{}\"", pushed.path))?;
        output::line(&format!("sha256 = \"{}\"", pushed.sha256))?;
    }
    Ok(true)
}
