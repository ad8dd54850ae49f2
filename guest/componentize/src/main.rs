//! `componentize MODULE COMPONENT`: wraps a core module that wit-bindgen built as a component.

mod bulk_memory;

use std::{env, fs};

use anyhow::{Context, Result, bail};
use wit_component::ComponentEncoder;

fn main() -> Result<()> {
    let arguments: Vec<String> = env::args().skip(1).collect();
    let [input, output] = arguments.as_slice() else {
        bail!("usage: componentize MODULE COMPONENT");
    };
    let mut module = fs::read(input).with_context(|| format!("cannot read {input}"))?;
    bulk_memory::redirect(&mut module)?;
    let component = ComponentEncoder::default().validate(true).module(&module)?.encode()?;
    fs::write(output, component).with_context(|| format!("cannot write {output}"))
}
