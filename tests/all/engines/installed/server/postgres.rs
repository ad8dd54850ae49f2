//! PostgreSQL, PgBouncer and Pgpool-II.

use std::fs;
use std::net::TcpStream;
use std::process::{Child, Command, Stdio};

use super::programs::{debian, succeed, tool, unprivileged};
use super::{Program, Server, free_port};
use crate::engines::subject::{Local, PARTS, PASSWORD, Subject};
use crate::support::*;

pub struct Postgres;

/// A process that is to end its children before it goes.
pub struct Group(Child);

impl Drop for Group {
    fn drop(&mut self) {
        signal(self.0.id(), "QUIT");
        _ = self.0.wait();
    }
}

impl Program for Postgres {
    fn initialise(&self, server: &Server) {
        let mut initdb = unprivileged(Command::new(tool("postgres/bin/initdb")));
        succeed(initdb.args("-U admin -A trust -N -E UTF8 --no-locale -D".split(' ')).arg(server.path("data")));
        let rules = "local all admin trust\nhost all admin 127.0.0.1/32 trust\nhostssl all certified 127.0.0.1/32 cert\n\
            host all all 127.0.0.1/32 scram-sha-256";
        fs::write(server.path("data/pg_hba.conf"), rules).unwrap();
    }

    fn command(&self, server: &Server) -> Command {
        let mut command = unprivileged(Command::new(tool("postgres/bin/postgres")));
        command.args(["-D", &server.path("data"), "-p", &server.port.to_string()]);
        command.args(["-h", "127.0.0.1", "-k", &server.path(""), "-F", "-l"]);
        command.arg(format!("--ssl_cert_file={}", server.path("tls.pem")));
        command.arg(format!("--ssl_ca_file={}", server.path("ca.pem")));
        command.arg(format!("--ssl_key_file={}", server.path("tls.key")));
        command
    }

    fn is_ready(&self, server: &Server) -> bool {
        server.has_logged("ready to accept connections")
    }

    fn set_up(&self, server: &Server) {
        server
            .admin("CREATE TABLE parts(id int PRIMARY KEY, label text); COMMENT ON COLUMN parts.label IS 'What it is'");
        server.admin(PARTS);
        server.admin(&format!("CREATE ROLE viewer LOGIN PASSWORD '{PASSWORD}'; GRANT SELECT ON parts TO viewer"));
    }

    fn admin(&self, server: &Server, database: Option<&str>, sql: &str) -> String {
        succeed(server.psql(database.unwrap_or("postgres")).args(["-c", sql]))
    }

    fn url(&self, port: u16) -> String {
        format!("postgres://admin@127.0.0.1:{port}/postgres")
    }

    fn runaways(&self, server: &Server) -> usize {
        let sql = "SELECT count(*) FROM pg_stat_activity WHERE state = 'active' AND query LIKE '%RUN' || 'AWAY%'";
        server.admin(sql).parse().unwrap()
    }
}

impl Server {
    pub fn psql(&self, database: &str) -> Command {
        let mut psql = Command::new(tool("postgres/bin/psql"));
        psql.args("-XAtq -v ON_ERROR_STOP=1 -h 127.0.0.1 -U admin".split(' '));
        psql.args(["-p", &self.port.to_string(), "-d", database]);
        psql
    }

    /// Makes `database` from the corpus's script of that name, and gives its URL.
    pub fn load_public_database(&self, script: &str, database: &str) -> String {
        self.admin(&format!("CREATE DATABASE {database}"));
        let script = crate::corpus::path(&format!("defog/postgres/{script}.sql"));
        self.psql(database).args(["-v", "ON_ERROR_STOP=0", "-f"]).arg(script).output().unwrap();
        format!("{}/{database}", self.url().rsplit_once('/').unwrap().0)
    }

    pub fn behind_pgpool(&self) -> (Group, String) {
        let (port, folder) = (free_port(), self.path(""));
        let settings = format!(
            "backend_clustering_mode = raw\nbackend_hostname0 = '127.0.0.1'\nbackend_port0 = {}\nnum_init_children = 4\n\
             listen_addresses = '127.0.0.1'\nport = {port}\npcp_listen_addresses = ''\npool_passwd = ''\n\
             socket_dir = '{folder}'\npcp_socket_dir = '{folder}'\nlogdir = '{folder}'\npid_file_name = '{folder}pgpool.pid'",
            self.port
        );
        fs::write(self.path("pgpool.conf"), settings).unwrap();
        let mut pgpool = debian("usr/sbin/pgpool");
        let process = pgpool.args(["-n", "-f", &self.path("pgpool.conf")]).stderr(Stdio::null()).spawn().unwrap();
        eventually("Pgpool-II listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        (Group(process), self.through(port, &self.url()))
    }

    /// PgBouncer in front of this server, with one connection that all its clients take turns on.
    pub fn behind_pgbouncer(&self) -> (crate::support::server::Process, String) {
        let (port, users) = (free_port(), self.path("users"));
        fs::write(&users, "\"admin\" \"\"").unwrap();
        let settings = format!(
            "[databases]\npostgres = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = \
             {port}\n\
             unix_socket_dir =\nauth_type = trust\nauth_file = {users}\npool_mode = transaction\ndefault_pool_size = 1",
            self.port
        );
        fs::write(self.path("pgbouncer.ini"), settings).unwrap();
        let process = unprivileged(debian("usr/sbin/pgbouncer"))
            .arg(self.path("pgbouncer.ini"))
            .stderr(Stdio::null())
            .spawn()
            .unwrap();
        eventually("PgBouncer listens", || TcpStream::connect(("127.0.0.1", port)).is_ok());
        (crate::support::server::Process(process), self.through(port, &self.url()))
    }
}
