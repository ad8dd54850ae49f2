//! Real servers on loopback, each in a folder of its own. `scripts/servers` installs them.

mod chdb;
mod clickhouse;
mod mysql;
mod postgres;
mod programs;
mod trino;

use std::fs::{self, File};
use std::net::TcpListener;
use std::os::unix::process::CommandExt;
use std::process::{Child, Command};
use std::time::{Duration, Instant};

use tempfile::TempDir;

pub use chdb::Chdb;
pub use programs::{curl, succeed, tool};

use crate::engines::certificates;
use crate::engines::subject::{Kind, Local, Subject};
use crate::support::*;

pub struct Server {
    pub kind: Kind,
    pub port: u16,
    /// Where TLS has a port of its own.
    secure_port: u16,
    pub folder: TempDir,
    process: Option<Child>,
}

/// What is particular to one kind of server.
trait Program {
    /// Writes its files.
    fn initialise(&self, server: &Server);

    fn command(&self, server: &Server) -> Command;

    fn is_ready(&self, server: &Server) -> bool;

    /// Creates `parts` and `viewer`, after the first start.
    fn set_up(&self, server: &Server);

    /// Creates again what a restart has lost.
    fn restore(&self, _: &Server) {}

    /// In the database of that name, or else in the one that has `parts`.
    fn admin(&self, server: &Server, database: Option<&str>, sql: &str) -> String;

    fn url(&self, port: u16) -> String;

    fn runaways(&self, server: &Server) -> usize;
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

impl Server {
    /// With a table `parts`, and a `viewer` who can only read.
    pub fn start(kind: Kind) -> Self {
        let mut server =
            Self { kind, port: free_port(), secure_port: free_port(), folder: TempDir::new().unwrap(), process: None };
        certificates::write_to(server.folder.path());
        server.program().initialise(&server);
        server.launch();
        server.program().set_up(&server);
        server
    }

    /// By the name in its certificate, with `mode` and the authority as parameters.
    pub fn secure_url(&self, mode: &str) -> String {
        let port = if matches!(self.kind, Kind::Clickhouse | Kind::Trino) { self.secure_port } else { self.port };
        let authority = if matches!(self.kind, Kind::Mysql | Kind::Mariadb) { "ssl-ca" } else { "sslrootcert" };
        let url = self.url().replace(&format!("127.0.0.1:{}", self.port), &format!("localhost:{port}"));
        format!("{url}?{mode}&{authority}={}", self.path("ca.pem"))
    }

    /// `mode` checks the name too. So it is trusted neither by its address, nor without the authority.
    pub fn tls_cases(&self, mode: &str) -> Vec<(String, bool)> {
        let url = self.secure_url(mode);
        vec![
            (url.replace("localhost", "127.0.0.1"), false),
            (url.rsplit_once('&').unwrap().0.to_owned(), false),
            (url, true),
        ]
    }

    pub fn path(&self, name: &str) -> String {
        self.folder.path().join(name).display().to_string()
    }

    /// Runs SQL through the server's own client or plain HTTP, and so without any code of ours.
    pub fn admin(&self, sql: &str) -> String {
        self.program().admin(self, None, sql).trim().to_owned()
    }

    pub fn admin_in(&self, database: &str, sql: &str) -> String {
        self.program().admin(self, Some(database), sql).trim().to_owned()
    }

    fn program(&self) -> &'static dyn Program {
        match self.kind {
            Kind::Postgres => &postgres::Postgres,
            Kind::Mysql | Kind::Mariadb => &mysql::Mysql,
            Kind::Clickhouse => &clickhouse::Clickhouse,
            Kind::Trino => &trino::Trino,
            other => panic!("{other:?} has only a stand-in"),
        }
    }

    fn launch(&mut self) {
        let mut command = self.program().command(self);
        let log = File::create(self.path("log")).unwrap();
        let process =
            command.current_dir(&self.folder).stdout(log.try_clone().unwrap()).stderr(log).process_group(0).spawn();
        self.process = Some(process.unwrap());

        let started = Instant::now();
        while !self.program().is_ready(self) {
            let is_hopeless = self.process.as_mut().unwrap().try_wait().unwrap().is_some()
                || started.elapsed() > Duration::from_secs(300);
            assert!(!is_hopeless, "{:?} did not start: {}", self.kind, fs::read_to_string(self.path("log")).unwrap());
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    fn has_logged(&self, text: &str) -> bool {
        fs::read_to_string(self.path("log")).unwrap().contains(text)
    }

    /// As a crash would, but PostgreSQL gets to end its children.
    fn stop(&mut self) {
        if let Some(mut process) = self.process.take() {
            if process.try_wait().unwrap().is_none() {
                signal(process.id(), if self.kind == Kind::Postgres { "QUIT" } else { "KILL" });
            }
            process.wait().unwrap();
        }
    }
}

impl Subject for Server {
    fn kind(&self) -> Kind {
        self.kind
    }

    fn url(&self) -> String {
        self.program().url(self.port)
    }

    fn runaways(&self) -> usize {
        self.program().runaways(self)
    }
}

impl Local for Server {
    fn port(&self) -> u16 {
        self.port
    }

    fn viewer_url(&self, password: &str) -> String {
        let url = if self.kind == Kind::Trino { self.secure_url("SSL=true") } else { self.url() };
        format!("{}://viewer:{password}@{}", url.split_once("://").unwrap().0, url.split_once('@').unwrap().1)
    }

    fn parts(&self) -> usize {
        self.admin(if self.kind == Kind::Trino {
            "SELECT count(*) FROM memory.default.parts"
        } else {
            "SELECT count(*) FROM parts"
        })
        .parse()
        .unwrap()
    }

    fn restart(&mut self) {
        self.stop();
        self.launch();
        self.program().restore(self);
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}
