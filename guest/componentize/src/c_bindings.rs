//! Generates the C side of the world `duckdb-engine`.

use std::fs;
use std::path::Path;

use anyhow::Result;
use wit_bindgen_core::Files;
use wit_bindgen_core::wit_parser::Resolve;

pub fn write(wit: &Path, folder: &Path) -> Result<()> {
    let mut resolve = Resolve::default();
    let (package, _) = resolve.push_path(wit)?;
    let world = resolve.select_world(&[package], Some("duckdb-engine"))?;
    let short_name = |name: &str| (format!("sqlcordon:engine/{name}@1.0.0"), name.to_owned());
    let rename = ["files", "random", "scratch", "session", "time"].map(short_name).into();
    let mut files = Files::default();
    wit_bindgen_c::Opts { rename, ..Default::default() }.build().generate(&mut resolve, world, &mut files)?;
    fs::create_dir_all(folder)?;
    Ok(files.iter().try_for_each(|(name, bytes)| fs::write(folder.join(name), bytes))?)
}
