//! Hosts that share a store. What is public here also runs on PostgreSQL.

use serde_json::{Value as Json, json};

use super::saas;
use crate::support::admin::*;
use crate::support::server::*;
use crate::support::*;

const NAMES: &str = "SELECT name FROM customers ORDER BY id";

/// `shared` has a store, and perhaps an audit trail.
pub fn tenants_come_change_and_go_on_every_host(shared: &str) {
    let sites = [(); 2].map(|()| Site::new(&saas(shared)));
    let [one, other] = sites.each_ref().map(Operated::start);
    let settings = |plan: &str| json!({"plan": plan, "attributes": {"tenant_id": 1}, "limits": {"max_concurrent": 1}});
    let token = one.sign_up("acme", settings("free"));
    assert_eq!(other.query(&token, NAMES)["data"]["rows"], json!([["Alder"], ["Cedar"]]));

    // What is shown can be sent back, and the tokens stay.
    let mut shown = one.get("orgs/acme");
    assert!(!shown.to_string().contains(&token) && shown["tokens"][0]["digest"] == digest(&token), "{shown}");
    shown["plan"] = json!("paid");
    assert_eq!(one.send("PUT /api/orgs/acme", shown).status, 200);
    eventually("the plan changes", || other.listing(&token)["quota"].is_null());
    assert_eq!(other.query(&token, NAMES)["data"]["row_count"], 3);

    // An error in the file holds none of this up.
    sites[1].configure("[limits");
    sites[1].logged("cannot reload", 1);
    let stopped_by = |token: &str, line: &str, body: Json| {
        let calls = [(); 2].map(|()| other.mcp.begin(token, execute(ENDLESS, "app")));
        eventually("one runs and one waits", || other.get("calls")["calls"].as_array().unwrap().len() == 2);
        one.ok(line, body);
        let [first, second] = calls.map(|call| envelope(&Response::read(call).json())["refusal"].clone());
        assert_eq!(first, second);
        format!("{}: {}", first["kind"].as_str().unwrap(), first["reason"].as_str().unwrap())
    };
    let [id, revoked] = one.issue("acme", json!({"name": "ci"}));
    let (line, stale) = (format!("DELETE /api/orgs/acme/tokens/{id}"), one.get("orgs/acme"));
    assert_eq!(stopped_by(&revoked, &line, Json::Null), "cancelled: the call's token was revoked");
    one.ok("PUT /api/orgs/acme", stale);
    assert_eq!([one.mcp.list(&revoked).status, other.mcp.list(&token).status], [401, 200]);

    assert!(stopped_by(&token, "PUT /api/orgs/acme", json!({"suspended": true})).starts_with("suspended"));
    assert_eq!([one.outcome(&token), other.outcome(&token)], ["suspended"; 2]);
    one.ok("PUT /api/orgs/acme", settings("paid"));
    eventually("it is switched on", || other.outcome(&token) == "ok");

    assert!(stopped_by(&token, "DELETE /api/orgs/acme", Json::Null).starts_with("cancelled"));
    one.ok("PUT /api/orgs/acme", settings("paid"));
    assert_eq!([one.mcp.list(&token).status, other.mcp.list(&token).status], [401; 2]);

    let changes = one.get("audit?surface=admin&org=acme&token=ops")["audit"].clone();
    let actions = Vec::from_iter(changes.as_array().unwrap().iter().rev().map(|row| row["tool"].as_str().unwrap()));
    assert_eq!(
        actions.join(" "),
        "put_org issue_token put_org issue_token revoke_token put_org put_org put_org delete_org put_org"
    );
    assert!(!changes.to_string().contains(&token));
}

pub fn lists_and_the_trail_are_filtered_and_paged(shared: &str) {
    let site = Site::new(&format!("{}[orgs.b-filed]\nplan = 'paid'", saas(shared)));
    let host = Operated::start(&site);
    for name in ["d", "a", "C%25", "c"] {
        host.ok(&format!("PUT /api/orgs/{name}"), json!({"plan": "paid", "attributes": {"tenant_id": 2}}));
    }
    let pages = |path: &str, cursor: &str, key: &str| {
        let (list, mut next, mut all) = (path.split_once('?').unwrap().0, None, Vec::new());
        loop {
            let page = host.get(&format!("{path}{}", next.map_or(String::new(), |next| format!("&{cursor}={next}"))));
            all.extend(page[list].as_array().unwrap().iter().map(|item| item[key].as_str().unwrap().to_owned()));
            next = page["next"].as_str().map(|next| next.replace('%', "%25"));
            if next.is_none() {
                return all.join(" ");
            }
        }
    };
    assert_eq!(pages("orgs?limit=2&search=", "after", "name").replace("acme ", ""), "C% a b-filed c d");
    assert_eq!(pages("orgs?limit=1&search=%25", "after", "name"), "C%");

    let [_, token] = host.issue("a", json!({"name": "laptop", "user": "u17", "role": "support"}));
    let answer = host.query(&token, NAMES);
    assert_eq!(answer["data"]["rows"], json!([["***"], ["***"]]));
    for number in 1..=3 {
        let tag = format!("--tag=request={number}");
        assert_eq!(
            site.run(&["query", "app", &format!("SELECT {number}"), "--org=d", "--user=u2", &tag]).code,
            Some(0)
        );
    }
    let row = host.get("audit?user=u17&role=support&token=laptop&sql=TENANT_ID&slower_than=1us")["audit"][0].clone();
    assert_eq!([&row["audit_id"], &row["run_ms"]], [&answer["audit_id"], &answer["usage"]["run_ms"]]);
    assert!(row["sql"] == NAMES && row["executed_sql"].as_str().unwrap().contains("tenant_id"), "{row}");
    assert_eq!(pages("audit?last=2&user=u2", "before", "sql"), "SELECT 3 SELECT 2 SELECT 1");
    assert_eq!(pages("audit?tag=request=2", "before", "sql"), "SELECT 2");
    assert_eq!(pages("audit?user=u2&slower_than=1h", "before", "sql"), "");
    assert_eq!(pages("usage?limit=1&tool=execute_sql", "after", "org").replace("acme ", ""), "a d");
    assert_eq!(site.audit(&["--user=u2", "--tag=request=3"])[0]["tags"], json!({"request": "3"}));
    assert_eq!(site.audit(&["--role=support", "--token=laptop", "--sql=customers"]), [row]);
}

