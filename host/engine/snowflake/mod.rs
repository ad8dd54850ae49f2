//! Snowflake's SQL API: <https://docs.snowflake.com/en/developer-guide/sql-api/reference>.
//!
//! A statement is submitted asynchronously, so that there is a handle to cancel from the start.

mod account;
mod reply;
mod values;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use reqwest::{Method, RequestBuilder, StatusCode};
use serde_json::{Value as Json, json};

use super::remote::http::{Exchange, Reply};
use super::remote::{Backoff, CatalogQueries, Driver, Remote, SearchPath, Task, probe_for_writes};
use super::{Engine, Server};
use crate::call::Fault;
use crate::dialect::Dialect;
use crate::envelope::Rows;
use crate::limits::Deadline;
use account::Account;
use reply::{Partition, ResultSet, Status};

/// Also what a timeout of 0 would mean.
const LONGEST_TIMEOUT: u64 = 604_800;
const SECONDARY_ROLES: &str = "SELECT 1 WHERE PARSE_JSON(CURRENT_SECONDARY_ROLES()):roles::string <> ''";
const HAS_SECONDARY_ROLES: &str =
    "its user has secondary roles, whose rights add to those of `role`; set DEFAULT_SECONDARY_ROLES = ()";
const WRITABLE_TABLE: &str = "SELECT 1 FROM information_schema.table_privileges
    WHERE privilege_type IN ('INSERT', 'UPDATE', 'DELETE', 'TRUNCATE', 'OWNERSHIP')
    AND IS_ROLE_IN_SESSION(grantee) LIMIT 1";

/// A statement that may be running.
struct Submission {
    /// By this and `retry=true`, Snowflake knows a repeated request.
    request_id: String,
    body: Json,
    handle: Option<String>,
    may_have_arrived: AtomicBool,
}

pub(super) fn engine(server: &Server) -> Result<Arc<dyn Engine>, String> {
    Ok(Remote::engine(server, Account::new(server)?))
}

impl Account {
    fn request(&self, method: Method, path: &[&str]) -> RequestBuilder {
        self.origin.request(method, &[&["api", "v2", "statements"], path].concat())
    }

    async fn submit(&self, submission: &Submission, terms: Exchange) -> Result<Reply, Fault> {
        let submit = || {
            let retry = submission.may_have_arrived.load(Relaxed).then_some("true");
            let query = [("async", Some("true")), ("requestId", Some(&*submission.request_id)), ("retry", retry)];
            self.request(Method::POST, &[]).query(&query).json(&submission.body)
        };
        self.origin.exchange_noting(terms, submit, &submission.may_have_arrived).await
    }

    /// To a poll, 429 also means that the statement still runs.
    async fn wait(&self, handle: &str, terms: Exchange) -> Result<Reply, Fault> {
        let terms =
            Exchange { is_transient: |reply| reply.is_busy() && reply.status != 429, is_under_way: true, ..terms };
        let mut backoff = Backoff::default();
        loop {
            let reply = self.origin.exchange(terms, || self.request(Method::GET, &[handle])).await?;
            if !matches!(reply.status, StatusCode::ACCEPTED | StatusCode::TOO_MANY_REQUESTS) {
                return Ok(reply);
            }
            tokio::time::sleep(reply.retry_after().max(backoff.next_pause())).await;
        }
    }

