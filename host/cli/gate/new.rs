//! `sqlcordon gate new`. A new project is a copy of an example, so it is known to work.

use std::fs;
use std::path::PathBuf;

use anyhow::{Context, Result};
use clap::{Args, ValueEnum};

use crate::cli::output;

const WORLD: &str = include_str!("../../../wit/gate/gate.wit");

#[derive(Args)]
pub(in crate::cli) struct Arguments {
    /// The folder to create; its last part names the gate
    name: PathBuf,
    /// The language to write it in
    #[arg(long, default_value = "rust")]
    lang: Language,
}

#[derive(Clone, Copy, ValueEnum)]
enum Language {
    Rust,
    Python,
}

struct Template {
    /// The example's own name, in quotes, which the new one replaces.
    name: &'static str,
    files: &'static [(&'static str, &'static str)],
    commands: &'static str,
}

const RUST: Template = Template {
    name: "\"require-filter\"",
    files: &[
        ("Cargo.toml", include_str!("template/project.toml")),
        ("src/lib.rs", include_str!("template/lib.rs")),
        ("cases.sql", include_str!("template/rust-cases.sql")),
        (".gitignore", "/target\n"),
        ("sdk/Cargo.toml", include_str!("template/sdk.toml")),
        ("sdk/src/glue.rs", include_str!("template/sdk/glue.rs")),
        ("sdk/src/lib.rs", include_str!("template/sdk/lib.rs")),
        ("sdk/src/query.rs", include_str!("template/sdk/query.rs")),
        ("sdk/src/rows.rs", include_str!("template/sdk/rows.rs")),
        ("sdk/src/verdict.rs", include_str!("template/sdk/verdict.rs")),
        ("sdk/wit/gate.wit", WORLD),
    ],
    commands: "rustup target add wasm32-unknown-unknown\ncargo test\ncargo build --release --target wasm32-unknown-unknown\n\
               sqlcordon gate test target/wasm32-unknown-unknown/release/FILE.wasm cases.sql",
};

const PYTHON: Template = Template {
    name: "\"mask-by-name\"",
    files: &[
        ("app.py", include_str!("template/app.py")),
        ("cases.sql", include_str!("template/python-cases.sql")),
        (".gitignore", "*.wasm\n__pycache__\n"),
        ("wit/gate.wit", WORLD),
    ],
    commands: "pip install 'componentize-py==0.25.*'\ncomponentize-py -d wit -w gate componentize app -o FILE.wasm\n\
               sqlcordon gate test FILE.wasm cases.sql",
};

pub(super) fn run(Arguments { name: folder, lang }: &Arguments) -> Result<bool> {
    let is_plain = |name: &&str| {
        let has_plain_letters = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '-' || c == '_');
        name.starts_with(|c: char| c.is_ascii_alphabetic()) && name.len() <= 64 && has_plain_letters
    };
    let name = folder.file_name().and_then(|name| name.to_str()).filter(is_plain);
    let name = name.context("a gate's name starts with a letter, and has up to 64 letters, digits, - and _")?;
    let template = match lang {
        Language::Rust => RUST,
        Language::Python => PYTHON,
    };
    let commands = template.commands.replace("FILE", &name.replace('-', "_"));
    let readme = format!("# {name}\n\nA sqlcordon gate. To build and test it:\n\n```sh\n{commands}\n```\n");

    // This fails if the folder exists, so nothing is overwritten.
    fs::create_dir(folder).with_context(|| format!("cannot create {}", folder.display()))?;
    for (file, text) in template.files.iter().copied().chain([("README.md", &*readme)]) {
        let path = folder.join(file);
        let written = fs::create_dir_all(path.parent().unwrap_or(folder))
            .and_then(|()| fs::write(&path, text.replace(template.name, &format!("\"{name}\""))));
        written.with_context(|| format!("cannot write {}", path.display()))?;
    }
    output::line(&format!("Created {}. In that folder:", folder.display()))?;
    commands.lines().try_for_each(|command| output::line(&format!("  {command}")))?;
    Ok(true)
}
