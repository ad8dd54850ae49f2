//! Trino, with `parts` in its memory catalog.

use std::fs;
use std::process::Command;
use std::time::{Duration, Instant};

use aws_lc_rs::pbkdf2;

use super::programs::{curl, tool};
use super::{Program, Server};
use crate::engines::subject::{PARTS, PASSWORD};
use crate::support::*;

pub struct Trino;

impl Program for Trino {
    fn initialise(&self, server: &Server) {
        let (port, secure_port) = (server.port, server.secure_port);
        ["etc/catalog", "plugin"].into_iter().for_each(|folder| fs::create_dir_all(server.path(folder)).unwrap());
        for plugin in ["memory", "password-authenticators", "tpch"] {
            std::os::unix::fs::symlink(
                tool("trino/opt/trino-server/plugin").join(plugin),
                server.path(&format!("plugin/{plugin}")),
            )
            .unwrap();
        }
        let mut hash = [0; 20];
        pbkdf2::derive(pbkdf2::PBKDF2_HMAC_SHA1, 1000.try_into().unwrap(), b"salt", PASSWORD.as_bytes(), &mut hash);
        let config = format!(
            "coordinator=true\nnode-scheduler.include-coordinator=true\n\
             http-server.http.port={port}\ndiscovery.uri=http://127.0.0.1:{port}\n\
             node.environment=test\nnode.id=n1\nnode.bind-ip=127.0.0.1\n\
             node.internal-address=127.0.0.1\nplugin.dir={}\n\
             http-server.https.enabled=true\nhttp-server.https.port={secure_port}\n\
             http-server.https.keystore.path=both.pem\n\
             http-server.authentication.type=PASSWORD\nhttp-server.authentication.allow-insecure-over-http=true\n\
             internal-communication.shared-secret=for-tests",
            server.path("plugin")
        );
        let rules = r#"{"catalogs": [{"user": "admin", "allow": "all"}, {"allow": "read-only"}]}"#;
        for (name, text) in [
            ("config.properties", &*config),
            ("catalog/memory.properties", "connector.name=memory"),
            ("catalog/tpch.properties", "connector.name=tpch"),
            ("password-authenticator.properties", "password-authenticator.name=file\nfile.password-file=etc/passwords"),
            ("passwords", &format!("viewer:1000:{}:{}", hex::encode("salt"), hex::encode(hash))),
            ("access-control.properties", "access-control.name=file\nsecurity.config-file=etc/rules.json"),
            ("rules.json", rules),
        ] {
            fs::write(server.path(&format!("etc/{name}")), text).unwrap();
        }
    }

    fn command(&self, _: &Server) -> Command {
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

    fn is_ready(&self, server: &Server) -> bool {
        server.has_logged("SERVER STARTED")
    }

    fn set_up(&self, server: &Server) {
        // Just after its start it can be without nodes for a moment, even once it has answered.
        let mut last_failure = Instant::now();
        eventually("Trino answers steadily", || {
            if ask(server, "default", "SELECT max(name) FROM tpch.tiny.nation").is_err() {
                last_failure = Instant::now();
            }
            std::thread::sleep(Duration::from_millis(500));
            last_failure.elapsed() > Duration::from_secs(12)
        });
        server.admin("CREATE TABLE memory.default.parts(id integer, label varchar COMMENT 'What it is')");
        server.admin(&PARTS.replace("parts", "memory.default.parts"));
    }

    fn restore(&self, server: &Server) {
        self.set_up(server);
    }

    fn admin(&self, server: &Server, database: Option<&str>, sql: &str) -> String {
        ask(server, database.unwrap_or("default"), sql).unwrap_or_else(|message| panic!("{sql}: {message}"))
    }

    fn url(&self, port: u16) -> String {
        format!("trino://admin@127.0.0.1:{port}/memory/default")
    }

    fn runaways(&self, server: &Server) -> usize {
        let running: Vec<serde_json::Value> =
            serde_json::from_str(&curl(&[&format!("http://127.0.0.1:{}/v1/query", server.port)])).unwrap();
        let is_over = |query: &serde_json::Value| query["state"] == "FINISHED" || query["state"] == "FAILED";
        running.iter().filter(|query| !is_over(query) && query["query"].to_string().contains("RUNAWAY")).count()
    }
}

fn ask(server: &Server, schema: &str, sql: &str) -> Result<String, String> {
    let (url, schema) = (format!("http://127.0.0.1:{}/v1/statement", server.port), format!("X-Trino-Schema: {schema}"));
    let mut page = curl(&[&url, "-H", "X-Trino-Catalog: memory", "-H", &schema, "--data-binary", sql]);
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
