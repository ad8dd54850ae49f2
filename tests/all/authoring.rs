//! From an empty folder to a tested gate, as docs/plugins.md tells it. `scripts/test` installs the toolchains.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::server::Site;
use crate::support::*;

fn new_project(site: &Site, language: &str) -> PathBuf {
    let project = site.path("my-gate");
    let arguments = ["gate", "new", project.to_str().unwrap(), "--lang", language];
    assert_eq!(run(&arguments).code, Some(0));
    assert_eq!(run(&arguments).code, Some(2), "an existing folder is left alone");
    project
}

fn succeeds(command: &mut Command, project: &Path) -> String {
    let run = Run::of(command.current_dir(project));
    assert_eq!(run.code, Some(0), "{}{}", run.stdout, run.stderr);
    run.stdout
}

#[test]
#[ignore = "needs a Rust toolchain for wasm"]
fn a_new_rust_gate_builds_outside_the_checkout_and_passes_its_tests() {
    let site = Site::new("");
    let project = new_project(&site, "rust");
    let tools = Path::new(&installed("TEST_WASM_TOOLCHAIN")).join("bin");
    let target = concat!(env!("CARGO_TARGET_TMPDIR"), "/new-gate");
    let cargo = |arguments: &[&str]| {
        let mut cargo = Command::new(tools.join("cargo"));
        cargo.env("PATH", format!("{}:{}", tools.display(), std::env::var("PATH").unwrap()));
        succeeds(cargo.env("CARGO_TARGET_DIR", target).args(arguments), &project)
    };
    assert!(cargo(&["test"]).contains("1 passed"));
    cargo(&["build", "--release", "--target", "wasm32-unknown-unknown"]);
    let gate = format!("{target}/wasm32-unknown-unknown/release/my_gate.wasm");
    assert_eq!(succeeds(&mut command(&["gate", "test", &gate, "cases.sql"]), &project), "13 of 13 cases passed\n");
    assert!(succeeds(&mut command(&["gate", "inspect", &gate]), &project).starts_with("name         my-gate\n"));
}

#[test]
#[ignore = "needs componentize-py"]
fn a_new_python_gate_builds_and_masks_in_the_real_host() {
    let gate = "[[gates]]\npath = 'my-gate/my_gate.wasm'\ntimeout = '10s'\nsees_rows = true\n\
                settings = { columns = ['email'], redact = '[0-9]+', row_filters.customers = 'id = 1' }";
    let site = Site::new(&format!("datasources.shop.url = {SHOP:?}\n{gate}"));
    let project = new_project(&site, "python");
    let build = "-d wit -w result-gate componentize app -o my_gate.wasm";
    succeeds(Command::new(installed("TEST_COMPONENTIZE_PY")).args(build.split(' ')), &project);
    let host =
        |arguments: &[&str]| succeeds(site.command(arguments).env("SQLCORDON_CACHE_DIR", site.path("cache")), &project);
    assert_eq!(host(&["gate", "test", "my_gate.wasm", "cases.sql"]), "7 of 7 cases passed\n");
    assert_eq!(
        host(&["query", "shop", "SELECT id, upper(email) e, 'no. 42' n FROM customers", "--format=csv"]),
        "id,e,n\n1,***,no. ***\n"
    );
    assert!(host(&["gate", "inspect", "my_gate.wasm"]).contains("wasi:filesystem/types"));
}
