//! Gates in an OCI registry.

mod cache;
mod credentials;
mod layout;
mod push;
mod reference;
mod registry;

use super::source::check_pin;
use crate::gates::Plugin;
use layout::Layer;
use reference::Reference;
use registry::{Access, Registry};

/// Gives the gate's bytes. The registry is asked only if the cache lacks them.
pub(super) fn pull(reference: &str, plugin: &Plugin) -> Result<Vec<u8>, String> {
    let (reference, pin) = (Reference::parse(reference)?, plugin.pin());
    let wanted = match (reference.sha256(), pin) {
        (Some(manifest), _) => cache::read(manifest).and_then(|bytes| Some(Layer::of(&bytes).ok()?.sha256)),
        (None, Some(pin)) => Some(pin),
        (None, None) if plugin.follows_tag => None,
        (None, None) => {
            let advice =
                "name a digest as in @sha256:…, or in a config file set sha256 to what `sqlcordon gate inspect` shows";
            return Err(format!("a tag can be moved to another gate, so {advice}"));
        }
    };
    if let Some(bytes) = wanted.and_then(|sha256| cache::read(&sha256)) {
        return Ok(bytes);
    }
    let (manifest, bytes) = Registry::visit(&reference, Access::Pull, async |registry| {
        let manifest = registry.manifest().await?;
        let layer = Layer::of(&manifest)?;
        check_pin(&layer.sha256, plugin)?;
        Ok((manifest, registry.layer(&layer).await?))
    })?;
    cache::keep(&[&bytes, &manifest]);
    Ok(bytes)
}
