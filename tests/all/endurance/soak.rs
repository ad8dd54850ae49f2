//! Look-ups, spills, runaways, cancels, dropped connections, reloads and a live writer, all at once.
//!
//! `scripts/soak` sets `SOAK_CALLS` and `SOAK_SEED`.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::thread;
use std::time::Duration;

use serde_json::{Value as Json, json};

use super::{rows_of_text, status_of};
use crate::support::server::*;
use crate::support::writer::Writer;
use crate::support::*;

const ROUNDS: u64 = 10;
/// The writer moves money between accounts, so a torn snapshot shows in the total.
const ACCOUNTS: &str =
    "CREATE TABLE accounts(id INTEGER PRIMARY KEY, cents INT); INSERT INTO accounts VALUES (1, 500), (2, 500)";

fn config(database: &Database, max_rows: u64) -> String {
    let sources = [("db", ""), ("hasty", "timeout = '20ms'"), ("small", "max_memory = '4MiB'")];
    let sections = sources.map(|(name, limits)| {
        format!("datasources.{name} = {{ url = {:?}, limits = {{ {limits} }} }}\n", database.arg())
    });
    format!("limits = {{ timeout = 600, max_rows = {max_rows} }}\n{}", sections.concat())
}

/// Makes one call, checks its one answer, and gives the outcome that its audit row must have.
fn call(number: u64, seed: u64, ask: &mut dyn FnMut(Json, bool) -> Json) -> &'static str {
    let mut random = fastrand::Rng::with_seed(seed << 32 | number);
    let id = random.u32(1..=5000);
    let (sql, datasource, outcome, first_cell) = match random.u32(0..200) {
        0 => ("SELECT count(*) FROM (SELECT DISTINCT body FROM t)".to_owned(), "small", "ok", json!(5000)),
        1..7 => (ENDLESS.to_owned(), "hasty", "resource_limit", Json::Null),
        7..9 => (ENDLESS.to_owned(), "db", "cancelled", Json::Null),
        9..20 => ("DELETE FROM t".to_owned(), "db", "permission", Json::Null),
        20..60 => ("SELECT sum(cents) FROM accounts".to_owned(), "db", "ok", json!(1000)),
        _ => (format!("SELECT id FROM t WHERE id = {id}"), "db", "ok", json!(id)),
    };
    let envelope = ask(execute(&format!("{sql} --{number}"), datasource), outcome == "cancelled");
    if outcome != "cancelled" {
        assert_eq!(
            (envelope["refusal"]["kind"].as_str().unwrap_or("ok"), &envelope["data"]["rows"][0][0]),
            (outcome, &first_cell),
            "{envelope}"
        );
    }
    outcome
}

fn over_http(server: &HttpServer, mut params: Json, gives_up: bool) -> Json {
    if !gives_up {
        return envelope(&server.call("", params)).clone();
    }
    // The first progress note shows that the call has begun.
    params["_meta"]["progressToken"] = json!("p");
    server.begin("", params).peek(&mut [0]).unwrap();
    Json::Null
}

/// Ids are the calls' numbers, so a second or a stray answer would be taken for the next call's.
fn over_stdio(server: &mut StdioServer, number: u64, params: Json, gives_up: bool) -> Json {
    server.send(number, "tools/call", params);
    if gives_up {
        server.write(json!({"jsonrpc": "2.0", "method": "notifications/cancelled", "params": {"requestId": number}}));
        return Json::Null;
    }
    let is_answer = |reply: &Json| envelope(reply)["refusal"]["kind"] != "cancelled";
    let reply = std::iter::repeat_with(|| server.receive()).find(is_answer).unwrap();
    assert_eq!(reply["id"], number);
    envelope(&reply).clone()
}

/// Resident MiB, descriptors and threads, once no query is left.
fn footprint(process: u32, database: &Database) -> [u64; 3] {
    let is_of_a_query =
        |file: &PathBuf| file.starts_with(&database.folder) || file.parent() == Some(&std::env::temp_dir());
    eventually("no database or scratch file is open", || !open_files(process).iter().any(is_of_a_query));
    [status_of(process, "VmRSS") / 1024, open_files(process).len() as u64, status_of(process, "Threads")]
}

