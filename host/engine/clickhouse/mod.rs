//! ClickHouse, over HTTP, in a tab-separated format that every version has and that keeps values exact.

mod origins;
mod reply;
mod values;

use std::sync::Arc;
use std::time::Duration;

use reqwest::Method;

use super::remote::http::Origin;
use super::remote::reach::PATIENCE;
use super::remote::{CAN_WRITE, CatalogQueries, Driver, Remote, SearchPath, Task};
use super::{Engine, Server};
use crate::call::Fault;
use crate::dialect::Dialect;
use crate::envelope::{Refusal, RefusalKind, Rows};
use crate::limits::Deadline;

const CANCEL_ON_CLOSE: &str = "cancel_http_readonly_queries_on_client_close";
/// It can remember a caller's condition that matched nothing as the row filter's beneath it, which then loses rows.
const CONDITION_CACHE: &str = "use_query_condition_cache";
/// Escaping can triple them, and a URL ends at 64 KiB.
const MOST_PARAM_BYTES: usize = 20_000;
const NOTHING_TO_KILL: &str = "785:";

/// Sent where the server knows them, and the account may change them.
const SETTINGS: &[(&str, &str)] = &[
    ("timeout_overflow_mode", "throw"),
    (CANCEL_ON_CLOSE, "1"),
    // Otherwise the server gives up early on a query that it expects to run out of time.
    ("timeout_before_checking_execution_speed", "0"),
    ("output_format_decimal_trailing_zeros", "1"),
    ("http_write_exception_in_output_format", "0"),
    ("output_format_tsv_crlf_end_of_line", "0"),
    ("format_tsv_null_representation", "\\N"),
    ("date_time_output_format", "simple"),
    ("dialect", "clickhouse"),
    (CONDITION_CACHE, "0"),
];

const WRITING_GRANTS: &[&str] = &["ALL", "ALTER", "CREATE", "DROP", "INSERT", "TRUNCATE"];
const NO_NATIVE_TIMEOUT: &str = "its profile has readonly = 1, which refuses a timeout for each query; set \
    max_execution_time and cancel_http_readonly_queries_on_client_close in the profile";
const TAKES_OVERRIDES: &str = "its profile has readonly = 2, under which only the gates keep a query from changing its \
    own settings; use readonly = 0 and grant only SELECT";

struct Clickhouse {
    /// Tried in order.
    origins: Vec<Origin>,
    database: Option<String>,
}

struct Connection {
    /// The place of its origin.
    host: usize,
    /// The value of `readonly` in the account's profile. Under 1 the server refuses any setting.
    readonly: String,
    settings: Vec<(&'static str, String)>,
    query_id: String,
    /// Whether the server ends a query whose request is closed, even one that is sending nothing.
    cancels_on_close: bool,
    was_sending: bool,
}

pub(super) fn engine(server: &Server) -> Result<Arc<dyn Engine>, String> {
    Ok(Remote::engine(
        server,
        Clickhouse { origins: origins::of(server)?, database: server.database().map(str::to_owned) },
    ))
}

impl Clickhouse {
    async fn send(&self, host: usize, task: &Task<'_>, settings: &[(&str, String)]) -> Result<Rows, Fault> {
        let context =
            [("default_format", Some("TabSeparatedWithNamesAndTypes")), ("database", self.database.as_deref())];
        let params: Vec<_> =
            (1..).zip(task.params).map(|(n, param)| (format!("param_p{n}"), values::encode(param))).collect();
        if params.iter().map(|(name, value)| name.len() + value.len()).sum::<usize>() > MOST_PARAM_BYTES {
            let reason =
                format!("the parameters take more than the {MOST_PARAM_BYTES} bytes that fit in ClickHouse's URL");
            return Err(Refusal::params_too_large(reason).into());
        }
        let request = self.origins[host].request(Method::POST, &[]).query(&context).query(&params).query(settings);
        reply::read(self.origins[host].send(request.body(task.sql.to_owned())).await?, task).await
    }

    /// Asks the first host that answers, and says which that is.
    async fn ask_any(&self, sql: &str) -> Result<(usize, Vec<Vec<String>>), Fault> {
        let last = self.origins.len() - 1;
        for host in 0..last {
            match tokio::time::timeout(PATIENCE, self.ask(host, sql)).await {
                Ok(Err(fault)) if fault.refusal.kind == RefusalKind::Network => {}
                Ok(outcome) => return Ok((host, outcome?)),
                Err(_) => {}
            }
        }
        Ok((last, self.ask(last, sql).await?))
    }

