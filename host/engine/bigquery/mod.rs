//! BigQuery's REST API: <https://cloud.google.com/bigquery/docs/reference/rest/v2/jobs>.
//!
//! A dry run must report a SELECT. The job then gets an id of ours, so that it can be cancelled even
//! if the reply to its insert is lost, and so that a repeated insert cannot run it twice.

mod credentials;
mod project;
mod reply;
mod values;

use std::sync::Arc;
use std::time::{Duration, Instant};

use bytesize::ByteSize;
use reqwest::{Method, StatusCode};
use serde_json::{Value as Json, json};

use super::remote::http::{Exchange, Reply};
use super::remote::{Backoff, CatalogQueries, Driver, Remote, SearchPath, Task, concern_about_writes};
use super::{Engine, Server};
use crate::call::Fault;
use crate::dialect::Dialect;
use crate::envelope::{Refusal, Rows, Value};
use crate::limits::Deadline;
use project::Project;
use reply::{Phase, Results};

/// Only ever given a dry run, which checks the account's rights.
const WRITE_PROBE: &str = "CREATE TABLE sqlcordon_probe (probe INT64)";
/// A job that is not found may still be on its way: its insert was dropped, or has only just been taken.
const TIME_TO_ARRIVE: Duration = Duration::from_secs(2);

/// A job that may be running.
struct Job {
    id: String,
    location: Option<String>,
    inserted: Instant,
}

pub(super) fn engine(server: &Server) -> Result<Arc<dyn Engine>, String> {
    Ok(Remote::engine(server, Project::new(server)?))
}

fn terms(task: &Task<'_>) -> Exchange {
    Exchange { is_transient: reply::is_transient, ..Exchange::for_task(task) }
}

fn location_of(job: &Json) -> Option<String> {
    job["jobReference"]["location"].as_str().map(str::to_owned)
}

fn bytes_to_read(planned: &Json) -> Option<u64> {
    planned["statistics"]["totalBytesProcessed"].as_str()?.parse().ok()
}

impl Project {
    fn job(&self, task: &Task<'_>) -> Json {
        let mut query = json!({"query": task.sql, "useLegacySql": false, "defaultDataset": {"projectId": self.id,
            "datasetId": self.dataset}});
        if !task.params.is_empty() {
            query["parameterMode"] = "POSITIONAL".into();
            query["queryParameters"] = task.params.iter().map(values::encode).collect();
        }
        let mut job = json!({"jobReference": {"projectId": self.payer}, "configuration": {"query": query}});
        if let Some(location) = &self.location {
            job["jobReference"]["location"] = location.as_str().into();
        }
        job
    }

    async fn dry_run(&self, task: &Task<'_>) -> Result<Json, Fault> {
        let mut job = self.job(task);
        job["configuration"]["dryRun"] = true.into();
        let reply = self.origin.exchange(terms(task), || self.request(Method::POST, &["jobs"]).json(&job)).await?;
        reply::check(&reply, Phase::Compiling, task.written)?;
        reply.json()
    }

    /// Gives the location in which the statement would run.
    async fn vet(&self, task: &Task<'_>) -> Result<Option<String>, Fault> {
        let planned = self.dry_run(task).await?;
        if planned["statistics"]["query"]["statementType"] != "SELECT" {
            return Err(Refusal::not_a_read("the engine's dry run does not report one SELECT").into());
        }
        if let (Some(estimate), Some(most)) = (bytes_to_read(&planned), self.most_billed(task))
            && estimate > most
        {
            return Err(reply::too_costly(format!(
                "query would read {}, and max_bytes_billed is {}",
                ByteSize(estimate),
                ByteSize(most)
            ))
            .into());
        }
        Ok(location_of(&planned).or(self.location.clone()))
    }

    fn most_billed(&self, task: &Task<'_>) -> Option<u64> {
        self.max_bytes_billed.filter(|_| !task.is_own)
    }