#[test]
fn each_call_gets_one_answer_and_one_audit_row_and_nothing_leaks() {
    let (calls, seed) = (setting("SOAK_CALLS", 1000), setting("SOAK_SEED", 1));
    let database = Database::new(&format!("PRAGMA journal_mode = WAL; {} {ACCOUNTS}", rows_of_text(5000)));
    let sites = [(); 2].map(|()| Site::new(&config(&database, 1)));
    let (http, mut stdio, mut writer) = (sites[0].http(), sites[1].stdio(&[], CURRENT), Writer::start(&database.path));
    let (mut expected, mut footprints) = (HashMap::new(), Vec::new());

    for round in 0..ROUNDS {
        let lane =
            |lane: u64| (round * calls / ROUNDS..(round + 1) * calls / ROUNDS).filter(move |number| number % 8 == lane);
        let is_done = AtomicBool::new(false);
        thread::scope(|scope| {
            scope.spawn(|| {
                for turn in (1..).take_while(|_| !is_done.load(Ordering::Relaxed)) {
                    writer.execute(
                        "BEGIN IMMEDIATE; UPDATE accounts SET cents = cents - 1 WHERE id = 1; \
                        UPDATE accounts SET cents = cents + 1 WHERE id = 2; COMMIT",
                    );
                    for site in sites.iter().filter(|_| turn % 50 == 1) {
                        std::fs::write(site.path("next"), config(&database, round * 1000 + turn)).unwrap();
                        std::fs::rename(site.path("next"), site.path("sqlcordon.toml")).unwrap();
                    }
                    thread::sleep(Duration::from_millis(20));
                }
            });
            let http = &http;
            let on_http = |numbers: Vec<u64>| {
                scope.spawn(move || -> Vec<_> {
                    numbers
                        .into_iter()
                        .map(|number| {
                            (number, call(number, seed, &mut |params, gives_up| over_http(http, params, gives_up)))
                        })
                        .collect()
                })
            };
            let mut clients: Vec<_> = (0..4).map(|own| on_http(lane(own).collect())).collect();
            clients.push(scope.spawn(|| {
                (4..8)
                    .flat_map(lane)
                    .map(|number| {
                        (
                            number,
                            call(number, seed, &mut |params, gives_up| {
                                over_stdio(&mut stdio, number, params, gives_up)
                            }),
                        )
                    })
                    .collect()
            }));
            let outcomes: Vec<_> = clients.into_iter().map(|client| client.join()).collect();
            is_done.store(true, Ordering::Relaxed);
            expected.extend(outcomes.into_iter().flat_map(Result::unwrap));
        });
        footprints.push([&http.process, &stdio.process].map(|server| footprint(server.0.id(), &database)));
        println!(
            "{:>7} calls: MiB, descriptors and threads of the HTTP and the stdio server: {:?}",
            expected.len(),
            footprints[round as usize]
        );
    }

    for (middle, last) in footprints[ROUNDS as usize / 2].iter().zip(footprints.last().unwrap()) {
        // Pools come and go, so flat means within what they can hold.
        assert!(last[0] <= middle[0] + 64 && last[1] <= middle[1] + 8 && last[2] <= middle[2] + 16, "{footprints:?}");
    }
    for (site, mut server) in sites.iter().zip([http.process, stdio.process]) {
        signal(server.0.id(), "TERM");
        assert_eq!(server.exit_code(), Some(0));
        for row in site.audit(&[]) {
            let number: u64 = row["sql"].as_str().unwrap().rsplit_once("--").unwrap().1.parse().unwrap();
            assert_eq!(expected.remove(&number), row["outcome"].as_str(), "{row}");
        }
    }
    assert_eq!(expected, HashMap::new(), "these calls have no audit row");
}
