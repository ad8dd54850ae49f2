//! `sqlcordon precompile`.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use clap::Args;

use super::arguments::Options;
use super::output;
use crate::config;
use crate::engine::{self, Files, Location};
use crate::gates::CompiledGate;
use crate::sandbox::{self, Sandbox, shipped};

#[derive(Args)]
pub(super) struct Arguments {
    /// Also compile DuckDB's guest when no datasource of the config file uses it
    #[arg(long)]
    duckdb: bool,
    /// Leave the cache alone, and write all guests' machine code to this folder, as a package ships it
    #[arg(long, value_name = "FOLDER", conflicts_with = "duckdb")]
    export: Option<PathBuf>,
}

pub(super) fn run(options: &Options, arguments: Arguments) -> Result<bool> {
    if let Some(folder) = &arguments.export {
        return export(folder).map(|()| true).map_err(|error| anyhow::anyhow!("cannot export machine code: {error:#}"));
    }
    let config = config::Config::load(options.config.as_ref())?;
    let mut locations = vec![Location::Sqlite(Default::default())];
    locations.extend(arguments.duckdb.then(|| Location::Duckdb(Files::in_guest(Default::default()))));
    locations.extend(config.datasources.into_iter().filter_map(|datasource| datasource.location.ok()));
    // Loading an engine does not touch its database.
    for location in locations.iter().filter(|location| !matches!(location, Location::Server(_))) {
        engine::at(location).and_then(|engine| engine.load()).map_err(anyhow::Error::msg)?;
    }
    for plugin in config.plugins {
        CompiledGate::load(&plugin).map_err(|problem| anyhow::anyhow!("gate {}: {problem}", plugin.path.display()))?;
    }
    let folder = sandbox::cache_folder().unwrap_or_default();
    ensure!(sandbox::is_all_cached(), "cannot write to the cache in {folder:?}; set SQLCORDON_CACHE_DIR");
    output::note(&format!("Machine code is cached in {}.", folder.display()));
    Ok(true)
}

fn export(folder: &Path) -> wasmtime::Result<()> {
    engine::guests(&Sandbox::portable()?).iter().try_for_each(|(engine, wasm)| shipped::export(engine, wasm, folder))
}
