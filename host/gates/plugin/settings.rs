//! A gate in a wasm file, and the terms on which it runs.

use std::path::PathBuf;
use std::time::Duration;

use bytesize::MIB;
use serde_json::Value as Json;

/// A gate that is a WebAssembly component. It need not be trusted: it gets no files, network or
/// environment, and runs under caps of its own.
#[derive(Clone)]
#[must_use]
pub struct Plugin {
    pub(crate) path: PathBuf,
    pub(crate) settings: Json,
    pub(crate) sha256: Option<String>,
    pub(crate) audience: Audience,
    pub(crate) timeout: Duration,
    pub(crate) max_memory: u64,
    pub(crate) max_fuel: u64,
}

/// Whose calls a gate sees. None stands for all.
#[derive(Clone, Debug, Default)]
pub(crate) struct Audience {
    pub(crate) orgs: Option<Vec<String>>,
    pub(crate) datasources: Option<Vec<String>>,
}

impl Audience {
    pub(crate) fn includes(&self, org: &str, datasource: &str) -> bool {
        let lists = |names: &Option<Vec<String>>, name: &str| {
            names.as_ref().is_none_or(|names| names.iter().any(|listed| listed == name))
        };
        lists(&self.orgs, org) && lists(&self.datasources, datasource)
    }
}

impl Plugin {
    /// For all calls, with no settings. The file is read by [`Builder::build`](crate::Builder::build).
    pub fn new(path: impl Into<PathBuf>) -> Self {
        Self {
            path: path.into(),
            settings: serde_json::json!({}),
            sha256: None,
            audience: Audience::default(),
            timeout: Duration::from_millis(250),
            max_memory: 64 * MIB,
            max_fuel: 2_000_000_000,
        }
    }

    /// A JSON object, which the gate itself validates.
    pub fn settings(self, settings: Json) -> Self {
        Self { settings, ..self }
    }

    /// Refuses to load a file with another SHA-256, given in hex.
    pub fn sha256(self, digest: impl Into<String>) -> Self {
        Self { sha256: Some(digest.into()), ..self }
    }

    /// Applies it only to the organisations that are named this way.
    pub fn org(mut self, name: impl Into<String>) -> Self {
        self.audience.orgs.get_or_insert_default().push(name.into());
        self
    }

    /// Applies it only to the datasources that are named this way.
    pub fn datasource(mut self, name: impl Into<String>) -> Self {
        self.audience.datasources.get_or_insert_default().push(name.into());
        self
    }

    /// Its time for one check, inside the call's own deadline. By default 250 ms.
    pub fn timeout(self, timeout: Duration) -> Self {
        Self { timeout, ..self }
    }

    /// Its memory, in bytes. By default 64 MiB.
    pub fn max_memory(self, max_memory: u64) -> Self {
        Self { max_memory, ..self }
    }

    /// Its work for one check, at about one unit for each instruction. By default 2,000,000,000.
    pub fn max_fuel(self, max_fuel: u64) -> Self {
        Self { max_fuel, ..self }
    }
}

/// Leaves out the settings, which may hold a secret.
impl std::fmt::Debug for Plugin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Plugin").field("path", &self.path).finish_non_exhaustive()
    }
}
