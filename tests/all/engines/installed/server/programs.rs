//! Finds and runs the installed programs.

use std::path::{Path, PathBuf};
use std::process::Command;

use crate::support::*;

const NOBODY: u32 = 65_534;

pub fn tool(path: &str) -> PathBuf {
    Path::new(&installed("TEST_SERVERS")).join(path)
}

/// A program that was unpacked from Debian's packages, with its libraries.
pub fn debian(program: &str) -> Command {
    let mut command = Command::new(tool("debian").join(program));
    let architecture = format!("debian/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
    let folders = [
        tool(&architecture),
        tool(&format!("{architecture}/clickhouse")),
        tool("debian/usr/lib"),
        tool(&architecture.replace("/usr", "")),
    ];
    command.env("LD_LIBRARY_PATH", std::env::join_paths(folders).unwrap());
    command
}

/// PostgreSQL and PgBouncer refuse root. As root they get a user namespace in which they are someone else.
pub fn unprivileged(program: Command) -> Command {
    if !rustix::process::geteuid().is_root() {
        return program;
    }
    let mut command = Command::new("unshare");
    command.args([format!("--map-user={NOBODY}"), format!("--map-group={NOBODY}")]).arg(program.get_program());
    command.envs(program.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command
}

pub fn succeed(command: &mut Command) -> String {
    let run = Run::of(command);
    assert_eq!(run.code, Some(0), "{command:?}: {}{}", run.stdout, run.stderr);
    run.stdout
}

pub fn curl(arguments: &[&str]) -> String {
    succeed(
        Command::new("curl")
            .args(["-sS", "--fail-with-body", "--noproxy", "*", "-H", "X-Trino-User: admin"])
            .args(arguments),
    )
}