    /// Without settings, and so without a timeout. It gives each row's texts.
    async fn ask(&self, host: usize, sql: &str) -> Result<Vec<Vec<String>>, Fault> {
        let rows = self.send(host, &Task::own(sql, Deadline::after(Duration::ZERO)), &[]).await?.into_whole()?;
        Ok(rows
            .iter()
            .map(|row| row.iter().map(|value| value.as_str().unwrap_or_default().to_owned()).collect())
            .collect())
    }
}

impl Driver for Clickhouse {
    type Connection = Connection;
    const DIALECT: Dialect = Dialect::Clickhouse;

    const DETAILS: &[&str] = &[
        "SELECT database, table, 'default', name, default_expression FROM system.columns WHERE default_kind = 'DEFAULT'",
        "SELECT database, name, 'partitioned_by', '', partition_key FROM system.tables WHERE partition_key != ''",
        "SELECT database, name, 'rows', '', toString(total_rows) FROM system.tables WHERE engine LIKE '%MergeTree'",
    ];
    const FUNCTIONS: Option<&str> = Some("SELECT name FROM system.functions");

    fn catalog(&self) -> CatalogQueries<'_> {
        // Rows come table by table. Old servers have no column to sort them by.
        let search_path = SearchPath::Asked("SELECT currentDatabase(), ''");
        CatalogQueries::new(include_str!("columns.sql"), search_path)
    }

    async fn connect(&self) -> Result<Connection, Fault> {
        let names: Vec<String> = SETTINGS.iter().map(|(name, _)| format!("'{name}'")).collect();
        let sql = format!("SELECT name, value FROM system.settings WHERE name IN ('readonly', {})", names.join(", "));
        let (host, known) = self.ask_any(&sql).await?;
        let current = |name: &str| known.iter().find(|row| row.first().is_some_and(|first| first == name))?.get(1);
        let differs = |(name, value): &&(&str, &str)| current(name).is_some_and(|current| current != value);
        let mut settings: Vec<_> =
            SETTINGS.iter().filter(differs).map(|(name, value)| (*name, (*value).to_owned())).collect();
        let readonly = current("readonly").map_or("0", String::as_str).to_owned();
        // Last, since no setting is taken after it. A profile with `readonly = 2` may not change it.
        settings.extend((readonly == "0").then(|| ("readonly", "1".to_owned())));
        let cancels_on_close = current(CANCEL_ON_CLOSE).is_some_and(|value| value == "1" || readonly != "1");
        Ok(Connection { host, readonly, settings, query_id: String::new(), cancels_on_close, was_sending: false })
    }

    async fn run(&self, connection: &mut Connection, task: &Task<'_>) -> Result<Rows, Fault> {
        connection.query_id = uuid::Uuid::now_v7().to_string();
        let mut settings = vec![("query_id", connection.query_id.clone())];
        // Also where the profile refuses settings: the call must then fail, and not run without these.
        settings.extend(task.session.iter().map(|(name, value)| (name.as_str(), value.clone())));
        if connection.readonly != "1" {
            // In whole seconds: an old server reads a fraction as none.
            settings.push(("max_execution_time", task.deadline.native_timeout().as_secs_f64().ceil().to_string()));
            let may_filter_rows = task.sql != task.written || !task.session.is_empty();
            settings.extend(
                connection.settings.iter().filter(|(name, _)| may_filter_rows || *name != CONDITION_CACHE).cloned(),
            );
        }
        self.send(connection.host, task, &settings).await.inspect(|rows| connection.was_sending = rows.is_cut())
    }

    async fn cancel(&self, Connection { host, query_id, cancels_on_close, was_sending, .. }: &mut Connection) -> bool {
        // It lists the queries that it found, so an empty answer shows that ours is gone.
        match self.ask(*host, &format!("KILL QUERY WHERE query_id = '{query_id}' ASYNC")).await {
            Ok(found) => found.is_empty(),
            Err(fault) if fault.has_code(NOTHING_TO_KILL) => true,
            // Where the account may not kill, there is only the closed request.
            Err(fault) => fault.refusal.kind == RefusalKind::Permission && (*cancels_on_close || *was_sending),
        }
    }

    async fn concerns(&self, connection: &mut Connection, _: Deadline) -> Vec<&'static str> {
        let writes = |grant: &String| {
            grant
                .split(" ON ")
                .next()
                .unwrap_or_default()
                .split([' ', ',', '('])
                .any(|word| WRITING_GRANTS.contains(&word))
        };
        match &*connection.readonly {
            "1" => vec![NO_NATIVE_TIMEOUT],
            "2" => vec![TAKES_OVERRIDES],
            // Old servers have no grants.
            _ => match self.ask(connection.host, "SHOW GRANTS FINAL").await {
                Ok(grants) if !grants.iter().flatten().any(writes) => Vec::new(),
                _ => vec![CAN_WRITE],
            },
        }
    }
}
