//! What the conformance suite runs against. Each has a table `parts`.

use crate::support::*;

/// That of the account `viewer`, who can only read.
pub const PASSWORD: &str = "a@b#c/d:e%f+g";
pub const PASSWORD_IN_URL: &str = "a%40b%23c%2Fd%3Ae%25f%2Bg";
pub const PARTS: &str = "INSERT INTO parts VALUES (1, 'bolt'), (2, 'nut'), (3, 'washer'), (4, 'rivet')";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Kind {
    Postgres,
    Mysql,
    Mariadb,
    Clickhouse,
    Trino,
    Sqlserver,
    Snowflake,
    Bigquery,
}

pub trait Subject {
    fn kind(&self) -> Kind;

    /// With an account that can do everything.
    fn url(&self) -> String;

    /// How many statements with `RUNAWAY` in them its own process list shows.
    fn runaways(&self) -> usize;
}

/// One that the test started, and can therefore also put a proxy before, or restart.
pub trait Local: Subject {
    fn port(&self) -> u16;

    fn viewer_url(&self, password: &str) -> String;

    /// Counted without any code of ours.
    fn parts(&self) -> usize;

    fn restart(&mut self);

    /// `url`, but to another port, and without TLS.
    fn through(&self, port: u16, url: &str) -> String {
        let plain = match self.kind() {
            Kind::Postgres => "?sslmode=disable",
            Kind::Mysql | Kind::Mariadb => "?ssl-mode=DISABLED",
            _ => "",
        };
        url.replace(&format!(":{}", self.port()), &format!(":{port}")) + plain
    }
}

/// A real service, named in the environment. docs/engines.md says how to prepare it.
pub struct Service(pub Kind);

impl Subject for Service {
    fn kind(&self) -> Kind {
        self.0
    }

    fn url(&self) -> String {
        let variable = format!("TEST_{:?}_URL", self.0).to_uppercase();
        std::env::var(&variable).unwrap_or_else(|_| panic!("set {variable}"))
    }

    fn runaways(&self) -> usize {
        let sql = match self.0 {
            Kind::Sqlserver => {
                "SELECT count(*) FROM sys.dm_exec_requests CROSS APPLY sys.dm_exec_sql_text(sql_handle) \
                 WHERE text LIKE CONCAT('%RUN', 'AWAY%')"
            }
            Kind::Snowflake => {
                "SELECT count(*) FROM TABLE(information_schema.query_history()) \
                 WHERE execution_status = 'RUNNING' AND query_text LIKE CONCAT('%RUN', 'AWAY%')"
            }
            _ => {
                "SELECT count(*) FROM `region-us`.INFORMATION_SCHEMA.JOBS_BY_USER WHERE state != 'DONE' \
                 AND query LIKE CONCAT('%RUN', 'AWAY%')"
            }
        };
        let envelope = run(&["query", &self.url(), sql, "--format=json"]).json();
        envelope["data"]["rows"][0][0].as_u64().unwrap_or_else(|| panic!("{envelope}")) as usize
    }
}
