//! Debian's ClickHouse.

use std::fs;
use std::net::TcpStream;
use std::process::Command;

use super::programs::{curl, debian};
use super::{Program, Server};
use crate::engines::subject::{PARTS, PASSWORD};

pub struct Clickhouse;

impl Program for Clickhouse {
    fn initialise(&self, server: &Server) {
        let (data, port, secure_port) = (server.path("data"), server.port, server.secure_port);
        let [certificate, key] = ["tls.pem", "tls.key"].map(|name| server.path(name));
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
        fs::write(server.path("config.xml"), config).and_then(|()| fs::write(server.path("users.xml"), users)).unwrap();
    }

    fn command(&self, server: &Server) -> Command {
        let mut command = debian("usr/sbin/clickhouse-server");
        command.arg(format!("--config-file={}", server.path("config.xml")));
        command
    }

    fn is_ready(&self, server: &Server) -> bool {
        TcpStream::connect(("127.0.0.1", server.port)).is_ok()
    }

    fn set_up(&self, server: &Server) {
        server.admin("CREATE TABLE parts(id Int32, label String COMMENT 'What it is') ENGINE = Log");
        server.admin(PARTS);
    }

    fn admin(&self, server: &Server, database: Option<&str>, sql: &str) -> String {
        curl(&[
            &format!("http://127.0.0.1:{}/?database={}", server.port, database.unwrap_or("default")),
            "--data-binary",
            sql,
        ])
    }

    fn url(&self, port: u16) -> String {
        format!("clickhouse://default@127.0.0.1:{port}/default")
    }

    fn runaways(&self, server: &Server) -> usize {
        server.admin("SELECT count() FROM system.processes WHERE query LIKE concat('%RUN', 'AWAY%')").parse().unwrap()
    }
}
