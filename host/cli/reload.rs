//! Reloads the config of a command that keeps running.

use std::path::{Path, PathBuf};
use std::time::Duration;

use crate::Cordon;
use crate::os::Stamp;
use crate::threads::WORKERS;

/// One `stat` this often costs nothing measurable, and works for every file system and editor.
const CONFIG_POLL: Duration = Duration::from_millis(200);

pub(super) fn stamp(path: &Path) -> Option<Stamp> {
    path.metadata().ok().map(Stamp::from)
}

/// Watches the config file, and the files that it takes secrets from.
pub(super) async fn on_change(cordon: Cordon, path: PathBuf, in_force: Option<Stamp>) {
    let of_secrets = || Vec::from_iter(cordon.deployment().secret_files.iter().map(|file| stamp(file)));
    let mut tried = (in_force, of_secrets());
    let mut seen = tried.clone();
    loop {
        tokio::time::sleep(CONFIG_POLL).await;
        let before = std::mem::replace(&mut seen, (stamp(&path), of_secrets()));
        // A file that is still being written may be valid, yet lack its last restrictions.
        if seen != before || seen == tried {
            continue;
        }
        tried = seen.clone();
        let cordon = cordon.clone();
        match WORKERS.run(move || cordon.reload()).await {
            Ok(()) => tracing::info!("reloaded the config"),
            Err(error) => {
                tracing::warn!(error = error.to_string(), "cannot reload the config; keeping the last good one")
            }
        }
    }
}
