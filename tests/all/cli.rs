//! The real binary, as a person or a script uses it.

use std::fs;
use std::io::Write;
use std::os::unix::fs::PermissionsExt;
use std::process::Stdio;

use serde_json::json;

use crate::support::*;

#[test]
fn a_table_is_aligned_and_cannot_command_the_terminal() {
    let sql =
        "SELECT 1 AS n, '日本' AS \"a\u{1b}[2J\" UNION ALL SELECT 250, 'x' || char(10) UNION ALL SELECT NULL, x'00ff'";
    let run = run(&["query", SHOP, sql]);
    let expected = r"┌──────┬────────────┐
│    n │ a\u{1b}[2J │
├──────┼────────────┤
│    1 │ 日本       │
│  250 │ x\n        │
│ NULL │ x'00ff'    │
└──────┴────────────┘
3 rows in ";
    assert!(run.stdout.starts_with(expected), "{}", run.stdout);
    assert_eq!((run.code, run.stderr.as_str()), (Some(0), ""));
}

#[test]
fn csv_keeps_text_from_running_as_a_formula_and_reports_a_cut() {
    let sql = r#"SELECT '=1+1' AS "@a", -5 AS b, ' +x' AS c, 'a,"b"' AS d, NULL AS e FROM orders"#;
    let run = run(&["query", SHOP, sql, "--format", "csv", "--max-rows", "1"]);
    assert_eq!(run.stdout, "'@a,b,c,d,e\n'=1+1,-5,' +x,\"a,\"\"b\"\"\",\n");
    assert!(run.stderr.contains("truncated at 1 rows"));
}

#[test]
fn sql_comes_from_standard_input_or_may_start_with_a_comment() {
    for arguments in [&["query", SHOP, "--format=csv"][..], &["query", SHOP, "-", "--format=csv"]] {
        let mut process = command(arguments).stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
        process.stdin.take().unwrap().write_all("\u{feff}SELECT\r\n7 AS n;\r\n".as_bytes()).unwrap();
        assert_eq!(Run::from(process.wait_with_output().unwrap()).stdout, "n\n7\n");
    }
    assert_eq!(run(&["query", &format!("sqlite:{SHOP}"), "-- note\nSELECT 7 AS n", "--format=csv"]).stdout, "n\n7\n");
}

#[test]
fn the_exit_status_tells_a_refusal_from_bad_usage() {
    for (arguments, code, message) in [
        (&["query", SHOP, "DELETE FROM orders"][..], 1, "refused (permission)"),
        (&["query", "no/such.db", "SELECT 1"], 1, "no/such.db: the database file does not exist"),
        (&["query", SHOP, "SELECT 1", "--max-rows", "0"], 2, "max_rows must be"),
        (&["query", SHOP, "--max-rws"], 2, "neither SQL nor a known flag"),
        (&["query", "oracle://u:hunter2@h/db", "SELECT 1"], 2, "no engine reads oracle:"),
        (&["query", SHOP, "SELECT 1", "--org", "nobody"], 2, "no organisation is named nobody"),
        (&["limits", "--config", "absent.toml"], 2, "cannot read the config file absent.toml"),
    ] {
        let run = run(arguments);
        assert_eq!((run.code, run.stdout.as_str()), (Some(code), ""), "{arguments:?}");
        assert!(run.stderr.contains(message) && !run.stderr.contains("hunter2"), "{}", run.stderr);
    }
}

#[test]
fn schema_shows_keys_and_comments() {
    let run = run(&["schema", SHOP, "orders"]);
    assert!(run.stdout.contains("│ customer_id │ INTEGER │ not null; references customers.id"), "{}", run.stdout);
}

#[cfg(target_os = "linux")]
#[test]
fn ctrl_c_stops_a_query_whose_scratch_files_have_no_names() {
    let scratch = tempfile::tempdir().unwrap();
    let sql = "SELECT randomblob(100) FROM generate_series(1) ORDER BY 1";
    let mut command = command(&["query", SHOP, sql, "--format", "json", "--timeout", "600"]);
    let process = command.env("TMPDIR", scratch.path()).stdout(Stdio::piped()).spawn().unwrap();
    eventually("the sort spills", || open_files(process.id()).iter().any(|file| file.starts_with(scratch.path())));
    assert_eq!(fs::read_dir(scratch.path()).unwrap().count(), 0);
    signal(process.id(), "INT");
    let run = Run::from(process.wait_with_output().unwrap());
    assert_eq!((run.code, &run.json()["refusal"]["kind"]), (Some(1), &json!("cancelled")));
}

#[test]
fn machine_code_is_cached_privately_and_damage_costs_only_a_recompile() {
    let folder = tempfile::tempdir().unwrap();
    let cache = folder.path().join("cache");
    // Compiling takes longer than this timeout, and is no part of the call.
    let mut command = command(&["query", SHOP, "SELECT 7 AS n", "--format=csv", "--timeout=1"]);
    command.env("SQLCORDON_CACHE_DIR", &cache);
    assert_eq!(Run::of(&mut command).stdout, "n\n7\n");

    let mut files = fs::read_dir(&cache).unwrap().map(|file| file.unwrap().path());
    let entry = files.find(|file| file.extension().unwrap() == "cwasm").unwrap();
    let mode = |path| fs::metadata(path).unwrap().permissions().mode() & 0o777;
    assert_eq!((mode(&cache), mode(&entry)), (0o700, 0o600));
    let (whole, written) = (fs::read(&entry).unwrap(), fs::metadata(&entry).unwrap().modified().unwrap());
    assert_eq!(Run::of(&mut command).stdout, "n\n7\n");
    assert_eq!(fs::metadata(&entry).unwrap().modified().unwrap(), written);

    let mut damaged = whole.clone();
    damaged[whole.len() / 2] ^= 1;
    fs::write(&entry, damaged).unwrap();
    assert_eq!(Run::of(&mut command).stdout, "n\n7\n");
    assert!(fs::read(&entry).unwrap() == whole);
}

#[test]
fn every_command_has_examples_and_completions() {
    let verbs =
        ["query", "serve", "schema", "check", "limits", "audit", "token", "doctor", "gate", "eval", "completions"];
    for verb in verbs {
        assert!(run(&[verb, "--help"]).stdout.contains(&format!(":\n  sqlcordon {verb}")), "{verb}");
    }
    let complete = r#"source /dev/stdin; COMP_WORDS=(sqlcordon query --par); COMP_CWORD=2; _sqlcordon sqlcordon --par query; echo "$COMPREPLY""#;
    let script = command(&["completions", "bash"]).stdout(std::process::Stdio::piped()).spawn().unwrap();
    let mut script = crate::support::server::Process(script);
    let completed =
        Run::of(std::process::Command::new("bash").args(["-c", complete]).stdin(script.0.stdout.take().unwrap()));
    assert_eq!(completed.stdout, "--param\n", "{}", completed.stderr);
}

#[test]
fn a_closed_pipe_does_not_change_the_exit_status() {
    for (sql, code) in [("SELECT 1", 0), ("SELEC 1", 1)] {
        let (_, closed) = std::io::pipe().unwrap();
        let run = Run::of(command(&["query", SHOP, sql, "--format=json"]).stdout(closed));
        assert_eq!((run.code, &*run.stderr), (Some(code), ""));
    }
}
