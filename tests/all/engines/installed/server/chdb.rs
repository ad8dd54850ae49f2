//! The current ClickHouse engine. chdb has no server, so its HTTP interface is a stand-in.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use super::programs::{curl, tool};
use crate::support::server::Process;

pub struct Chdb {
    port: String,
    _process: Process,
    _folder: TempDir,
}

impl Chdb {
    /// With an empty table `parts`.
    pub fn start() -> Self {
        let (mut command, folder) = (Command::new(tool("chdb/bin/python")), TempDir::new().unwrap());
        command.arg(concat!(env!("CARGO_MANIFEST_DIR"), "/tests/stand_ins/chdb_http.py")).arg(folder.path());
        let mut process = Process(command.stdout(Stdio::piped()).spawn().unwrap());
        let port = BufReader::new(process.0.stdout.take().unwrap()).lines().next().unwrap().unwrap();
        Self { port, _process: process, _folder: folder }
    }

    pub fn url(&self, user: &str, database: &str) -> String {
        format!("clickhouse://{user}@127.0.0.1:{}/{database}", self.port)
    }

    pub fn admin(&self, database: &str, sql: &str) -> String {
        let url = format!("http://default@127.0.0.1:{}/?default_format=CSV&database={database}", self.port);
        curl(&[&url, "--data-binary", sql])
    }
}
