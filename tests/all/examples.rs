//! What is in `examples/`. A whole `cargo test` builds those programs, and one of this test alone does not.

use std::path::Path;
use std::process::{Command, Stdio};

use serde_json::json;

use crate::support::server::*;
use crate::support::*;

fn example(name: &str, site: &Site) -> Command {
    let mut command = Command::new(Path::new(env!("CARGO_BIN_EXE_sqlcordon")).with_file_name("examples").join(name));
    command.env_clear().envs(std::env::vars().filter(|(name, _)| !name.starts_with("SQLCORDON_")));
    command.env("XDG_STATE_HOME", site.0.path());
    command
}

#[test]
#[ignore = "needs the examples built"]
fn a_built_example_prints_what_it_shows() {
    for (name, printed) in [
        ("first_query", "[[Integer(10)]]\n"),
        ("limits_from_a_database", "free: 5 rows, truncated: true\nteam: 12 rows, truncated: false\n"),
        ("own_gate_and_sink", "governance: \"SELECT * FROM orders\"\nok: \"SELECT * FROM orders WHERE id = 1\"\n"),
    ] {
        let run = Run::of(&mut example(name, &Site::new("")));
        assert_eq!((run.code, &*run.stdout), (Some(0), printed), "{}", run.stderr);
    }
}

#[test]
#[cfg(target_os = "linux")]
#[ignore = "needs the examples built"]
fn a_built_example_server_stops_the_work_on_a_cancel() {
    let site = Site::new("");
    let process = example("own_mcp_server", &site).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    let (id, mut server) = (process.id(), StdioServer::over(Process(process), CURRENT));
    let report = |sql: &str| json!({"name": "report", "arguments": {"sql": sql}});
    assert_eq!(envelope(&server.ask("tools/call", report("SELECT 1")))["data"]["rows"], json!([[1]]));

    let is_working = || open_files(id).iter().any(|file| file.ends_with("shop.sqlite"));
    server.send(7, "tools/call", report(ENDLESS));
    eventually("the runaway runs", is_working);
    server.write(json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": 7}}));
    eventually("it is cancelled, and has stopped", || site.audit(&["--outcome=cancelled"]).len() == 1 && !is_working());
}

#[test]
fn the_example_config_loads_and_does_what_its_comments_say() {
    let state = Site::new("");
    let as_acme = |sql: &str| {
        let mut command =
            state.command(&["query", "shop", sql, "--config=examples/sqlcordon.toml", "--org=acme", "--format=json"]);
        Run::of(&mut command).json()
    };
    assert_eq!(as_acme("SELECT name, email FROM customers")["data"]["rows"][0][1], "***");
    assert_eq!(as_acme("SELECT * FROM orders")["refusal"]["kind"], "governance");
    assert_eq!(as_acme("SELECT id FROM orders WHERE id > 0")["data"]["row_count"], 50);

    // The settings that are commented out are valid too.
    let all = include_str!("../../examples/sqlcordon.toml").replace("\n#~ ", "\n");
    let site = Site::new(&all.replace("../fixtures", concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures")));
    let run = Run::of(site.command(&["limits", "--org=acme"]).env("WAREHOUSE_PASSWORD", "x"));
    assert_eq!(run.code, Some(0), "{}", run.stderr);
}

#[test]
fn the_example_cases_score_as_the_manual_shows() {
    let run = run(&["eval", "examples/cases.jsonl"]);
    assert!(
        run.stdout.contains("1 of 2 passed") && include_str!("../../docs/evaluation.md").contains(&run.stdout),
        "{}",
        run.stdout
    );
}

#[test]
fn two_tenants_get_their_own_rows_as_the_readme_shows() {
    let sql = "SELECT id, name FROM customers";
    for org in ["acme", "zenith"] {
        let flags = format!("--config examples/tenants.toml --org {org} --format csv");
        let run = Run::of(command(&["query", "app", sql]).args(flags.split(' ')));
        let shown = format!("$ sqlcordon query app {sql:?} {flags}\n{}", run.stdout);
        assert!(run.stdout.lines().count() > 2 && include_str!("../../README.md").contains(&shown), "{shown}");
    }
}
