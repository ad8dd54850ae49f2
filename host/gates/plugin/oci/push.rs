//! Publishes a gate.

use serde::Serialize;

use super::layout::Artifact;
use super::reference::Reference;
use super::registry::{Access, Registry};
use crate::gates::plugin::source::{self, sha256_of};
use crate::gates::{CompiledGate, Plugin};
use crate::sandbox::{self, Sandbox};

/// What a config file needs to name the gate.
#[derive(Serialize)]
pub(crate) struct Pushed {
    /// With the manifest's digest.
    pub(crate) path: String,
    /// Of the component. That is not the file's if the file is a core module.
    pub(crate) sha256: String,
}

impl Plugin {
    /// Pushes its file, if that is a gate. `reference` may lack the scheme.
    pub(crate) fn push_to(&self, reference: &str) -> Result<Pushed, String> {
        let reference = Reference::parse(reference.strip_prefix(Self::SCHEME).unwrap_or(reference))?;
        if reference.sha256().is_some() {
            return Err("push to a tag: the digest follows from what is pushed".to_owned());
        }
        let artifact = self.artifact().map_err(|problem| format!("{}: {problem}", self.path.display()))?;
        let path = reference.with_digest(&sha256_of(&artifact.manifest));
        let pushed = Pushed { path, sha256: sha256_of(&artifact.component) };
        Registry::visit(&reference, Access::Push, async |registry| registry.push(artifact).await).map(|()| pushed)
    }

    fn artifact(&self) -> Result<Artifact, String> {
        let bytes = source::read(&self.path)?;
        // The pin shows that the bytes which are checked are those which are pushed.
        let about = CompiledGate::load(&self.clone().sha256(sha256_of(&bytes)))?.about;
        let sandbox = Sandbox::get().map_err(|error| format!("{error:#}"))?;
        let world = source::compile(&bytes, self, sandbox)?.component_type();
        let exports = Vec::from_iter(world.exports(&sandbox.for_gates).map(|(name, _)| name.to_owned()));
        let component = sandbox::as_component(&bytes, self.compile_bounds).map_err(|error| error.to_string())?;
        source::check_size(component.len() as u64)?;
        Ok(Artifact::new(component, &about, &exports))
    }
}
