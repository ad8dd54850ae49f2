//! The CNCF's layout of a wasm artifact: <https://tag-runtime.cncf.io/wgs/wasm/deliverables/wasm-oci-artifact/>.

use oci_client::manifest::{OCI_IMAGE_MEDIA_TYPE, OciImageManifest};
use serde_json::{Value as Json, json};

use super::reference::hex_of;
use crate::gates::plugin::compiled::About;
use crate::gates::plugin::source::{check_size, sha256_of};
use crate::text::cut;

const CONFIG: &str = "application/vnd.wasm.config.v0+json";
const LAYER: &str = "application/wasm";
/// Other tools need a time. A fixed one gives the same file the same digest at each push.
const CREATED: &str = "1970-01-01T00:00:00Z";

/// The gate's bytes, as a manifest describes them.
#[derive(Debug)]
pub(super) struct Layer {
    pub(super) sha256: String,
    pub(super) size: usize,
}

impl Layer {
    pub(super) fn of(manifest: &[u8]) -> Result<Self, String> {
        let other = |how: &str| format!("it is not a wasm artifact: {how}");
        let manifest: OciImageManifest =
            serde_json::from_slice(manifest).map_err(|_| other("its manifest has no config and layers"))?;
        if manifest.config.media_type != CONFIG {
            return Err(other(&format!("its config is {:?}, and not {CONFIG}", cut(&manifest.config.media_type, 128))));
        }
        let layer = match &manifest.layers[..] {
            [layer] if layer.media_type == LAYER => layer,
            _ => return Err(other(&format!("it must have one layer, of the type {LAYER}"))),
        };
        let sha256 = hex_of(&layer.digest).ok_or_else(|| other("its layer has no SHA-256"))?.to_owned();
        let size = usize::try_from(layer.size).map_err(|_| other("its layer has a negative size"))?;
        check_size(size as u64).map(|()| Self { sha256, size })
    }
}

/// All that is pushed for one gate.
pub(super) struct Artifact {
    pub(super) component: Vec<u8>,
    pub(super) config: Vec<u8>,
    pub(super) manifest: Vec<u8>,
}

impl Artifact {
    pub(super) fn new(component: Vec<u8>, about: &About, exports: &[String]) -> Self {
        let mut layer = descriptor(LAYER, &component);
        // Tools such as oras save a layer under this name.
        layer["annotations"] = json!({"org.opencontainers.image.title": format!("{}.wasm", about.name)});
        let config = json!({
            "created": CREATED,
            "architecture": "wasm",
            "os": "wasip2",
            "layerDigests": [layer["digest"]],
            "component": {"exports": exports, "imports": about.imports},
        });
        let config = config.to_string().into_bytes();
        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": OCI_IMAGE_MEDIA_TYPE,
            "config": descriptor(CONFIG, &config),
            "layers": [layer],
            "annotations": {
                "org.opencontainers.image.title": about.name,
                "org.opencontainers.image.version": cut(&about.version, 128),
                "org.opencontainers.image.description": cut(&about.description, 512),
            },
        });
        Self { component, config, manifest: manifest.to_string().into_bytes() }
    }
}

fn descriptor(media_type: &str, bytes: &[u8]) -> Json {
    json!({"mediaType": media_type, "digest": format!("sha256:{}", sha256_of(bytes)), "size": bytes.len()})
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_manifest_with_one_wasm_layer_of_a_bounded_size_is_taken() {
        let manifest = Artifact::new(b"wasm".to_vec(), &About::default(), &[]).manifest;
        let layer = Layer::of(&manifest).unwrap();
        assert_eq!((layer.sha256, layer.size), (sha256_of(b"wasm"), 4));
        for (place, value, problem) in [
            ("", json!({"schemaVersion": 2, "manifests": []}), "no config and layers"),
            ("/config/mediaType", json!("application/vnd.oci.image.config.v1+json"), "its config is"),
            ("/layers", json!([]), "one layer"),
            ("/layers", json!([descriptor(LAYER, b"a"), descriptor(LAYER, b"b")]), "one layer"),
            ("/layers/0/mediaType", json!("application/gzip"), "one layer"),
            ("/layers/0/digest", json!("sha256:../../x"), "no SHA-256"),
            ("/layers/0/size", json!(-1), "negative"),
            ("/layers/0/size", json!((64 << 20) + 1), "larger than 64MiB"),
        ] {
            let mut changed: Json = serde_json::from_slice(&manifest).unwrap();
            *changed.pointer_mut(place).unwrap() = value;
            let error = Layer::of(changed.to_string().as_bytes()).unwrap_err();
            assert!(error.contains(problem), "{error}");
        }
    }
}
