//! Tenants on PostgreSQL: as the store of several hosts, and with a database for each.
//!
//! `scripts/soak` sets `SOAK_CALLS` and `SOAK_SEED`.

use std::collections::HashMap;
use std::thread;

use serde_json::{Value as Json, json};
use sqlcordon::{Cordon, Request};

use super::server::Server;
use crate::engines::proxy::Proxy;
use crate::engines::subject::{Kind, Local, Subject};
use crate::released;
use crate::support::admin::*;
use crate::support::server::*;
use crate::support::*;
use crate::tenancy::{saas, store};

#[test]
#[ignore = "needs the servers"]
fn the_store_and_the_trail_work_as_on_sqlite_also_through_a_pooler() {
    let server = Server::start(Kind::Postgres);
    let (_bouncer, pooled) = server.behind_pgbouncer();
    store::tenants_come_change_and_go_on_every_host(&format!("url = {pooled:?}"));
    store::lists_and_the_trail_are_filtered_and_paged(&format!("url = {0:?}\n[audit]\nurl = {0:?}", server.url()));

    server.admin("COMMENT ON TABLE sqlcordon_store IS 'sqlcordon store format 99'");
    let doctor = Site::new(&format!("store.url = {:?}", server.url())).run(&["doctor"]);
    assert!(doctor.code == Some(1) && doctor.stdout.contains("a newer sqlcordon wrote it"), "{}", doctor.stdout);
}

#[test]
#[ignore = "needs the servers"]
fn a_store_of_each_format_opens() {
    let server = Server::start(Kind::Postgres);
    server.admin(&std::fs::read_to_string(released::fixture("store-1.postgres.sql")).unwrap());
    released::the_store_opens_whole(&Site::new(&saas(&format!("url = {:?}", server.url()))));
}

#[tokio::test(flavor = "multi_thread")]
#[ignore = "needs the servers"]
async fn a_template_keeps_all_its_databases_within_its_connections_and_follows_a_new_password() {
    let server = Server::start(Kind::Postgres);
    let site = Site::new(&format!(
        "audit.url = 'audit.sqlite'\n[datasources.own]\nmax_connections = 3\n\
         url_template = 'postgres://viewer:${{file:secret}}@127.0.0.1:{}/tenant_{{org}}'",
        server.port
    ));
    let set_password = |password: &str| {
        server.admin(&format!("ALTER ROLE viewer PASSWORD '{password}'"));
        std::fs::write(site.path("secret"), format!("{password}\n")).unwrap();
    };
    set_password("p@ss/{org} #1%");
    (0..12).for_each(|tenant| _ = server.admin(&format!("CREATE DATABASE tenant_{tenant}")));
    let cordon = Cordon::builder().config_file(site.path("sqlcordon.toml")).build().unwrap();
    for password in ["second", "third"] {
        let ask = |tenant: u32| cordon.query(Request::new("SELECT current_database()").org(&tenant.to_string()));
        for (tenant, answer) in futures_util::future::join_all((0..12).map(ask)).await.into_iter().enumerate() {
            assert_eq!(json(answer.into_result().unwrap().rows), json!([[format!("tenant_{tenant}")]]));
        }
        // A connection that was closed takes a moment to leave the server's list, and an idle one stays for 30 s.
        thread::sleep(std::time::Duration::from_secs(1));
        assert!(
            server.admin("SELECT count(*) FROM pg_stat_activity WHERE usename = 'viewer'").parse::<u32>().unwrap() <= 3
        );
        set_password(password);
        cordon.reload().unwrap();
    }
}

#[test]
#[ignore = "needs the servers"]
fn the_table_of_limits_is_reported_while_it_is_down() {
    let server = Server::start(Kind::Postgres);
    let site = Site::new(&format!("org_limits.url = {:?}\n{}", server.url(), saas("")));
    let host = Operated::start(&site);
    let token = host.sign_up("acme", json!({"plan": "free"}));
    let max_rows = || host.listing(&token)["datasources"][0]["limits"]["max_rows"].clone();
    assert!(max_rows() == 2 && host.metrics().contains("sqlcordon_org_limits_up 0"));
    site.logged("the source of organisations' limits is unavailable", 1);
    server.admin("CREATE TABLE sqlcordon_limits AS SELECT 'acme' AS org, 7 AS max_rows");
    assert!(max_rows() == 7 && host.metrics().contains("sqlcordon_org_limits_up 1"));
}

