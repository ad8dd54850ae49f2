//! A start with no machine code in the cache.

use std::fs::File;
use std::process::Stdio;

use serde_json::json;

use crate::support::server::*;
use crate::support::*;

#[test]
fn a_server_answers_while_it_compiles_and_shares_that_work_with_precompile() {
    let site = Site::new(&format!("datasources.shop.url = {SHOP:?}\nlimits.timeout = 2"));
    let with_cache = |arguments: &[&str]| {
        let mut command = site.command(arguments);
        command.env("SQLCORDON_CACHE_DIR", site.path("cache"));
        command
    };
    // To the server, this is another process that is compiling.
    std::fs::create_dir(site.path("cache")).unwrap();
    let older = [format!("sqlite-{0}-{0}.cwasm", "0"), format!("{}-0.cwasm", "0".repeat(64))];
    let older = older.map(|name| site.path("cache").join(name));
    older.iter().for_each(|entry| std::fs::write(entry, "").unwrap());
    let lock = File::create(site.path("cache/sqlite.lock")).unwrap();
    lock.lock().unwrap();
    let mut serve = with_cache(&["serve", "--log-format=json"]);
    serve.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(File::create(site.path("log")).unwrap());
    let mut server = StdioServer::over(Process(serve.spawn().unwrap()), "2025-11-25");
    let hello =
        json!({"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}});
    assert_eq!(server.ask("initialize", hello)["result"]["serverInfo"]["name"], "sqlcordon");
    server.write(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
    server.send(1, "tools/call", execute("SELECT 1", "shop"));
    assert!(server.ask("tools/list", json!({}))["result"]["tools"].is_array());
    site.logged("compiling SQLite", 1);

    drop(lock);
    let first = Run::of(&mut with_cache(&["precompile"]));
    assert!(first.code == Some(0) && first.stderr.contains("compiling SQLite"), "{}", first.stderr);
    assert_eq!(envelope(&server.receive())["data"]["rows"], json!([[1]]));
    assert_eq!(Run::of(&mut with_cache(&["query", "shop", "SELECT 1"])).stderr.find("compiling"), None);
    assert!(!older.iter().any(|entry| entry.exists()));
}

#[test]
fn a_call_that_is_piped_in_at_a_first_start_is_answered_whole_also_to_a_slow_reader() {
    let site = Site::new(&format!("datasources.shop.url = {SHOP:?}"));
    let mut serve = site.command(&["serve"]);
    serve.env("SQLCORDON_CACHE_DIR", site.path("cache")).stdin(Stdio::piped()).stdout(Stdio::piped());
    let mut server = StdioServer::over(Process(serve.stderr(Stdio::null()).spawn().unwrap()), CURRENT);
    server.send(1, "tools/call", execute("SELECT hex(zeroblob(100000))", "shop"));
    drop(server.process.0.stdin.take());
    eventually("the call has ended", || site.path("sqlcordon").exists() && site.audit(&[]).len() == 1);
    std::thread::sleep(std::time::Duration::from_secs(1));
    assert_eq!(envelope(&server.receive())["data"]["row_count"], 1);
}