    async fn fetch(&self, first: &Reply, task: &Task<'_>) -> Result<Rows, Fault> {
        let mut rows = task.rows([]);
        if first.is_oversized {
            rows.overflow();
            return Ok(rows);
        }
        let result: ResultSet<'_> = first.json()?;
        let columns = &result.result_set_meta_data.row_type;
        rows = task.rows(columns.iter().map(|column| (column.name.clone(), column.type_name())));
        reply::add_to(&mut rows, &result.data, columns)?;
        for partition in 1..result.result_set_meta_data.partition_info.len() {
            if rows.is_cut() {
                break;
            }
            let request = || self.request(Method::GET, &[&result.statement_handle]).query(&[("partition", partition)]);
            match self.origin.exchange(Exchange { is_under_way: true, ..Exchange::for_task(task) }, request).await? {
                reply if reply.status != StatusCode::OK => return Err(reply::classify(&reply, task.written)),
                reply if reply.is_oversized => rows.overflow(),
                reply => reply::add_to(&mut rows, &reply.json::<Partition<'_>>()?.data, columns)?,
            }
        }
        if result.is_incomplete() {
            rows.overflow();
        }
        Ok(rows)
    }

    async fn try_to_cancel(&self, submission: &mut Submission) -> Result<bool, Fault> {
        // If the reply to the submit was lost, repeating it is the only way to the handle.
        if submission.handle.is_none() {
            match self.submit(submission, Exchange::once()).await? {
                reply if reply.status == StatusCode::ACCEPTED => {
                    submission.handle = reply.json::<Status>()?.statement_handle
                }
                reply => return Ok(!reply.is_busy()),
            }
        }
        let Some(handle) = &submission.handle else { return Ok(true) };
        self.origin
            .exchange(Exchange::once(), || self.request(Method::POST, &[handle, "cancel"]).json(&json!({})))
            .await?;
        let status = self.origin.exchange(Exchange::once(), || self.request(Method::GET, &[handle])).await?;
        Ok(has_ended(&status))
    }
}

fn has_ended(reply: &Reply) -> bool {
    matches!(reply.status.as_u16(), 200 | 404 | 408 | 422)
}

impl Driver for Account {
    type Connection = Option<Submission>;
    const DIALECT: Dialect = Dialect::Snowflake;

    fn catalog(&self) -> CatalogQueries<'_> {
        let search_path = SearchPath::Asked(
            "SELECT SUBSTR(value::STRING, LENGTH(CURRENT_DATABASE()) + 2), CURRENT_DATABASE()
                FROM TABLE(FLATTEN(PARSE_JSON(CURRENT_SCHEMAS()))) ORDER BY index",
        );
        CatalogQueries::new(include_str!("columns.sql"), search_path)
    }

    async fn connect(&self) -> Result<Self::Connection, Fault> {
        Ok(None)
    }

    async fn run(&self, running: &mut Self::Connection, task: &Task<'_>) -> Result<Rows, Fault> {
        let mut body = self.context.clone();
        body["statement"] = task.sql.into();
        if !task.params.is_empty() {
            let numbered =
                (1_u32..).zip(task.params).map(|(number, param)| (number.to_string(), values::encode(param)));
            body["bindings"] = Json::Object(numbered.collect());
        }
        body["timeout"] = (task.deadline.native_timeout().as_secs_f64().ceil() as u64).min(LONGEST_TIMEOUT).into();
        // One row more than is kept shows that there are more.
        body["parameters"] = json!({"multi_statement_count": "1", "rows_per_resultset": task.limits.max_rows() + 1,
            "query_tag": "sqlcordon"});
        let submission = running.insert(Submission {
            request_id: uuid::Uuid::now_v7().to_string(),
            body,
            handle: None,
            may_have_arrived: false.into(),
        });

        let terms = Exchange::for_task(task);
        let mut reply = self.submit(submission, terms).await?;
        if reply.status == StatusCode::ACCEPTED {
            submission.handle = reply.json::<Status>()?.statement_handle;
        }
        if let Some(handle) = &submission.handle {
            reply = self.wait(handle, terms).await?;
        }
        running.take_if(|_| has_ended(&reply));
        match reply.status {
            StatusCode::OK => self.fetch(&reply, task).await,
            _ => Err(reply::classify(&reply, task.written)),
        }
    }

    async fn cancel(&self, running: &mut Self::Connection) -> bool {
        // For one that never arrived, a cancel would be what starts it.
        let Some(submission) = running.as_mut().filter(|sent| sent.may_have_arrived.load(Relaxed)) else { return true };
        self.try_to_cancel(submission).await.unwrap_or(false)
    }

    async fn concerns(&self, connection: &mut Self::Connection, deadline: Deadline) -> Vec<&'static str> {
        let mut concerns = probe_for_writes(self, connection, WRITABLE_TABLE, deadline).await;
        let roles = self.run(connection, &Task::own(SECONDARY_ROLES, deadline)).await;
        let has_some = roles.ok().and_then(|rows| rows.into_whole().ok()).is_some_and(|rows| !rows.is_empty());
        concerns.extend(has_some.then_some(HAS_SECONDARY_ROLES));
        concerns
    }
}