/// Each round has a sign-up, calls on both hosts and a revocation. In the middle one, the store goes silent.
#[test]
#[ignore = "needs the servers"]
fn soak_usage_equals_the_audit_trails_sums() {
    const ROUNDS: u64 = 7;
    let (calls, seed) = (setting("SOAK_CALLS", 1000), setting("SOAK_SEED", 1));
    let (server, runtime) = (Server::start(Kind::Postgres), tokio::runtime::Runtime::new().unwrap());
    let proxy = runtime.block_on(Proxy::to(server.port, None));
    let shared = format!("url = {:?}\n[audit]\nurl = {:?}", server.through(proxy.port, &server.url()), server.url());
    let sites = [(); 2].map(|()| Site::new(&saas(&shared)));
    let (hosts, mut tokens) = (sites.each_ref().map(Operated::start), Vec::new());
    let all_say = |metric: &str| hosts.iter().all(|host| host.metrics().contains(metric));
    let mut charged = HashMap::<usize, u64>::new();

    for round in 0..ROUNDS {
        let (org, own) = (format!("org{round}"), &hosts[round as usize % 2]);
        let quota = json!({"per": "month", "calls": if round % 3 == 1 { 20 } else { calls }});
        tokens.push(own.sign_up(&org, json!({"plan": "paid", "quota": quota, "limits": {"max_fuel": 3_000_000}})));
        let [id, short_lived] = own.issue(&org, json!({}));
        let lane = |lane: u64| {
            let mut random = fastrand::Rng::with_seed(seed << 32 | round << 8 | lane);
            let mut charged = Vec::new();
            for turn in 0..calls / ROUNDS / 4 {
                if (round, lane, turn) == (ROUNDS / 2, 0, calls / ROUNDS / 8) {
                    proxy.is_open.send_replace(false);
                }
                let (tenant, sql) =
                    (random.usize(..tokens.len()), if random.u8(..20) == 0 { ENDLESS } else { "SELECT 1" });
                let response = Response::read(hosts[random.usize(..2)].mcp.begin(&tokens[tenant], execute(sql, "app")));
                if response.status != 503 || round != ROUNDS / 2 {
                    charged.extend(
                        (envelope(&response.json())["usage"]["run_ms"].as_f64().unwrap() > 0.0).then_some(tenant),
                    );
                }
            }
            charged
        };
        let lanes =
            thread::scope(|scope| [0, 1, 2, 3].map(|number| scope.spawn(move || lane(number))).map(|lane| lane.join()));
        lanes.into_iter().flat_map(Result::unwrap).for_each(|tenant| *charged.entry(tenant).or_default() += 1);
        if round == ROUNDS / 2 {
            eventually("both hosts notice", || all_say("sqlcordon_store_up 0"));
            // What was sent into the silence arrives now, beside its repeats.
            proxy.is_open.send_replace(true);
            eventually("both hosts are back", || all_say("sqlcordon_store_up 1"));
        }
        assert!(hosts.iter().all(|host| host.mcp.list(&short_lived).status == 200));
        own.ok(&format!("DELETE /api/orgs/{org}/tokens/{id}"), Json::Null);
        eventually("it is revoked on both", || hosts.iter().all(|host| host.mcp.list(&short_lived).status == 401));
    }

    // Each host writes out what it has before it reads.
    hosts.iter().for_each(|host| _ = (host.get("usage"), host.get("orgs/org0")));
    for (tenant, calls) in charged {
        let used = hosts[0].get(&format!("orgs/org{tenant}"))["used"]["month"].clone();
        let sums = hosts[1].get(&format!("usage?org=org{tenant}"))["usage"][0].clone();
        println!("org{tenant}: {used}");
        assert_eq!(used, json!({"calls": calls, "run_ms": sums["run_ms"], "fuel": sums["fuel"]}));
        assert_eq!(sums["charged"], calls);
        assert!(tenant % 3 != 1 || calls <= 2 * 20, "each host passes a quota by at most that quota");
    }
}

#[test]
#[ignore = "needs the servers"]
fn sums_follow_a_shared_trail() {
    let server = Server::start(Kind::Postgres);
    let site = crate::operating::site("", &format!("[audit]\nurl = {:?}", server.url()));
    crate::operating::calls::sums_follow_the_trail(&crate::support::admin::Operated::start(&site));
}
