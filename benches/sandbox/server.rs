//! The real binary, serving over HTTP.

use std::io::{BufRead, BufReader};
use std::path::Path;
use std::process::{Child, Command, Stdio};

use serde_json::{Value as Json, json};

/// Dropping it ends the process.
pub struct Server(pub Child);

#[derive(Clone)]
pub struct Client {
    http: reqwest::Client,
    url: String,
}

/// `folder` gets the config file, the audit trail and a new cache of machine code.
pub fn start(folder: &Path, config: &str) -> (Server, Client) {
    std::fs::write(folder.join("c.toml"), format!("audit.url = 'audit.sqlite'\n{config}")).expect("a config file");
    let mut command = Command::new(env!("CARGO_BIN_EXE_sqlcordon"));
    command.args(["serve", "--config=c.toml", "--http=127.0.0.1:0"]).env("SQLCORDON_CACHE_DIR", "cache");
    let mut server = Server(command.current_dir(folder).stderr(Stdio::piped()).spawn().expect("a server"));
    let mut log = BufReader::new(server.0.stderr.take().expect("its log")).lines().map_while(Result::ok);
    let url = log.find_map(|line| Some(line.split_once("serving MCP at ")?.1.to_owned())).expect("its address");
    std::thread::spawn(move || log.count());
    (server, Client { http: reqwest::Client::builder().no_proxy().build().expect("a client"), url })
}

impl Drop for Server {
    fn drop(&mut self) {
        self.0.kill().and_then(|()| self.0.wait()).expect("the server to end");
    }
}

impl Client {
    /// Gives the Envelope.
    pub async fn execute(&self, token: &str, sql: &str) -> Json {
        self.execute_with(token, json!({"sql": sql})).await
    }

    pub async fn execute_with(&self, token: &str, arguments: Json) -> Json {
        let params = json!({"name": "execute_sql", "arguments": arguments});
        let request =
            self.http.post(&self.url).bearer_auth(token).header("Accept", "application/json, text/event-stream");
        let response =
            request.json(&json!({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})).send();
        let mut reply: Json = response.await.expect("a response").json().await.expect("JSON");
        reply["result"]["structuredContent"].take()
    }
}
