//! Other SQL servers on the same file, each as a process of its own. `scripts/peers` installs them.

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};
use std::time::{Duration, Instant};

use serde_json::json;

use crate::{chart, milliseconds, percentile, resident_megabytes, verdict};

const STARTS: usize = 9;
const LOOKUPS: usize = 2000;
/// The servers take turns, so that a slow spell of the machine falls on all. One turn outlasts a batch of audit rows.
const LOOKUPS_IN_A_TURN: usize = 250;
const FIGURES: [&str; 3] = ["Key look-up, p50, ms", "Start to first answer, ms", "Memory after 2,000 look-ups, MB"];

struct Peer {
    name: &'static str,
    command: Command,
    /// Without one, it speaks MCP over stdio.
    url: Option<String>,
}

struct Running {
    process: Child,
    output: BufReader<ChildStdout>,
    http: Option<(reqwest::Client, String)>,
}

pub async fn run(database: &Path) {
    let folder = tempfile::tempdir().expect("a folder");
    // Some of them open it for writing.
    let copy = folder.path().join("bench.sqlite");
    std::fs::copy(database, &copy).expect("a copy");
    println!("\n{:<14}{}", "", FIGURES.map(|figure| format!("{figure:>34}")).concat());
    let (client, mut servers) = (reqwest::Client::builder().no_proxy().build().expect("a client"), Vec::new());
    for mut peer in peers(&copy) {
        peer.command.current_dir(&folder).stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null());
        servers.push((peer.name, peer.time_to_start(&client).await, peer.start(&client).await, Vec::new()));
    }
    for first in (0..LOOKUPS).step_by(LOOKUPS_IN_A_TURN) {
        for (.., running, lookups) in &mut servers {
            for n in first..first + LOOKUPS_IN_A_TURN {
                lookups.push(milliseconds(async { assert!(running.look_up(1 + n * 7919 % 15_000).await) }).await);
            }
        }
    }
    let mut results = Vec::new();
    for (name, start, running, mut lookups) in servers {
        let figures = [percentile(&mut lookups, 50), start, resident_megabytes(running.process.id())];
        println!("{name:<14}{}", figures.map(|figure| format!("{figure:>34.3}")).concat());
        results.push((name, figures));
    }
    let share = |figure: usize, peer: usize| results[0].1[figure] / results[peer].1[figure];
    println!("As a share of Toolbox's: look-up {}, start {}", verdict(share(0, 1), 1.0), verdict(share(1, 1), 0.5));
    println!("As a share of Datasette's: memory {}", verdict(share(2, 3), 1.0));
    std::fs::write("docs/peers.svg", chart::bars(FIGURES, &results)).expect("the chart to be written");
}

fn peers(database: &Path) -> [Peer; 4] {
    let installed = PathBuf::from(std::env::var_os("BENCH_PEERS").expect("scripts/peers sets BENCH_PEERS"));
    let mut ours = Command::new(env!("CARGO_BIN_EXE_sqlcordon"));
    ours.arg("serve").arg(database).env("XDG_STATE_HOME", database.with_extension("state"));
    let mut toolbox = Command::new(installed.join("node_modules/@toolbox-sdk/server-linux-x64/bin/toolbox"));
    toolbox.args(["--prebuilt=sqlite", "--stdio", "--disable-version-check"]).env("SQLITE_DATABASE", database);
    let mut dbhub = Command::new(installed.join("node_modules/.bin/dbhub"));
    dbhub.args(["--transport=stdio", &format!("--dsn=sqlite://{}", database.display())]);
    let port = TcpListener::bind("127.0.0.1:0").and_then(|listener| listener.local_addr()).expect("a free port").port();
    let mut datasette = Command::new(installed.join("python/bin/datasette"));
    datasette.arg(database).args(["--host=127.0.0.1", &format!("--port={port}")]);
    [
        Peer { name: "sqlcordon", command: ours, url: None },
        Peer { name: "MCP Toolbox", command: toolbox, url: None },
        Peer { name: "DBHub", command: dbhub, url: None },
        Peer { name: "Datasette", command: datasette, url: Some(format!("http://127.0.0.1:{port}/bench.json")) },
    ]
}

impl Peer {
    async fn time_to_start(&mut self, client: &reqwest::Client) -> f64 {
        let mut starts = Vec::new();
        for _ in 0..STARTS {
            let started = Instant::now();
            let _running = self.start(client).await;
            starts.push(started.elapsed().as_secs_f64() * 1e3);
        }
        percentile(&mut starts, 50)
    }

    /// Returns with the first answer.
    async fn start(&mut self, client: &reqwest::Client) -> Running {
        let mut process = self.command.spawn().expect("the peer to start");
        let output = BufReader::new(process.stdout.take().expect("its output"));
        let mut running = Running { process, output, http: self.url.clone().map(|url| (client.clone(), url)) };
        if running.http.is_none() {
            let hello = json!({"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "bench",
                "version": "1"}});
            running.send(json!({"jsonrpc": "2.0", "id": 0, "method": "initialize", "params": hello}));
            running.read_line();
            running.send(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        }
        while !running.look_up(1).await {
            assert!(
                running.http.is_some() && matches!(running.process.try_wait(), Ok(None)),
                "{} does not answer",
                self.name
            );
            tokio::time::sleep(Duration::from_millis(2)).await;
        }
        running
    }
}

impl Running {
    /// Whether the row came back.
    async fn look_up(&mut self, key: usize) -> bool {
        let sql = format!("SELECT * FROM customer WHERE c_custkey = {key}");
        let answer = if let Some((client, url)) = &self.http {
            let body = async { client.get(url).query(&[("sql", sql)]).send().await?.text().await };
            // Its access log goes to standard output, and must not fill the pipe.
            body.await.inspect(|_| _ = self.read_line()).unwrap_or_default()
        } else {
            self.send(json!({"jsonrpc": "2.0", "id": key, "method": "tools/call", "params": {"name": "execute_sql",
                "arguments": {"sql": sql}}}));
            self.read_line()
        };
        answer.contains(&format!("Customer#{key:09}"))
    }

    fn send(&mut self, message: serde_json::Value) {
        let input = self.process.stdin.as_mut().expect("its input");
        input.write_all(format!("{message}\n").as_bytes()).expect("the peer to read");
    }

    fn read_line(&mut self) -> String {
        let mut line = String::new();
        self.output.read_line(&mut line).expect("a line");
        line
    }
}

impl Drop for Running {
    fn drop(&mut self) {
        _ = self.process.kill().and_then(|()| self.process.wait());
    }
}
