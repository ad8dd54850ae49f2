//! `sqlcordon precompile`.

use anyhow::{Result, ensure};

use super::arguments::Options;
use super::output;
use crate::engine::{self, Location};
use crate::gates::CompiledGate;
use crate::{config, sandbox};

pub(super) fn run(options: &Options) -> Result<bool> {
    // Loading an engine does not touch its database.
    engine::at(&Location::Sqlite(Default::default())).and_then(|sqlite| sqlite.load()).map_err(anyhow::Error::msg)?;
    for plugin in config::Config::load(options.config.as_ref())?.plugins {
        CompiledGate::load(&plugin).map_err(|problem| anyhow::anyhow!("gate {}: {problem}", plugin.path.display()))?;
    }
    let folder = sandbox::cache_folder().unwrap_or_default();
    ensure!(sandbox::is_all_cached(), "cannot write to the cache in {folder:?}; set SQLCORDON_CACHE_DIR");
    output::note(&format!("Machine code is cached in {}.", folder.display()));
    Ok(true)
}
