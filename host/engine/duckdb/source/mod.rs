//! A datasource's file or folder: which tables it holds, and which files a statement may read.

mod contents;
mod entries;
mod folder;
mod need;
mod snapshot;
mod tables;
mod view_paths;

use std::path::{Path, PathBuf};

use parking_lot::Mutex;

use super::files::{FileName, Options, Profiles};
pub(super) use contents::Contents;
pub(super) use need::Need;
pub(super) use snapshot::Snapshot;
pub(super) use tables::View;
use view_paths::ViewPaths;

pub(super) struct Source {
    path: PathBuf,
    profiles: Profiles,
    view_paths: Mutex<ViewPaths>,
}

impl Source {
    pub(super) fn new(path: PathBuf, options: Options) -> Self {
        Self { path, profiles: Profiles::new(options), view_paths: Mutex::default() }
    }

    pub(super) fn has_view_paths(&self) -> bool {
        !self.view_paths.lock().paths.is_empty()
    }

    /// Lets later snapshots of the same database hold the data files that its views name. True if they are new.
    pub(super) fn learn_views<'a>(&self, contents: &Contents, definitions: impl Iterator<Item = &'a str>) -> bool {
        let learnt = ViewPaths::new(contents, definitions);
        let is_new = !learnt.paths_for(contents).is_empty() && learnt.paths_for(contents) != contents.patterns;
        *self.view_paths.lock() = learnt;
        is_new
    }
}

/// Whether a path without a scheme is for DuckDB.
pub(in crate::engine) fn is_for_duckdb(path: &Path) -> bool {
    let name = path.file_name().unwrap_or_default().to_string_lossy().to_lowercase();
    FileName::parse_alone(&name).is_some() || name.ends_with(".duckdb") || path.is_dir()
}
