//! A gate in a wasm file or a registry, and the terms on which it runs.

use std::path::{Path, PathBuf};
use std::time::Duration;

use bytesize::{GIB, MIB};
use serde_json::Value as Json;

use crate::gates::Tier;
use crate::os::Stamp;
use crate::sandbox::CompileBounds;

/// A gate that is a WebAssembly component. It need not be trusted: it gets no files, network or
/// environment, and runs under caps of its own.
#[derive(Clone)]
#[must_use]
pub struct Plugin {
    pub(crate) path: PathBuf,
    pub(crate) settings: Json,
    pub(crate) sha256: Option<String>,
    /// Whether a bare tag may do without `sha256`. Never for a gate that judges calls.
    pub(crate) follows_tag: bool,
    pub(crate) audience: Audience,
    pub(crate) tier: Option<Tier>,
    pub(crate) sees_rows: bool,
    pub(crate) timeout: Duration,
    pub(crate) max_memory: u64,
    pub(crate) max_fuel: u64,
    pub(crate) compile_bounds: CompileBounds,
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
    pub(super) const SCHEME: &str = "oci://";

    /// For all calls, with no settings. The file is read by [`Builder::build`](crate::Builder::build).
    ///
    /// With the feature `oci`, the path may also be `oci://HOST/NAME@sha256:DIGEST`, or `oci://HOST/NAME:TAG`
    /// together with [`sha256`](Self::sha256).
    pub fn new(path: impl Into<PathBuf>) -> Self {
        let path = path.into();
        // Errors show the path. A login in it is refused when the gate is loaded.
        let after_login = path.to_str().and_then(|path| Self::after_login(path.strip_prefix(Self::SCHEME)?));
        Self {
            path: after_login.map(|rest| format!("{}***@{rest}", Self::SCHEME).into()).unwrap_or(path),
            settings: serde_json::json!({}),
            sha256: None,
            follows_tag: false,
            audience: Audience::default(),
            tier: None,
            sees_rows: false,
            timeout: Duration::from_millis(250),
            max_memory: 64 * MIB,
            max_fuel: 2_000_000_000,
            compile_bounds: CompileBounds { time: Duration::from_secs(600), memory: 4 * GIB },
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

    /// Judges its verdicts by this tier, in place of the caller's.
    pub fn tier(self, tier: Tier) -> Self {
        Self { tier: Some(tier), ..self }
    }

    /// Whether it is shown each result, which it can then redact or refuse. By default it is not.
    pub fn sees_rows(self, sees_rows: bool) -> Self {
        Self { sees_rows, ..self }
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

    /// The time for compiling it, if its machine code is not cached. By default 10 minutes.
    pub fn compile_timeout(mut self, timeout: Duration) -> Self {
        self.compile_bounds.time = timeout;
        self
    }

    /// The memory of the process that compiles it, in bytes. By default 4 GiB. Only Linux enforces it.
    pub fn max_compile_memory(mut self, max_memory: u64) -> Self {
        self.compile_bounds.memory = max_memory;
        self
    }

    /// What follows `oci://`. None for a file.
    pub(super) fn reference(&self) -> Option<&str> {
        self.path.to_str()?.strip_prefix(Self::SCHEME)
    }

    /// None for a gate in a registry.
    pub(crate) fn file(&self) -> Option<&Path> {
        self.reference().is_none().then_some(&self.path)
    }

    /// Its file as it is now. The stamp is None if the file is missing, or could yet change and keep its stamp.
    pub(crate) fn stamped_file(&self) -> Option<(PathBuf, Option<Stamp>)> {
        self.file().map(|file| (file.to_owned(), file.metadata().ok().map(Stamp::from).filter(Stamp::is_settled)))
    }

    /// The pinned SHA-256, as bare hex in lower case.
    pub(super) fn pin(&self) -> Option<String> {
        self.sha256.as_ref().map(|pinned| pinned.trim_start_matches("sha256:").to_ascii_lowercase())
    }

    /// What follows `USER:PASSWORD@`, if a reference has that. The `@` of a digest has a slash before it, and none after.
    pub(super) fn after_login(reference: &str) -> Option<&str> {
        let mut parts = reference.rmatch_indices('@').map(|(at, _)| (&reference[..at], &reference[at + 1..]));
        parts.find(|(before, after)| after.contains('/') || !before.contains('/')).map(|(_, after)| after)
    }
}

/// Leaves out the settings, which may hold a secret.
impl std::fmt::Debug for Plugin {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Plugin").field("path", &self.path).finish_non_exhaustive()
    }
}
