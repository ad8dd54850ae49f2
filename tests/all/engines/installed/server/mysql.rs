//! MySQL and MariaDB.

use std::process::Command;

use super::programs::{debian, succeed, tool};
use super::{Program, Server};
use crate::engines::subject::{Kind, PARTS, PASSWORD};

pub struct Mysql;

/// MySQL's program of that name, or MariaDB's counterpart.
fn either(server: &Server, mysql: &str, mariadb: &str) -> Command {
    let mut command = if server.kind == Kind::Mysql { Command::new(tool(mysql)) } else { debian(mariadb) };
    command.arg("--no-defaults");
    command
}

fn on_data(server: &Server, mariadb: &str) -> Command {
    let mut command = either(server, "mysql/bin/mysqld", mariadb);
    command.arg(format!("--datadir={}", server.path("data")));
    // At its start, a server deletes the temporary tables of any other in the same folder.
    command.arg(format!("--tmpdir={}", server.folder.path().display()));
    command.args((server.kind == Kind::Mariadb).then(|| format!("--basedir={}", tool("debian/usr").display())));
    command.args(rustix::process::geteuid().is_root().then_some("--user=root"));
    command
}

impl Program for Mysql {
    fn initialise(&self, server: &Server) {
        let options: &[&str] = match server.kind {
            Kind::Mysql => &["--initialize-insecure", "--innodb-flush-method=nosync"],
            _ => &["--auth-root-authentication-method=normal", "--skip-test-db", "--skip-name-resolve"],
        };
        succeed(on_data(server, "usr/bin/mariadb-install-db").args(options));
    }

    fn command(&self, server: &Server) -> Command {
        let mut command = on_data(server, "usr/sbin/mariadbd");
        command.args(["--bind-address=127.0.0.1", "--skip-log-bin", "--innodb-flush-method=nosync"]);
        command.arg(format!("--port={}", server.port));
        for (option, file) in
            [("socket", "socket"), ("ssl-ca", "ca.pem"), ("ssl-cert", "tls.pem"), ("ssl-key", "tls.key")]
        {
            command.arg(format!("--{option}={}", server.path(file)));
        }
        if server.kind == Kind::Mysql {
            // A hash join would write a billion rows to disk before it sends the first.
            command.args(["--mysqlx=OFF", "--optimizer-switch=block_nested_loop=off"]);
        }
        // The gates take double quotes for strings, and a backslash for an escape.
        command.arg("--sql-mode=ANSI_QUOTES,NO_BACKSLASH_ESCAPES");
        command
    }

    fn is_ready(&self, server: &Server) -> bool {
        server.has_logged("ready for connections")
    }

    fn set_up(&self, server: &Server) {
        server.admin("CREATE DATABASE db");
        server.admin("CREATE TABLE parts(id int PRIMARY KEY, label text COMMENT 'What it is')");
        server.admin(PARTS);
        server.admin(&format!("CREATE USER viewer@'%' IDENTIFIED BY '{PASSWORD}'; GRANT SELECT ON db.* TO viewer@'%'"));
    }

    fn admin(&self, server: &Server, database: Option<&str>, sql: &str) -> String {
        let database = database.unwrap_or("db");
        let sql = if sql.starts_with("CREATE DATABASE") { sql.to_owned() } else { format!("USE {database}; {sql}") };
        let mut client = either(server, "mysql/bin/mysql", "usr/bin/mariadb");
        succeed(client.args(["-uroot", "-h127.0.0.1", "-P", &server.port.to_string(), "-Nse", &sql]))
    }

    fn url(&self, port: u16) -> String {
        format!("mysql://root@127.0.0.1:{port}/db")
    }

    fn runaways(&self, server: &Server) -> usize {
        let sql = "SELECT count(*) FROM information_schema.processlist WHERE info LIKE concat('%RUN', 'AWAY%')";
        server.admin(sql).parse().unwrap()
    }
}
