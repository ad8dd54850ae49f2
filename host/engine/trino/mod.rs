//! Trino's client protocol: a statement is posted, and its pages are followed to the end.

mod page;
mod values;

use std::sync::Arc;
use std::time::Duration;

use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use reqwest::Method;
use reqwest::header::{HeaderMap, HeaderValue};
use url::Url;

use super::remote::http::{self, Credentials, Exchange, Origin, Reply};
use super::remote::tls::Check;
use super::remote::{CatalogQueries, Driver, Remote, SearchPath, Task, faults, probe_for_writes};
use super::{Engine, Server, estimate};
use crate::call::Fault;
use crate::dialect::Dialect;
use crate::envelope::{RefusalKind, Rows};
use crate::limits::Deadline;
use page::Page;

/// It checks the account's rights, and creates nothing.
const WRITE_PROBE: &str = "EXPLAIN (TYPE VALIDATE) CREATE TABLE sqlcordon_probe AS SELECT 1 AS probe";
const TIME_TO_ROLL_BACK: Duration = Duration::from_secs(1);

struct Trino {
    origin: Origin,
}

#[derive(Default)]
struct Connection {
    transaction: Option<HeaderValue>,
    /// Where the running statement goes on. Deleting it cancels the statement.
    next: Option<Url>,
}

pub(super) fn engine(server: &Server) -> Result<Arc<dyn Engine>, String> {
    let (host, user, password) = (server.only_host()?, server.text("user"), server.text("password"));
    let asks_for_tls = server.flag("SSL")?.or(server.meaning("http_scheme", &[("http", false), ("https", true)])?);
    let is_secure = asks_for_tls.unwrap_or(host.port == Some(443));
    let secret = server.text("access_token").or(password);
    if secret.is_some() && !is_secure {
        return Err("Trino takes a password only over TLS; add SSL=true to the URL".to_owned());
    }
    let checks = [("FULL", Check::ChainAndName), ("CA", Check::Chain), ("NONE", Check::Nothing)];
    let by_default = if server.flag("verify")? == Some(false) { Check::Nothing } else { Check::ChainAndName };
    let check = server.meaning("SSLVerification", &checks)?.unwrap_or(by_default);
    let named = [
        ("X-Trino-User", user.or(secret.is_none().then_some("sqlcordon"))),
        ("X-Trino-Catalog", server.database()),
        ("X-Trino-Schema", server.text("schema").or(server.path.get(1).map(String::as_str))),
        ("X-Trino-Source", Some("sqlcordon")),
        // Without these, timestamps lose all but milliseconds, and take the server's zone.
        ("X-Trino-Client-Capabilities", Some("PARAMETRIC_DATETIME")),
        ("X-Trino-Time-Zone", Some("UTC")),
    ];
    let mut headers = HeaderMap::new();
    for (name, value) in named.into_iter().filter_map(|(name, value)| Some((name, value?))) {
        headers.insert(name, value.parse().map_err(|_| "the URL's user, catalog or schema has a control character")?);
    }
    let credentials = match (user, secret) {
        (Some(user), Some(_)) if secret == password => {
            Credentials::Basic { user: user.to_owned(), password: password.map(str::to_owned) }
        }
        (_, Some(token)) => Credentials::Token(token.to_owned()),
        (_, None) => Credentials::None,
    };
    let base = host.http_base(is_secure, [8080, 443])?;
    let tls = http::tls_for(server, &base, check)?;
    Ok(Remote::engine(server, Trino { origin: Origin::new(base, tls, headers, credentials)? }))
}

