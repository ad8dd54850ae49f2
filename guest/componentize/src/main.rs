//! Wraps a core module that was built with wit-bindgen as a component, and generates the bindings for a module in C.

mod c_bindings;
mod metering;

use std::{env, fs};

use anyhow::{Context, Result, bail};
use wit_component::ComponentEncoder;

fn main() -> Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let read = |path: &str| fs::read(path).with_context(|| format!("cannot read {path}"));
    match arguments.iter().map(String::as_str).collect::<Vec<_>>()[..] {
        ["engine", module, component] => wrap(&metering::rewrite(&read(module)?)?, component),
        ["gate", module, component] => wrap(&read(module)?, component),
        ["c-bindings", wit, folder] => c_bindings::write(wit.as_ref(), folder.as_ref()),
        _ => bail!("usage: componentize engine|gate MODULE COMPONENT, or componentize c-bindings WIT FOLDER"),
    }
}

fn wrap(module: &[u8], output: &str) -> Result<()> {
    let component = ComponentEncoder::default().validate(true).module(module)?.encode()?;
    fs::write(output, component).with_context(|| format!("cannot write {output}"))
}
