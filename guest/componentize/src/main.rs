//! `componentize engine|gate MODULE COMPONENT`: wraps a core module that wit-bindgen built as a component.

mod metering;

use std::{env, fs};

use anyhow::{Context, Result, bail};
use wit_component::ComponentEncoder;

fn main() -> Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [world, input, output] = arguments.as_slice() else {
        bail!("usage: componentize engine|gate MODULE COMPONENT");
    };
    let mut module = fs::read(input).with_context(|| format!("cannot read {input}"))?;
    if world == "engine" {
        module = metering::rewrite(&module)?;
    }
    let component = ComponentEncoder::default().validate(true).module(&module)?.encode()?;
    fs::write(output, component).with_context(|| format!("cannot write {output}"))
}
