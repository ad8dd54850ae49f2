//! The commands of `docs/tenants.md`.

use std::net::TcpListener;
use std::path::Path;
use std::process::Command;

use crate::support::server::Site;
use crate::support::*;

#[test]
#[ignore = "needs curl"]
fn its_commands_print_what_it_shows() {
    let guide = include_str!("../../../docs/tenants.md");
    let blocks = |language: &'static str| guide.split(language).skip(1).map(|block| block.split_once("```").unwrap().0);
    let mut script = format!("set -e; trap 'kill $!' EXIT\n{}", blocks("```sh\n").collect::<String>());
    for port in ["8080", "8081"] {
        script =
            script.replace(port, &TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port().to_string());
    }
    let site = Site::new("");
    std::os::unix::fs::symlink(concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures"), site.path("fixtures")).unwrap();
    let binaries = Path::new(env!("CARGO_BIN_EXE_sqlcordon")).parent().unwrap().display();
    let mut shell = Command::new("bash");
    shell.args(["-c", &script]).current_dir(site.path("")).env("XDG_STATE_HOME", site.path("")).env("no_proxy", "*");
    let run = Run::of(shell.env("PATH", format!("{binaries}:{}", std::env::var("PATH").unwrap())));

    assert_eq!(run.code, Some(0), "{}", run.stderr);
    let mut rest = &*run.stdout;
    for shown in blocks("```text\n").flat_map(|block| block.split(['…', '\n'])) {
        rest = rest.split_once(shown).unwrap_or_else(|| panic!("{shown} in {}", run.stdout)).1;
    }
}