    async fn insert(&self, Job { id, location, .. }: &Job, task: &Task<'_>) -> Result<Reply, Fault> {
        let mut job = self.job(task);
        job["jobReference"] = json!({"projectId": self.payer, "jobId": id, "location": location});
        job["configuration"]["jobTimeoutMs"] = task.deadline.native_timeout().as_millis().to_string().into();
        if let Some(most) = self.most_billed(task) {
            job["configuration"]["query"]["maximumBytesBilled"] = most.to_string().into();
        }
        self.origin.exchange(terms(task), || self.request(Method::POST, &["jobs"]).json(&job)).await
    }
}

impl Driver for Project {
    type Connection = Option<Job>;
    const DIALECT: Dialect = Dialect::Bigquery;

    fn catalog(&self) -> CatalogQueries<'_> {
        let search_path = SearchPath::Known { schema: self.dataset.clone(), database: self.id.clone() };
        CatalogQueries::new(&self.columns_query, search_path)
    }

    async fn connect(&self) -> Result<Self::Connection, Fault> {
        Ok(None)
    }

    async fn run(&self, running: &mut Self::Connection, task: &Task<'_>) -> Result<Rows, Fault> {
        *running = None;
        if task.is_for_estimate {
            let (bytes, mut rows) = (bytes_to_read(&self.dry_run(task).await?), task.rows([Default::default()]));
            _ = rows.push(bytes.into_iter().map(|bytes| Value::Decimal(bytes.to_string())).collect());
            return Ok(rows);
        }
        let location = self.vet(task).await?;
        let id = format!("sqlcordon_{}", uuid::Uuid::now_v7().simple());
        let job = running.insert(Job { id, location, inserted: Instant::now() });
        let reply = self.insert(job, task).await?;
        // A conflict shows that an earlier attempt got through.
        if reply.status != StatusCode::CONFLICT {
            if let Err(fault) = reply::check(&reply, Phase::Running(self.max_bytes_billed), task.written) {
                running.take_if(|_| reply.status.is_success());
                return Err(fault);
            }
            job.location = location_of(&reply.json()?).or(job.location.take());
        }

        let (id, location, accepted) = (job.id.clone(), job.location.clone(), Instant::now());
        let (mut rows, mut page_token, mut backoff) = (task.rows([]), None::<String>, Backoff::default());
        let mut wanted = task.limits.max_rows() + 1;
        loop {
            let query = [
                ("location", location.clone()),
                ("pageToken", page_token.clone()),
                ("maxResults", Some(wanted.to_string())),
                ("formatOptions.useInt64Timestamp", Some("true".to_owned())),
            ];
            let poll = || self.request(Method::GET, &["queries", &id]).query(&query);
            let reply = self.origin.exchange(Exchange { is_under_way: true, ..terms(task) }, poll).await?;
            if reply.is_oversized {
                rows.overflow();
                return Ok(rows);
            } else if reply.status == StatusCode::NOT_FOUND && accepted.elapsed() < TIME_TO_ARRIVE {
                backoff.pause().await;
                continue;
            } else if !reply.status.is_success() {
                reply::check(&reply, Phase::Running(self.max_bytes_billed), task.written)?;
            }
            let results: Results<'_> = reply.json()?;
            if !results.job_complete {
                backoff.pause().await;
                continue;
            }
            *running = None;
            wanted = wanted.saturating_sub(results.add_to(&mut rows, task)?);
            page_token = results.page_token;
            if rows.is_cut() || page_token.is_none() {
                return Ok(rows);
            }
        }
    }

    async fn cancel(&self, running: &mut Self::Connection) -> bool {
        let Some(Job { id, location, inserted }) = running.as_ref() else { return true };
        let cancel = || {
            self.request(Method::POST, &["jobs", id, "cancel"])
                .query(&[("location", location)])
                .header("Content-Length", 0)
        };
        match self.origin.exchange(Exchange::once(), cancel).await {
            Ok(reply) if reply.status == StatusCode::NOT_FOUND => inserted.elapsed() > TIME_TO_ARRIVE,
            Ok(reply) => reply.json::<Json>().is_ok_and(|answer| answer["job"]["status"]["state"] == "DONE"),
            Err(_) => false,
        }
    }

    async fn concerns(&self, _: &mut Self::Connection, deadline: Deadline) -> Vec<&'static str> {
        concern_about_writes(self.dry_run(&Task::own(WRITE_PROBE, deadline)).await.map(|_| true))
    }
}
