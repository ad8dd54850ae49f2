//! Restarts and outages that lose nothing.

use std::fs;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use parking_lot::Mutex;
use serde_json::{Value as Json, json};

use super::*;
use crate::support::admin::Operated;
use crate::support::server::{CURRENT, HttpServer, Response, begin, envelope, execute, request};

fn readiness(address: &str) -> u16 {
    Response::read(request(address, "GET /readyz", &[], "")).status
}

fn start_until_ready(site: &Site) -> HttpServer {
    let host = site.http();
    eventually("it is ready", || readiness(&host.address) == 200);
    host
}

#[test]
fn a_rolling_restart_of_two_hosts_under_load_loses_no_call() {
    let sites = [(); 2].map(|()| site("drain = '3s'", ""));
    let mut hosts = sites.each_ref().map(start_until_ready);
    // A stand-in for a load balancer, which notices only after a while that a host is not ready.
    let (in_service, is_over) =
        (Mutex::new(Vec::from(hosts.each_ref().map(|host| host.address.clone()))), AtomicBool::new(false));
    let sql = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 200000) SELECT count(*) FROM n";
    let client = || {
        let call = |turn: usize| {
            let address = Some(in_service.lock().clone()).map(|all| all[turn % all.len()].clone()).unwrap();
            let answer = Response::read(begin(&address, "acme", CURRENT, "tools/call", execute(sql, "app"))).json();
            assert_eq!(envelope(&answer)["data"]["rows"], json!([[200_000]]), "{answer}");
        };
        (0..).take_while(|_| !is_over.load(Relaxed)).map(call).count()
    };
    let answered: usize = std::thread::scope(|scope| {
        let clients = [(); 2].map(|()| scope.spawn(client));
        let restarting = scope.spawn(|| {
            for (site, host) in sites.iter().zip(&mut hosts) {
                site.logged("tool.end", 2);
                signal(host.process.0.id(), "TERM");
                eventually("it drains", || readiness(&host.address) == 503);
                in_service.lock().retain(|address| *address != host.address);
                assert_eq!(host.process.exit_code(), Some(0));
                *host = start_until_ready(site);
                in_service.lock().push(host.address.clone());
            }
        });
        let restarted = restarting.join();
        is_over.store(true, Relaxed);
        restarted.unwrap();
        clients.map(|client| client.join().unwrap()).iter().sum()
    });
    let audited = || sites.iter().map(|site| site.audit(&["--outcome=ok"]).len()).sum::<usize>();
    eventually("each call is in a trail", || audited() == answered);
}

#[test]
fn a_second_signal_ends_the_drain() {
    let site = site("drain = '1h'", "");
    let mut host = start_until_ready(&site);
    signal(host.process.0.id(), "TERM");
    site.logged("draining", 1);
    signal(host.process.0.id(), "TERM");
    assert_eq!(host.process.exit_code(), Some(0));
}

#[test]
fn a_host_is_not_ready_while_it_compiles() {
    let site = site("", "");
    let mut serving = site.command(&["serve", "--http=127.0.0.1:0", "--log-format=json"]);
    serving.env("SQLCORDON_CACHE_DIR", site.path("empty")).stderr(fs::File::create(site.path("log")).unwrap());
    let _host = crate::support::server::Process(serving.spawn().unwrap());
    let answer = Response::read(request(&site.announced("serving MCP at"), "GET /readyz", &[], ""));
    assert_eq!((answer.status, &*answer.body), (503, "compiling\n"));
}

#[test]
fn rows_of_the_fallback_file_go_back_into_their_own_store() {
    let site = site("", "[audit]\nurl = 'trail'\nrequired = true");
    let (trail, fallback) = (site.path("trail"), site.path("trail.jsonl"));
    fs::create_dir(&trail).unwrap();
    let others = "{\"audit_id\": \"1\", \"store\": \"another\"}\n{\"audit_id\": \"cut o\n";
    fs::write(&fallback, others.trim_end()).unwrap();
    let host = Operated::start(&site);
    assert_eq!(host.outcome("acme"), "audit_unavailable");
    eventually("its start and its end are in the file", || host.metrics().contains("audit_fallback_rows_total 2"));

    fs::remove_dir(&trail).unwrap();
    assert_eq!(host.outcome("acme"), "ok");
    site.logged("moved rows from the fallback file", 1);
    let outcomes: Json =
        host.get("audit")["audit"].as_array().unwrap().iter().map(|row| row["outcome"].clone()).collect();
    assert_eq!(outcomes, json!(["ok", "audit_unavailable"]));
    assert_eq!(fs::read_to_string(fallback).unwrap(), others);
}

#[test]
fn a_store_is_known_by_where_it_is_and_not_by_how_that_was_typed() {
    let shared = Site::new("");
    let [one, other] =
        [(); 2].map(|()| site("", &format!("[audit]\nurl = 'trail'\nfallback = {:?}", shared.path("rows"))));
    let query_inside = |site: &Site| {
        Run::of(site.command(&["query", "app", "SELECT 1", "--config=sqlcordon.toml"]).current_dir(&site.0)).code
    };
    fs::create_dir(one.path("trail")).unwrap();
    assert_eq!([&one, &other].map(query_inside), [Some(0); 2]);
    fs::remove_dir(one.path("trail")).unwrap();
    one.run(&["query", "app", "SELECT 2"]);
    assert_eq!([one, other].map(|site| site.audit(&[]).len()), [2, 1]);
}
