//! Reloads the config of a command that keeps running.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::config::Config;
use crate::os::Stamp;
use crate::threads::WORKERS;
use crate::{Cordon, Plugin};

/// One `stat` this often costs nothing measurable, and works for every file system and editor.
const CONFIG_POLL: Duration = Duration::from_millis(200);

/// None stands for a file that is missing.
type Stamps = BTreeMap<PathBuf, Option<Stamp>>;

pub(super) fn stamp(path: &Path) -> Option<Stamp> {
    path.metadata().ok().map(Stamp::from)
}

fn stamps<'a>(files: impl IntoIterator<Item = &'a Path>) -> Stamps {
    files.into_iter().map(|file| (file.to_owned(), stamp(file))).collect()
}

/// Watches the config file, the files that it takes secrets from, and the files of its gates.
pub(super) async fn on_change(cordon: Cordon, path: PathBuf, in_force: Option<Stamp>) {
    let mut tried = stamps(cordon.deployment().secret_files.iter().map(PathBuf::as_path));
    tried.extend(cordon.deployment().gate_files.iter().cloned().chain([(path.clone(), in_force)]));
    let mut seen = tried.clone();
    loop {
        tokio::time::sleep(CONFIG_POLL).await;
        let before = std::mem::replace(&mut seen, stamps(tried.keys().map(PathBuf::as_path)));
        // A file that is still being written may be valid, yet lack its last restrictions.
        if seen != before || seen == tried {
            continue;
        }
        let (cordon, path, settled) = (cordon.clone(), path.clone(), seen.clone());
        let outcome;
        (tried, outcome) = WORKERS.run(move || (to_watch(&path, settled), cordon.reload())).await;
        match outcome {
            Ok(()) => tracing::info!("reloaded the config"),
            Err(error) => {
                tracing::warn!(error = error.to_string(), "cannot reload the config; keeping the last good one")
            }
        }
    }
}

/// The files that the config now names, with stamps from before the reload reads them, so that no change is missed.
/// They are watched even if it fails, since it may fail for a gate that is yet to be copied.
fn to_watch(path: &PathBuf, settled: Stamps) -> Stamps {
    let Ok(config) = Config::load(Some(path)) else { return settled };
    let secrets = config.secret_files.iter().map(PathBuf::as_path);
    let mut watched = stamps(secrets.chain(config.plugins.iter().filter_map(Plugin::file)).chain([path.as_path()]));
    for (file, stamp) in settled {
        watched.entry(file).and_modify(|newer| *newer = stamp);
    }
    watched
}
