//! Real servers on loopback, each in a folder of its own. `scripts/servers` installs them.

use std::fs::{self, File};
use std::net::{TcpListener, TcpStream};
use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::{Child, Command, Stdio};
use std::time::{Duration, Instant};

use aws_lc_rs::pbkdf2;
use tempfile::TempDir;

use crate::engines::certificates;
use crate::engines::subject::{Kind, Local, PARTS, PASSWORD, Subject};
use crate::support::*;

const NOBODY: u32 = 65_534;

pub struct Server {
    pub kind: Kind,
    pub port: u16,
    /// Where TLS has a port of its own.
    secure_port: u16,
    pub folder: TempDir,
    process: Option<Child>,
}

pub fn tool(path: &str) -> PathBuf {
    Path::new(&installed("TEST_SERVERS")).join(path)
}

pub fn free_port() -> u16 {
    TcpListener::bind("127.0.0.1:0").unwrap().local_addr().unwrap().port()
}

/// A program that was unpacked from Debian's packages, with its libraries.
fn debian(program: &str) -> Command {
    let mut command = Command::new(tool("debian").join(program));
    let architecture = format!("debian/usr/lib/{}-linux-gnu", std::env::consts::ARCH);
    let folders = [
        tool(&architecture),
        tool(&format!("{architecture}/clickhouse")),
        tool("debian/usr/lib"),
        tool(&architecture.replace("/usr", "")),
    ];
    command.env("LD_LIBRARY_PATH", std::env::join_paths(folders).unwrap());
    command
}

