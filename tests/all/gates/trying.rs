//! `gate test` and `gate replay`.

use serde_json::json;

use super::*;
use crate::support::server::*;

fn test(gate: &str, cases: &str, more: &[&str]) -> Run {
    run(&[&["gate", "test", &fixture(gate), &Database::new("").write("cases.sql", cases)], more].concat())
}

#[test]
fn each_example_passes_its_cases_and_so_do_the_builds_for_the_first_world() {
    let examples = ["add-limit", "max-cost", "no-cross-join", "redact", "require-filter", "require-where"];
    let released = ["add-limit", "require-where"].map(|name| (name, format!("fixtures/released/{name}-1.wasm")));
    for (name, gate) in examples.map(|name| (name, fixture(name))).into_iter().chain(released) {
        let run = run(&["gate", "test", &gate, &format!("guest/gates/{name}/cases.sql")]);
        assert_eq!((run.code, &*run.stderr), (Some(0), ""), "{gate}: {}", run.stdout);
    }
}

#[test]
fn a_wrong_expectation_is_reported_with_what_happened() {
    let cases = "\u{feff}-- expect: pass\r\nSELECT id\r\nFROM orders\r\n-- Expect: Error\r\nSELEC 1";
    let wrong = test("add-limit", cases, &["--database", SHOP]);
    let expected = "line 1: expected \"pass\", but got \"warn\": the query has no LIMIT\n1 of 2 cases passed\n";
    assert_eq!((wrong.code, &*wrong.stdout, &*wrong.stderr), (Some(1), expected, ""));

    let wrong =
        test("redact", "-- expect: redact\n-- rows: [[\"a@b.co\"]]\n-- redacted: [[\"a@b.co\"]]\nSELECT 'x'", &[]);
    assert!(wrong.stdout.contains(r#"its rows are [["***"]]"#), "{}", wrong.stdout);
    let cases =
        "-- schema:\nCREATE TABLE events (a int) PARTITION BY LIST (a); CREATE TABLE part PARTITION OF events DEFAULT;
        -- dialect: postgres\n-- settings: {\"filters\": [[\"part\", \"a = 1\"]]}
        -- expect: filter\nSELECT a FROM part\n-- expect: error\nSELECT a FROM events";
    assert_eq!(test("scripted", cases, &[]).stdout, "2 of 2 cases passed\n", "a parent would show its child's rows");
    let filtered = |expected: &str| {
        let setup = "-- settings: {\"filters\": [[\"t\", \"a = {user}\"]]}\n-- org: acme\n-- user: ada\n-- role: x";
        let cases = format!(
            "{setup}\n-- schema: CREATE TABLE t (a)\n-- expect: filter\n-- filtered: {expected}\nSELECT * FROM t"
        );
        test("scripted", &cases, &[]).stdout
    };
    assert_eq!(filtered("t:  a = {user}"), "1 of 1 cases passed\n");
    assert!(filtered("t: true").contains("its filters are [t: a = {user}]"));
}

#[test]
fn a_schema_resolves_names_as_a_host_does_and_its_lack_is_warned_of() {
    let case = "-- settings: {\"tables\": {\"events\": [\"day\"]}}\n-- dialect: postgres\n-- expect: pass\n\
                SELECT * FROM Recent JOIN events_1 USING (id) WHERE day = '2026-01-01'";
    let schema = "-- schema:\nCREATE TABLE public.Events (id int, day date) PARTITION BY RANGE (day);\n\
                  CREATE TABLE events_1 (id int, day date);\n-- Name: events_1; Type: TABLE ATTACH\n\
                  \\restrict x\nSELECT pg_catalog.set_config('search_path', '', false);\nALTER SEQUENCE s OWNED BY events.id;\n\
                  CREATE MATERIALIZED VIEW sums AS SELECT count(*), 1 + 1 FROM events WITH NO DATA;\n\
                  ALTER TABLE ONLY events ATTACH PARTITION events_1 DEFAULT;\nCREATE INDEX i ON events (day);\n\
                  CREATE VIEW recent AS SELECT id FROM events;\n";
    let unfiltered = case.replace("day = ", "id > 0 OR day = ");
    let without = test("require-filter", &unfiltered, &[]);
    assert!(without.code == Some(0) && without.stderr.contains("without a schema"), "{}", without.stderr);
    for (case, code) in [(case, 0), (&unfiltered, 1)] {
        let run = test("require-filter", &format!("{schema}{case}"), &[]);
        assert_eq!((run.code, &*run.stderr), (Some(code), ""), "{}", run.stdout);
    }
    let mistakes = r#"-- schema: CREATE TABLE t (a); CREATE VIRTUAL TABLE words USING fts5(body, tokenize = 'porter')
        -- TODO: more
        -- expect: pass
        SELECT a, body FROM t, json_each(a), words, sqlite_schema WHERE words MATCH 'x' ORDER BY rank
        -- expect: error
        SELECT b FROM t
        -- expect: error
        SELECT 1 FROM typo
        -- settings: {"filters": [["t", "b = 1"]]}
        -- expect: error
        SELECT a FROM t"#;
    assert_eq!(test("scripted", mistakes, &[]).stdout, "4 of 4 cases passed\n");
}

#[test]
fn a_case_file_that_cannot_be_read_is_an_error_that_names_the_line() {
    for (cases, problem) in [
        ("", "there is no case"),
        ("SELECT 1", "line 1: put a line"),
        ("\n-- expcet: pass", "line 2: `expcet`"),
        ("-- expect: reject\nSELECT 1;\n-- expect pass\nSELECT 2", "line 3: put a colon"),
        ("-- estimate: 5", "line 1: write {\"cost\""),
        ("-- expect: redact\nSELECT 1", "line 1: give the result"),
        ("-- expect: pass\nSELECT 1\n-- params: [1]\n-- expect: pass\nSELECT ?", "line 3: put `params` between"),
        ("-- expect: pass\n-- rows: [[1]]\nSELECT 1", "does not check results"),
        ("\n-- schema:\n\nCREATE TABLE t (a,,)\n-- expect: pass\nSELECT 1", "Line: 4"),
        ("-- schema: CREATE TABLE t (a); CREATE TABLE T (b)\n-- expect: pass\nSELECT 1", "creates T twice"),
        ("-- schema: CREATE TABLE t (a); ALTER TABLE t ADD b\n-- expect: pass\nSELECT 1", "it alters the names"),
    ] {
        let run = test("add-limit", cases, &[]);
        assert!(run.code == Some(2) && run.stderr.contains(problem), "{cases}: {}", run.stderr);
    }
}

#[test]
fn a_replay_sums_up_by_organisation_and_runs_and_records_nothing() {
    let site = Site::new(&format!("store.url = 'store.sqlite'\n{}", two_tenants()));
    let pairs = "SELECT count(*) FROM orders, customers";
    let endless = format!("{ENDLESS}, orders");
    for (org, datasource, sql) in [
        ("acme", "shop", pairs),
        ("acme", "shop", "SELECT 1 FROM products, orders LIMIT 1"),
        ("acme", "shop", "SELECT count(*) FROM orders"),
        ("acme", "shop", "DELETE FROM orders"),
        ("acme", "incident", "SELECT 1"),
        ("zenith", "shop", &endless),
    ] {
        site.run(&["query", datasource, sql, "--org", org]);
    }
    let config = std::fs::read_to_string(site.path("sqlcordon.toml"))
        .unwrap()
        .replace(", 'incident'", "")
        .replace("400ms", "1h");
    site.configure(&format!("{config}[[gates]]\npath = {:?}", fixture("spin")));
    let before = site.audit(&[]);
    let replay = |gate: &str, more: &[&str]| site.run(&[&["gate", "replay", &fixture(gate)], more].concat());

    let report = replay("no-cross-join", &["--format=json"]).json();
    let sums = |org, calls, passed, refused, skipped| {
        json!({"org": org, "calls": calls, "passed": passed, "warned": 0, "changed": 0, "refused": refused, "failed": 0,
            "skipped": skipped})
    };
    assert_eq!(report["orgs"], json!([sums("acme", 4, 1, 2, 1), sums("zenith", 1, 0, 1, 0)]));
    let (skipped, refused) = (&report["findings"][0], &report["findings"][1]);
    assert_eq!([&skipped["rule"], &refused["rule"]], ["unknown_datasource", "no-cross-join"]);
    assert_eq!((&refused["calls"], &refused["audit_id"]), (&json!(2), &before[1]["audit_id"]));

    let counts = |gate, more: &[&str]| {
        let run = replay(gate, &[more, &["--org=acme", "--database=shop", "--format=csv"]].concat());
        run.stdout.lines().nth(1).unwrap_or(&run.stderr).to_owned()
    };
    assert_eq!(counts("add-limit", &["--settings", r#"{"rows": 5}"#]), "acme,3,1,0,2,0,0,0");
    assert_eq!(counts("no-cross-join", &["--tier=warn"]), "acme,3,1,2,0,0,0,0");
    let misspelt = r#"{"filters": [["orders", "tennant = 1"]]}"#;
    assert_eq!(counts("scripted", &["--settings", misspelt]), "acme,3,0,0,0,0,3,0");
    assert_eq!(counts("spin", &[]), "acme,3,0,0,0,0,3,0");
    assert!(replay("no-cross-join", &[]).stdout.contains("each row of products is paired with each row of orders"));
    assert_eq!(site.audit(&[]), before);
}
