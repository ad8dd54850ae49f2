//! One organisation's look-ups over HTTP, while another keeps 64 runaways pending on the real binary.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};
use tokio::task::JoinSet;

use crate::{milliseconds, percentile, verdict};

const RUNAWAYS: usize = 64;
const PHASE: Duration = Duration::from_secs(8);
const ENDLESS: &str = "WITH RECURSIVE c(x) AS (SELECT 1 UNION ALL SELECT x + 1 FROM c) SELECT count(*) FROM c";

pub async fn run(database: &Path) {
    let folder = tempfile::tempdir().expect("a folder");
    let mut config = format!("audit.url = 'audit.sqlite'\ndatasources.db.url = {database:?}\nlimits.timeout = 3\n");
    for org in ["noisy", "quiet"] {
        let digest = hex::encode(Sha256::digest(org));
        config += &format!("orgs.{org} = {{ tokens = ['sha256:{digest}'], datasources = ['db'] }}\n");
    }
    std::fs::write(folder.path().join("c.toml"), config).expect("a config file");
    let mut command = Command::new(env!("CARGO_BIN_EXE_sqlcordon"));
    command.args(["serve", "--config=c.toml", "--http=127.0.0.1:0"]).current_dir(&folder).stderr(Stdio::piped());
    let mut server = command.spawn().expect("a server");
    let mut log = BufReader::new(server.stderr.take().expect("its log")).lines().map_while(Result::ok);
    let url = log.find_map(|line| Some(line.split_once("serving MCP at ")?.1.to_owned())).expect("its address");
    std::thread::spawn(move || log.count());

    let client = Client { http: reqwest::Client::builder().no_proxy().build().expect("a client"), url };
    println!("\nAnother organisation's look-ups over HTTP, in ms\n{:<20}{:>8}{:>8}{:>8}", "", "p50", "p95", "p99");
    look_ups(&client, "alone").await;
    let mut runaways = JoinSet::new();
    for client in std::iter::repeat_n(client.clone(), RUNAWAYS) {
        runaways.spawn(async move { while client.execute("noisy", ENDLESS).await["refusal"]["limit"] == "timeout" {} });
    }
    let p95 = look_ups(&client, "beside 64 runaways").await;
    assert!(runaways.try_join_next().is_none(), "every runaway was kept pending");
    println!("p95 beside the runaways: {}", verdict(p95, 25.0));
    runaways.shutdown().await;
    server.kill().and_then(|()| server.wait()).expect("the server to end");
}

async fn look_ups(client: &Client, label: &str) -> f64 {
    let (started, mut samples) = (Instant::now(), Vec::new());
    while started.elapsed() < PHASE {
        tokio::time::sleep(Duration::from_millis(5)).await;
        let sql = format!("SELECT * FROM customer WHERE c_custkey = {}", 1 + samples.len() * 7919 % 15_000);
        samples.push(
            milliseconds(async { assert_eq!(client.execute("quiet", &sql).await["data"]["row_count"], 1) }).await,
        );
    }
    let [p50, p95, p99] = [50, 95, 99].map(|percent| percentile(&mut samples, percent));
    println!("{label:<20}{p50:>8.2}{p95:>8.2}{p99:>8.2}");
    p95
}

#[derive(Clone)]
struct Client {
    http: reqwest::Client,
    url: String,
}

impl Client {
    async fn execute(&self, token: &str, sql: &str) -> Json {
        let params = json!({"name": "execute_sql", "arguments": {"sql": sql}});
        let request =
            self.http.post(&self.url).bearer_auth(token).header("Accept", "application/json, text/event-stream");
        let response =
            request.json(&json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})).send();
        let mut reply: Json = response.await.expect("a response").json().await.expect("JSON");
        reply["result"]["structuredContent"].take()
    }
}