impl Trino {
    /// Posting only queues a statement: it starts when its first page is asked for. So a retry never runs it twice.
    async fn post(&self, connection: &Connection, task: &Task<'_>, terms: Exchange) -> Result<Reply, Fault> {
        let session = format!("query_max_run_time={}ms", task.deadline.native_timeout().as_millis());
        let transaction = connection.transaction.clone().unwrap_or(HeaderValue::from_static("NONE"));
        let sql = without_semicolon(task.sql);
        let post = || {
            let request = self.origin.request(Method::POST, &["v1", "statement"]).header("X-Trino-Session", &session);
            let request = request.header("X-Trino-Transaction-Id", &transaction);
            if task.params.is_empty() {
                return request.body(sql.to_owned());
            }
            // A prepared EXPLAIN takes no parameters. Spaces stand in for it, so that an error keeps its place.
            let explain = estimate::prefix(Dialect::Trino).filter(|_| task.is_for_estimate).unwrap_or_default();
            let inner = " ".repeat(explain.len()) + sql.strip_prefix(explain).unwrap_or(sql);
            let prepared = format!("sqlcordon={}", utf8_percent_encode(&inner, NON_ALPHANUMERIC));
            let values: Vec<String> = task.params.iter().map(values::encode).collect();
            request
                .header("X-Trino-Prepared-Statement", prepared)
                .body(format!("{explain}EXECUTE sqlcordon USING {}", values.join(", ")))
        };
        self.origin.exchange(terms, post).await
    }
}

/// To Trino a semicolon is a syntax error.
fn without_semicolon(sql: &str) -> &str {
    sql.trim_end_matches(|c: char| c == ';' || c.is_whitespace())
}

impl Driver for Trino {
    type Connection = Connection;
    const DIALECT: Dialect = Dialect::Trino;

    const FUNCTIONS: Option<&str> = Some("SHOW FUNCTIONS");

    fn catalog(&self) -> CatalogQueries<'_> {
        let search_path = SearchPath::Asked("SELECT current_schema, current_catalog");
        CatalogQueries::new(include_str!("columns.sql"), search_path)
    }

    async fn connect(&self) -> Result<Connection, Fault> {
        Ok(Connection::default())
    }

    async fn begin(&self, connection: &mut Connection, deadline: Deadline) -> Result<(), Fault> {
        *connection = Connection::default();
        self.run(connection, &Task::own("START TRANSACTION READ ONLY", deadline)).await?;
        connection.transaction.as_ref().map(drop).ok_or_else(|| faults::garbled("no transaction was started"))
    }

    async fn run(&self, connection: &mut Connection, task: &Task<'_>) -> Result<Rows, Fault> {
        let terms =
            Exchange { is_transient: |reply| reply.is_busy() && reply.status != 500, ..Exchange::for_task(task) };
        let (mut reply, mut rows) = (self.post(connection, task, terms).await?, task.rows([]));
        loop {
            if !reply.status.is_success() {
                return Err(reply.fault());
            } else if reply.is_oversized {
                rows.overflow();
                return Ok(rows);
            }
            if let Some(started) = reply.headers.get("X-Trino-Started-Transaction-Id") {
                connection.transaction = Some(started.clone());
            }
            let page: Page<'_> = reply.json()?;
            connection.next = page.next_uri.as_deref().map(Url::parse).transpose().map_err(faults::garbled)?;
            page.add_to(&mut rows, task)?;
            let Some(next) = connection.next.as_ref().filter(|_| !rows.is_cut()) else { return Ok(rows) };
            reply = self
                .origin
                .exchange(Exchange { is_under_way: true, ..terms }, || self.origin.follow(Method::GET, next))
                .await?;
        }
    }

    async fn cancel(&self, connection: &mut Connection) -> bool {
        if let Some(next) = &connection.next {
            match self.origin.exchange(Exchange::once(), || self.origin.follow(Method::DELETE, next)).await {
                Ok(reply) if reply.is_busy() => return false,
                Err(fault) if fault.refusal.kind == RefusalKind::Network => return false,
                _ => {}
            }
        }
        self.reset(connection).await;
        true
    }

    async fn reset(&self, connection: &mut Connection) -> bool {
        self.run(connection, &Task::own("ROLLBACK", Deadline::after(TIME_TO_ROLL_BACK))).await.is_ok()
    }

    async fn concerns(&self, _: &mut Connection, deadline: Deadline) -> Vec<&'static str> {
        // Outside the read-only transaction, which would refuse it for any account.
        probe_for_writes(self, &mut Connection::default(), WRITE_PROBE, deadline).await
    }
}