/// PostgreSQL and PgBouncer refuse root. As root they get a user namespace in which they are someone else.
fn unprivileged(program: Command) -> Command {
    if !rustix::process::geteuid().is_root() {
        return program;
    }
    let mut command = Command::new("unshare");
    command.args([format!("--map-user={NOBODY}"), format!("--map-group={NOBODY}")]).arg(program.get_program());
    command.envs(program.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command
}

fn succeed(command: &mut Command) -> String {
    let run = Run::of(command);
    assert_eq!(run.code, Some(0), "{command:?}: {}{}", run.stdout, run.stderr);
    run.stdout
}

impl Server {
    /// With a table `parts`, and a `viewer` who can only read.
    pub fn start(kind: Kind) -> Self {
        let mut server =
            Self { kind, port: free_port(), secure_port: free_port(), folder: TempDir::new().unwrap(), process: None };
        server.initialise();
        server.launch();
        let set_up: &[&str] = match kind {
            Kind::Postgres => &[
                "CREATE TABLE parts(id int PRIMARY KEY, label text); COMMENT ON COLUMN parts.label IS 'What it is'",
                PARTS,
                &format!("CREATE ROLE viewer LOGIN PASSWORD '{PASSWORD}'; GRANT SELECT ON parts TO viewer"),
            ],
            Kind::Mysql | Kind::Mariadb => &[
                "CREATE DATABASE db",
                "CREATE TABLE parts(id int PRIMARY KEY, label text COMMENT 'What it is')",
                PARTS,
                &format!("CREATE USER viewer@'%' IDENTIFIED BY '{PASSWORD}'; GRANT SELECT ON db.* TO viewer@'%'"),
            ],
            Kind::Clickhouse => {
                &["CREATE TABLE parts(id Int32, label String COMMENT 'What it is') ENGINE = Log", PARTS]
            }
            _ => &[],
        };
        set_up.iter().for_each(|sql| _ = server.admin(sql));
        server.load_memory_tables();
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
        let port = self.port.to_string();
        let output = match self.kind {
            Kind::Postgres => succeed(self.psql("postgres").args(["-c", sql])),
            Kind::Mysql | Kind::Mariadb => {
                let mut client = if self.kind == Kind::Mysql {
                    Command::new(tool("mysql/bin/mysql"))
                } else {
                    debian("usr/bin/mariadb")
                };
                let sql = if sql.starts_with("CREATE DATABASE") { sql.to_owned() } else { format!("USE db; {sql}") };
                succeed(client.args(["--no-defaults", "-uroot", "-h127.0.0.1", "-P", &port, "-Nse", &sql]))
            }
            Kind::Clickhouse => curl(&[&format!("http://127.0.0.1:{port}/"), "--data-binary", sql]),
            _ => self.ask_trino(sql).unwrap_or_else(|message| panic!("{sql}: {message}")),
        };
        output.trim().to_owned()
    }

    fn ask_trino(&self, sql: &str) -> Result<String, String> {
        let mut page = curl(&[&format!("http://127.0.0.1:{}/v1/statement", self.port), "--data-binary", sql]);
        let mut rows = String::new();
        loop {
            let reply: serde_json::Value = serde_json::from_str(&page).unwrap();
            if let Some(error) = reply.get("error") {
                return Err(error["message"].to_string());
            }
            rows.extend(reply["data"].as_array().into_iter().flatten().map(|row| format!("{}\n", row[0])));
            let Some(next) = reply["nextUri"].as_str() else { return Ok(rows) };
            page = curl(&[next]);
        }
    }

    pub fn psql(&self, database: &str) -> Command {
        let mut psql = Command::new(tool("postgres/bin/psql"));
        psql.args([
            "-XAtq",
            "-v",
            "ON_ERROR_STOP=1",
            "-h",
            "127.0.0.1",
            "-U",
            "admin",
            "-p",
            &self.port.to_string(),
            "-d",
            database,
        ]);
        psql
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

    fn load_memory_tables(&self) {
        if self.kind == Kind::Trino {
            // Just after its start it can be without nodes for a moment, even once it has answered.
            let mut last_failure = Instant::now();
            eventually("Trino answers steadily", || {
                if self.ask_trino("SELECT max(name) FROM tpch.tiny.nation").is_err() {
                    last_failure = Instant::now();
                }
                std::thread::sleep(Duration::from_millis(500));
                last_failure.elapsed() > Duration::from_secs(12)
            });
            self.admin("CREATE TABLE memory.default.parts(id integer, label varchar COMMENT 'What it is')");
            self.admin(&PARTS.replace("parts", "memory.default.parts"));
        }
    }

    fn initialise(&self) {
        let (data, port, secure_port) = (self.path("data"), self.port, self.secure_port);
        let [certificate, key] = ["tls.pem", "tls.key"].map(|name| self.path(name));
        certificates::write_to(self.folder.path());
        match self.kind {
            Kind::Postgres => {
                succeed(unprivileged(Command::new(tool("postgres/bin/initdb"))).args([
                    "-D",
                    &data,
                    "-U",
                    "admin",
                    "-A",
                    "trust",
                    "-N",
                    "-E",
                    "UTF8",
                    "--no-locale",
                ]));
                fs::write(
                    format!("{data}/pg_hba.conf"),
                    "host all admin 127.0.0.1/32 trust\nhost all all 127.0.0.1/32 scram-sha-256",
                )
                .unwrap();
            }
            Kind::Mysql => {
                _ = succeed(self.mysqld(Command::new(tool("mysql/bin/mysqld"))).arg("--initialize-insecure"))
            }
            Kind::Mariadb => {
                let options = [
                    "--auth-root-authentication-method=normal",
                    "--skip-test-db",
                    "--skip-name-resolve",
                    "--user=root",
                ];
                let mut install = debian("usr/bin/mariadb-install-db");
                install.args([
                    "--no-defaults",
                    &format!("--basedir={}", tool("debian/usr").display()),
                    &format!("--datadir={data}"),
                ]);
                succeed(install.args(&options[..if rustix::process::geteuid().is_root() { 4 } else { 3 }]));
            }
            Kind::Clickhouse => {
                let config = format!(
                    "<yandex><logger><level>warning</level><console>1</console></logger>\
                     <listen_host>127.0.0.1</listen_host>\
                     <http_port>{port}</http_port><https_port>{secure_port}</https_port>\
                     <openSSL><server><certificateFile>{certificate}</certificateFile>\
                     <privateKeyFile>{key}</privateKeyFile><verificationMode>none</verificationMode></server></openSSL>\
                     <path>{data}/</path><users_config>users.xml</users_config>\
                     <default_profile>default</default_profile><mark_cache_size>5368709120</mark_cache_size></yandex>"
                );
                let user = |name: &str, password: &str| {
                    format!(
                        "<{name}><password>{password}</password><networks><ip>127.0.0.1</ip></networks>\
                     <profile>{name}</profile><quota>default</quota></{name}>"
                    )
                };
                let users = format!(
                    "<yandex><profiles><default/><viewer><readonly>1</readonly></viewer></profiles>\
                     <quotas><default/></quotas><users>{}{}</users></yandex>",
                    user("default", ""),
                    user("viewer", PASSWORD)
                );
                fs::write(self.path("config.xml"), config)
                    .and_then(|()| fs::write(self.path("users.xml"), users))
                    .unwrap();
            }
            _ => {
                ["etc/catalog", "plugin"].into_iter().for_each(|folder| fs::create_dir_all(self.path(folder)).unwrap());
                for plugin in ["memory", "password-authenticators", "tpch"] {
                    std::os::unix::fs::symlink(
                        tool("trino/opt/trino-server/plugin").join(plugin),
                        self.path(&format!("plugin/{plugin}")),
                    )
                    .unwrap();
                }
                let mut hash = [0; 20];
                pbkdf2::derive(
                    pbkdf2::PBKDF2_HMAC_SHA1,
                    1000.try_into().unwrap(),
                    b"salt",
                    PASSWORD.as_bytes(),
                    &mut hash,
                );
                let config = format!(
                    "coordinator=true\nnode-scheduler.include-coordinator=true\n\
                     http-server.http.port={port}\ndiscovery.uri=http://127.0.0.1:{port}\n\
                     node.environment=test\nnode.id=n1\nnode.bind-ip=127.0.0.1\n\
                     node.internal-address=127.0.0.1\nplugin.dir={}\n\
                     http-server.https.enabled=true\nhttp-server.https.port={secure_port}\n\
                     http-server.https.keystore.path=both.pem\n\
                     http-server.authentication.type=PASSWORD\nhttp-server.authentication.allow-insecure-over-http=true\n\
                     internal-communication.shared-secret=for-tests",
                    self.path("plugin")
                );
                let rules = r#"{"catalogs": [{"user": "admin", "allow": "all"}, {"allow": "read-only"}]}"#;
                for (name, text) in [
                    ("config.properties", &*config),
                    ("catalog/memory.properties", "connector.name=memory"),
                    ("catalog/tpch.properties", "connector.name=tpch"),
                    (
                        "password-authenticator.properties",
                        "password-authenticator.name=file\nfile.password-file=etc/passwords",
                    ),
                    ("passwords", &format!("viewer:1000:{}:{}", hex::encode("salt"), hex::encode(hash))),
                    ("access-control.properties", "access-control.name=file\nsecurity.config-file=etc/rules.json"),
                    ("rules.json", rules),
                ] {
                    fs::write(self.path(&format!("etc/{name}")), text).unwrap();
                }
            }
        }
    }

    fn mysqld(&self, mut command: Command) -> Command {
        command.args(["--no-defaults", &format!("--datadir={}", self.path("data")), "--innodb-flush-method=nosync"]);
        command.args(rustix::process::geteuid().is_root().then_some("--user=root"));
        command
    }

    fn launch(&mut self) {
        let port = self.port;
        let mut command = match self.kind {
            Kind::Postgres => {
                let mut command = unprivileged(Command::new(tool("postgres/bin/postgres")));
                command.args([
                    "-D",
                    &self.path("data"),
                    "-p",
                    &port.to_string(),
                    "-h",
                    "127.0.0.1",
                    "-k",
                    "",
                    "-F",
                    "-l",
                ]);
                command.args([
                    format!("--ssl_cert_file={}", self.path("tls.pem")),
                    format!("--ssl_key_file={}", self.path("tls.key")),
                ]);
                command
            }
            Kind::Mysql | Kind::Mariadb => {
                let is_mysql = self.kind == Kind::Mysql;
                let mut command = self.mysqld(if is_mysql {
                    Command::new(tool("mysql/bin/mysqld"))
                } else {
                    debian("usr/sbin/mariadbd")
                });
                command.args([
                    "--bind-address=127.0.0.1",
                    &format!("--port={port}"),
                    &format!("--socket={}", self.path("socket")),
                    "--skip-log-bin",
                ]);
                command.args([
                    format!("--ssl-cert={}", self.path("tls.pem")),
                    format!("--ssl-key={}", self.path("tls.key")),
                ]);
                match is_mysql {
                    // A hash join would write a billion rows to disk before it sends the first.
                    true => command.args(["--mysqlx=OFF", "--optimizer-switch=block_nested_loop=off"]),
                    false => command.arg(format!("--basedir={}", tool("debian/usr").display())),
                };
                // The gates take double quotes for strings, and a backslash for an escape.
                command.arg("--sql-mode=ANSI_QUOTES,NO_BACKSLASH_ESCAPES");
                command
            }
            Kind::Clickhouse => {
                let mut command = debian("usr/sbin/clickhouse-server");
                command.arg(format!("--config-file={}", self.path("config.xml")));
                command
            }
            _ => {
                let mut command = Command::new(tool("trino/lib/jvm/bin/java"));
                command.args([
                    "-Xmx2G",
                    "-XX:+UseG1GC",
                    "-XX:TieredStopAtLevel=1",
                    "-Djdk.attach.allowAttachSelf=true",
                    "-Dconfig=etc/config.properties",
                ]);
                command.arg("-cp").arg(tool("trino/opt/trino-server/lib/*")).arg("io.trino.server.TrinoServer");
                command
            }
        };
        let log = File::create(self.path("log")).unwrap();
        let process =
            command.current_dir(&self.folder).stdout(log.try_clone().unwrap()).stderr(log).process_group(0).spawn();
        self.process = Some(process.unwrap());

        let started = Instant::now();
        while !self.is_ready() {
            let is_hopeless = self.process.as_mut().unwrap().try_wait().unwrap().is_some()
                || started.elapsed() > Duration::from_secs(300);
            assert!(!is_hopeless, "{:?} did not start: {}", self.kind, fs::read_to_string(self.path("log")).unwrap());
            std::thread::sleep(Duration::from_millis(100));
        }
    }

    fn is_ready(&self) -> bool {
        let has_logged = |text| fs::read_to_string(self.path("log")).unwrap().contains(text);
        match self.kind {
            Kind::Postgres => has_logged("ready to accept connections"),
            Kind::Mysql | Kind::Mariadb => has_logged("ready for connections"),
            Kind::Clickhouse => TcpStream::connect(("127.0.0.1", self.port)).is_ok(),
            _ => has_logged("SERVER STARTED"),
        }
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
        let port = self.port;
        match self.kind {
            Kind::Postgres => format!("postgres://admin@127.0.0.1:{port}/postgres"),
            Kind::Clickhouse => format!("clickhouse://default@127.0.0.1:{port}/default"),
            Kind::Trino => format!("trino://admin@127.0.0.1:{port}/memory/default"),
            _ => format!("mysql://root@127.0.0.1:{port}/db"),
        }
    }

    fn runaways(&self) -> usize {
        let sql = match self.kind {
            Kind::Postgres => {
                "SELECT count(*) FROM pg_stat_activity WHERE state = 'active' AND query LIKE '%RUN' || 'AWAY%'"
            }
            Kind::Mysql | Kind::Mariadb => {
                "SELECT count(*) FROM information_schema.processlist WHERE info LIKE concat('%RUN', 'AWAY%')"
            }
            Kind::Clickhouse => "SELECT count() FROM system.processes WHERE query LIKE concat('%RUN', 'AWAY%')",
            Kind::Trino => {
                let running: Vec<serde_json::Value> =
                    serde_json::from_str(&curl(&[&format!("http://127.0.0.1:{}/v1/query", self.port)])).unwrap();
                let is_over = |query: &serde_json::Value| query["state"] == "FINISHED" || query["state"] == "FAILED";
                return running
                    .iter()
                    .filter(|query| !is_over(query) && query["query"].to_string().contains("RUNAWAY"))
                    .count();
            }
            _ => unreachable!(),
        };
        self.admin(sql).parse().unwrap()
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
        self.load_memory_tables();
    }
}

impl Drop for Server {
    fn drop(&mut self) {
        self.stop();
    }
}

fn curl(arguments: &[&str]) -> String {
    succeed(
        Command::new("curl")
            .args(["-sS", "--fail-with-body", "--noproxy", "*", "-H", "X-Trino-User: admin"])
            .args(arguments),
    )
}