#[test]
fn on_sqlite() {
    let folder = Site::new("");
    tenants_come_change_and_go_on_every_host(&format!("url = {:?}", folder.path("store.sqlite")));
    lists_and_the_trail_are_filtered_and_paged("");
}

#[test]
fn while_the_store_is_down_known_tenants_go_on_for_its_grace_and_nobody_gains() {
    let site = Site::new(&saas("grace = '1h'"));
    let host = Operated::start(&site);
    let [known, unknown] = ["known", "unknown"].map(|org| host.sign_up(org, json!({"plan": "free"})));
    // The host forgets an organisation once more when it hears of its own change to it.
    let marker = host.sign_up("marker", json!({"plan": "paid"}));
    assert_eq!(host.outcome(&marker), "ok");
    let by_hand = "UPDATE sqlcordon_orgs SET settings = '{\"suspended\": true}' WHERE name = 'marker';
        UPDATE sqlcordon_store SET version = version + 1;
        INSERT INTO sqlcordon_changes SELECT version, 'marker' FROM sqlcordon_store";
    rusqlite::Connection::open(site.path("store.sqlite"))
        .unwrap()
        .execute_batch(&format!("BEGIN; {by_hand}; COMMIT"))
        .unwrap();
    eventually("all changes are heard of", || host.outcome(&marker) == "suspended");
    assert_eq!(host.outcome(&known), "ok");

    let rename = |from: &str, to: &str| std::fs::rename(site.path(from), site.path(to)).unwrap();
    rename("store.sqlite", "away");
    site.logged("the store is unavailable", 1);
    assert!(host.metrics().contains("sqlcordon_store_up 0"));
    std::fs::write(site.path("store.sqlite"), "").unwrap();
    assert_eq!(host.send("PUT /api/orgs/known", json!({})).status, 503);
    assert_eq!([(); 3].map(|()| host.outcome(&known)), ["ok", "ok", "quota_exceeded"]);
    assert_eq!([host.mcp.list(&unknown).status, host.send("PUT /api/orgs/new", json!({})).status], [503; 2]);

    site.configure(&saas("grace = '1ms'"));
    eventually("the grace ends", || host.mcp.list(&known).status == 503);
    rename("away", "store.sqlite");
    eventually("it returns", || host.metrics().contains("sqlcordon_store_up 1"));
    assert_eq!([host.outcome(&known), host.outcome(&unknown)], ["quota_exceeded", "ok"]);
    assert_eq!(host.get("orgs/known")["used"]["month"]["calls"], 3);
}

#[test]
fn the_file_revokes_and_suspends_whatever_error_it_has() {
    let config = |error: &str, comment: &str, is_suspended: bool| {
        let [kept, lost, b] = ["kept", "lost", "b"].map(digest);
        format!(
            "{}{error}\n[orgs.a]\nplan = 'paid'\ntokens = [\n'{kept}',\n{comment}'{lost}',\n]\n\
             [orgs.b]\nplan = 'paid'\ntokens = ['{b}']\n{error}\nsuspended = {is_suspended}",
            saas("")
        )
    };
    for error in ["", "tols = 1", "tools = [", "tier = \"\"\"warn", "# caf\u{e9}"] {
        let site = Site::new(&config("", "", false));
        let host = Operated::start(&site);
        let calls = ["lost", "b"].map(|token| host.mcp.begin(token, execute(ENDLESS, "app")));
        site.logged("tool.start", 2);
        let in_latin_1 = Vec::from_iter(config(error, "# ", true).chars().map(|c| c as u8));
        std::fs::write(site.path("sqlcordon.toml"), in_latin_1).unwrap();
        let kinds = calls.map(|call| envelope(&Response::read(call).json())["refusal"]["kind"].clone());
        assert_eq!(kinds, ["cancelled", "suspended"], "{error}");
        assert_eq!((host.mcp.list("lost").status, &*host.outcome("kept")), (401, "ok"), "{error}");
    }
}

#[test]
fn a_newer_store_or_another_database_is_left_alone() {
    let site = Site::new("[store]");
    assert_eq!(site.run(&["doctor"]).code, Some(0));
    for (pragma, message) in [("user_version", "a newer sqlcordon wrote it"), ("application_id", "some other database")]
    {
        rusqlite::Connection::open(site.path("store.sqlite")).unwrap().pragma_update(None, pragma, 99).unwrap();
        assert!(site.run(&["limits"]).stderr.contains(message));
    }
}
