//! `sqlcordon serve` as a child process, with bare clients that show what is on the wire.

use std::io::{BufRead, BufReader, Lines, Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;
use std::process::{Child, ChildStdout, Stdio};

use serde_json::{Value as Json, json};
use sha2::{Digest, Sha256};
use tempfile::TempDir;

use super::*;

pub const CURRENT: &str = "2026-07-28";
pub const INCIDENT: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/fixtures/incident.sqlite");
pub const MARGINS: &str = "SELECT MIN(day), MAX(day), COUNT(*) FROM margins";

pub fn digest(token: &str) -> String {
    format!("sha256:{}", hex::encode(Sha256::digest(token)))
}

/// Two organisations, whose tokens are their names.
pub fn two_tenants() -> String {
    format!(
        "[datasources.shop]\nurl = {SHOP:?}\ndescription = 'Orders'\n[datasources.incident]\nurl = {INCIDENT:?}\n\
         [orgs.acme]\ntokens = [{:?}]\ndatasources = ['shop', 'incident']\nlimits = {{ timeout = 600, max_rows = 5 }}\n\
         [orgs.zenith]\ntokens = [{:?}]\ndatasources = ['shop']\ntools = ['execute_sql']\n\
         limits = {{ timeout = '400ms', max_rows = 3 }}\n",
        digest("acme"),
        digest("zenith"),
    )
}

/// A folder with a config file. The default audit trail and the server's log go there too.
pub struct Site(pub TempDir);

impl Site {
    pub fn new(config: &str) -> Self {
        let site = Self(TempDir::new().unwrap());
        site.configure(config);
        site
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub fn configure(&self, config: &str) {
        std::fs::write(self.path("sqlcordon.toml"), config).unwrap();
    }

    pub fn command(&self, arguments: &[&str]) -> Command {
        let mut command = command(arguments);
        command.env("SQLCORDON_CONFIG", self.path("sqlcordon.toml")).env("XDG_STATE_HOME", self.0.path());
        command
    }

    pub fn run(&self, arguments: &[&str]) -> Run {
        Run::of(&mut self.command(arguments))
    }

    pub fn audit(&self, filters: &[&str]) -> Vec<Json> {
        let run = Run::of(self.command(&["audit", "--format=json", "--last=1000000"]).args(filters));
        run.json().as_array().unwrap().clone()
    }

    pub fn log(&self) -> Vec<Json> {
        let text = std::fs::read_to_string(self.path("log")).unwrap();
        text.split_inclusive('\n')
            .filter(|line| line.ends_with('\n'))
            .map(|line| serde_json::from_str(line).unwrap())
            .collect()
    }

    /// Waits until that many events have a message that starts so.
    pub fn logged(&self, start: &str, count: usize) -> Vec<Json> {
        let events = || self.log().into_iter().filter(|event| event["message"].as_str().unwrap().starts_with(start));
        eventually(start, || events().count() >= count);
        events().collect()
    }

    fn serve(&self, arguments: &[&str]) -> Process {
        let mut command = self.command(&["serve", "--log-format=json"]);
        command.args(arguments).stdin(Stdio::piped()).stdout(Stdio::piped());
        Process(command.stderr(std::fs::File::create(self.path("log")).unwrap()).spawn().unwrap())
    }

    pub fn stdio(&self, arguments: &[&str], version: &'static str) -> StdioServer {
        let mut server = StdioServer::over(self.serve(arguments), version);
        if version != CURRENT {
            let hello =
                json!({"protocolVersion": version, "capabilities": {}, "clientInfo": {"name": "t", "version": "1"}});
            assert_eq!(server.ask("initialize", hello)["result"]["protocolVersion"], version);
            server.write(json!({"jsonrpc": "2.0", "method": "notifications/initialized"}));
        }
        server
    }

    pub fn http(&self) -> HttpServer {
        self.http_with(&[])
    }

    pub fn http_with(&self, arguments: &[&str]) -> HttpServer {
        let process = self.serve(&[&["--http", "127.0.0.1:0"], arguments].concat());
        HttpServer { process, address: self.announced("serving MCP at") }
    }

    /// The address in the log's message that starts so.
    pub fn announced(&self, start: &str) -> String {
        self.logged(start, 1)[0]["message"].as_str().unwrap().split('/').nth(2).unwrap().to_owned()
    }
}

pub struct Process(pub Child);

impl Process {
    pub fn exit_code(&mut self) -> Option<i32> {
        eventually("the server exits", || self.0.try_wait().unwrap().is_some());
        self.0.wait().unwrap().code()
    }
}

impl Drop for Process {
    fn drop(&mut self) {
        self.0.kill().unwrap();
        self.0.wait().unwrap();
    }
}

pub fn message(id: u64, method: &str, mut params: Json, version: &str) -> Json {
    if version == CURRENT {
        params["_meta"]["io.modelcontextprotocol/protocolVersion"] = json!(version);
        params["_meta"]["io.modelcontextprotocol/clientCapabilities"] = json!({});
    }
    json!({"jsonrpc": "2.0", "id": id, "method": method, "params": params})
}

pub fn execute(sql: &str, datasource: &str) -> Json {
    json!({"name": "execute_sql", "arguments": {"sql": sql, "datasource": datasource}})
}

pub fn envelope(reply: &Json) -> &Json {
    &reply["result"]["structuredContent"]
}

pub struct StdioServer {
    pub process: Process,
    replies: Lines<BufReader<ChildStdout>>,
    version: &'static str,
}

impl StdioServer {
    pub fn over(mut process: Process, version: &'static str) -> Self {
        Self { replies: BufReader::new(process.0.stdout.take().unwrap()).lines(), process, version }
    }

    pub fn write(&mut self, message: Json) {
        writeln!(self.process.0.stdin.as_mut().unwrap(), "{message}").unwrap();
    }

    pub fn send(&mut self, id: u64, method: &str, params: Json) {
        self.write(message(id, method, params, self.version));
    }

    pub fn receive(&mut self) -> Json {
        serde_json::from_str(&self.replies.next().unwrap().unwrap()).unwrap()
    }

    pub fn ask(&mut self, method: &str, params: Json) -> Json {
        self.send(0, method, params);
        let reply = self.receive();
        assert_eq!(reply["id"], 0, "{reply}");
        reply
    }
}

pub struct HttpServer {
    pub process: Process,
    pub address: String,
}

pub struct Response {
    pub status: u16,
    pub head: String,
    pub body: String,
}

impl Response {
    pub fn read(mut stream: TcpStream) -> Self {
        let mut bytes = Vec::new();
        // A server that refuses a request early may reset the connection after its answer.
        _ = stream.read_to_end(&mut bytes);
        let (head, body) = std::str::from_utf8(&bytes).unwrap().split_once("\r\n\r\n").unwrap();
        Self { status: head[9..12].parse().unwrap(), head: head.to_owned(), body: body.to_owned() }
    }

    pub fn json(&self) -> Json {
        serde_json::from_str(&self.body).unwrap_or_else(|_| panic!("{}\n{}", self.head, self.body))
    }
}

pub fn request(address: &str, line: &str, headers: &[&str], body: &str) -> TcpStream {
    let mut head = format!("{line} HTTP/1.1\r\nConnection: close\r\nContent-Length: {}\r\n", body.len());
    if !headers.iter().any(|header| header.starts_with("Host:")) {
        head += &format!("Host: {address}\r\n");
    }
    head.extend(headers.iter().map(|header| format!("{header}\r\n")));
    let mut stream = TcpStream::connect(address).unwrap();
    _ = stream.write_all(format!("{head}\r\n{body}").as_bytes());
    stream
}

pub fn begin(address: &str, token: &str, version: &str, method: &str, params: Json) -> TcpStream {
    let mut headers = vec![
        "Content-Type: application/json".to_owned(),
        "Accept: application/json, text/event-stream".to_owned(),
        format!("MCP-Protocol-Version: {version}"),
        format!("Mcp-Method: {method}"),
    ];
    headers.extend(params["name"].as_str().map(|name| format!("Mcp-Name: {name}")));
    headers.extend((!token.is_empty()).then(|| format!("Authorization: Bearer {token}")));
    let headers: Vec<&str> = headers.iter().map(String::as_str).collect();
    request(address, "POST /mcp", &headers, &message(1, method, params, version).to_string())
}

impl HttpServer {
    pub fn begin(&self, token: &str, params: Json) -> TcpStream {
        begin(&self.address, token, CURRENT, "tools/call", params)
    }

    pub fn call(&self, token: &str, params: Json) -> Json {
        Response::read(self.begin(token, params)).json()
    }

    pub fn list(&self, token: &str) -> Response {
        Response::read(begin(&self.address, token, CURRENT, "tools/list", json!({})))
    }

    pub fn get(&self, path: &str, headers: &[&str]) -> Response {
        Response::read(request(&self.address, &format!("GET {path}"), headers, ""))
    }
}
