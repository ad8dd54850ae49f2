//! A PostgreSQL on loopback, from the programs that `scripts/servers` installs.

use std::net::TcpListener;
use std::path::PathBuf;
use std::process::Command;

use tempfile::TempDir;

pub struct Postgres {
    programs: PathBuf,
    folder: TempDir,
    port: u16,
}

impl Postgres {
    pub fn start() -> Self {
        let servers = Command::new("scripts/servers").output().expect("scripts/servers to run").stdout;
        let programs = PathBuf::from(String::from_utf8_lossy(&servers).trim()).join("postgres/bin");
        let port = TcpListener::bind("127.0.0.1:0").and_then(|listener| listener.local_addr()).expect("a port").port();
        let server = Self { programs, folder: TempDir::new().expect("a folder"), port };
        server.run("initdb", &["-U", "admin", "-A", "trust", "-N", "--no-locale", "-E", "UTF8"]);
        let options = format!("-p {port} -h 127.0.0.1 -k '' -F -c autovacuum=off -c max_locks_per_transaction=512");
        server.run("pg_ctl", &["start", "--wait", "--log", "/dev/null", "-o", &options]);
        server
    }

    /// Gives the URL of a new database, in which `setup` has run.
    pub fn create(&self, name: &str, setup: &str) -> String {
        self.execute("postgres", &format!("CREATE DATABASE {name}"));
        self.execute(name, setup);
        self.execute(name, "VACUUM ANALYZE");
        format!("postgres://admin@127.0.0.1:{}/{name}?sslmode=disable", self.port)
    }

    pub fn execute(&self, database: &str, sql: &str) {
        self.run("psql", &["-h", "127.0.0.1", "-p", &self.port.to_string(), "-U", "admin", "-d", database, "-c", sql]);
    }

    /// PostgreSQL refuses root, who gets a user namespace in which it is someone else.
    fn run(&self, program: &str, arguments: &[&str]) {
        let wrapper: &[&str] = match rustix::process::geteuid().is_root() {
            true => &["unshare", "--map-user=65534", "--map-group=65534"],
            false => &["env"],
        };
        let mut command = Command::new(wrapper[0]);
        command.args(&wrapper[1..]).arg(self.programs.join(program)).args(arguments);
        let output = command.env("PGDATA", self.folder.path().join("data")).output().expect("a program");
        assert!(output.status.success(), "{program}: {}", String::from_utf8_lossy(&output.stderr));
    }
}

impl Drop for Postgres {
    fn drop(&mut self) {
        self.run("pg_ctl", &["stop", "--mode=immediate"]);
    }
}
