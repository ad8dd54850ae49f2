//! DuckDB, in a worker process for each query. So nothing passes between calls, and an idle host holds no lock.

mod protocol;
mod worker;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::process::{ExitStatus, Stdio};
use std::sync::Arc;
use std::time::Instant;

use async_trait::async_trait;
use parking_lot::Mutex;
use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};

use super::remote::faults::{self, Cause};
use super::remote::{CatalogRows, Task};
use super::{Engine, Statement};
use crate::call::{Call, Fault};
use crate::dialect::Dialect;
use crate::envelope::{Refusal, RefusalKind, Rows, Value};
use crate::input::Param;
use crate::os;
use crate::schema::Catalog;
use protocol::{Failure, Job, Message, TIME_TO_STOP, WORKER_MARK};

const COLUMNS: &str = include_str!("columns.sql");

const LISTS_TABLES: &[&str] = &["show", "information_schema", "duckdb_"];

pub(super) struct Duckdb {
    source: PathBuf,
    catalog: Mutex<Option<Arc<Catalog>>>,
}

impl Duckdb {
    pub(super) fn new(source: &Path) -> Self {
        Self { source: source.to_owned(), catalog: Mutex::default() }
    }

    /// DuckDB names an expression by printing it anew. It does the same here for the columns that confinement
    /// has labelled with the caller's text. That only parses, and looks no name up.
    async fn restore_names(&self, call: &Call, rows: &mut Rows, labels: &BTreeSet<String>) -> Result<(), Fault> {
        let mut labelled: Vec<&mut String> = rows.names_mut().filter(|name| labels.contains(*name)).collect();
        if labelled.is_empty() {
            return Ok(());
        }
        let params: Vec<Param> = labelled.iter().map(|label| format!("SELECT {label}").into()).collect();
        let sql =
            format!("SELECT {}", vec!["json_deserialize_sql(json_serialize_sql(?::VARCHAR))"; params.len()].join(", "));
        let task = Task { params: &params, ..Task::own(&sql, call.stop.deadline) };
        // A library without the JSON extension leaves the labels as they are.
        let printed = self.run(call, &task).await.and_then(|printed| Ok(printed.into_whole()?)).unwrap_or_default();
        for (name, printed) in labelled.iter_mut().zip(printed.iter().flatten()) {
            printed
                .as_str()
                .and_then(|sql| sql.strip_prefix("SELECT "))
                .into_iter()
                .for_each(|own| own.clone_into(name));
        }
        Ok(())
    }

    /// Returns once the worker has exited.
    async fn run(&self, call: &Call, task: &Task<'_>) -> Result<Rows, Fault> {
        let _guest = call.acquire(&call.resources.guests, 1).await?;
        let _process = call.acquire(&call.resources.processes, 1).await?;
        // A process cannot be asked to wait when it grows, so all that it may take is set aside.
        let _memory = call.acquire(&call.resources.memory, call.limits.max_memory()).await?;
        let cannot_start = |error: std::io::Error| {
            Fault::with_raw(Refusal::other("DuckDB's worker could not be started"), error.to_string())
        };
        let scratch = tempfile::Builder::new().prefix("sqlcordon-").tempdir().map_err(cannot_start)?;
        let library = std::env::var_os("SQLCORDON_DUCKDB_LIB").filter(|path| !path.is_empty());
        let job = Job {
            library: library.unwrap_or_else(|| libloading::library_filename("duckdb")).into(),
            source: self.source.clone(),
            scratch: scratch.path().to_owned(),
            sql: task.sql.to_owned(),
            params: task.params.to_vec(),
            needs_all_tables: LISTS_TABLES.iter().any(|word| task.sql.to_lowercase().contains(word)),
            withheld: task.masked.to_vec(),
            max_memory: call.limits.max_memory(),
            max_scratch: call.limits.max_scratch(),
            max_row_bytes: task.limits.max_result_bytes(),
            lifetime: call.stop.deadline.forget_at().saturating_duration_since(Instant::now()),
        };
        let mut worker = spawn().map_err(cannot_start)?;
        let outcome = call.stop.or(converse(&mut worker, &job, task)).await;
        // Waiting closes its input, which is the interrupt. That also happens if this process dies.
        let status = tokio::time::timeout(TIME_TO_STOP, worker.wait()).await.ok().and_then(Result::ok);
        if status.is_none() {
            _ = worker.kill().await;
        }
        outcome.map_err(|stopped| call.stopped(stopped))?.map_err(|failure| match failure {
            Some(failure) => classify(failure, call, task),
            None => explain_death(status, call),
        })
    }
}

fn spawn() -> std::io::Result<Child> {
    let mut command = Command::new(os::own_program()?);
    let search_paths = std::env::vars_os().filter(|(name, _)| name == "LD_LIBRARY_PATH" || name == "DYLD_LIBRARY_PATH");
    command.env_clear().envs(search_paths).env(WORKER_MARK, "1");
    os::keep_from_terminal_signals(&mut command);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::null()).kill_on_drop(true).spawn()
}

/// The error is None if the worker died without a word.
async fn converse(worker: &mut Child, job: &Job, task: &Task<'_>) -> Result<Rows, Option<Failure>> {
    let line = serde_json::to_string(job).map_err(|error| Failure::Opening(error.to_string()))? + "\n";
    worker.stdin.as_mut().ok_or(None)?.write_all(line.as_bytes()).await.map_err(|_| None)?;
    let mut lines = BufReader::new(worker.stdout.take().ok_or(None)?).lines();
    let mut rows = task.rows([]);
    while let Ok(Some(line)) = lines.next_line().await {
        match serde_json::from_str(&line).map_err(|_| Failure::UnknownType)? {
            Message::Columns(columns) => rows = task.rows(columns),
            Message::Row(cells) => _ = rows.push(cells.into_iter().map(Value::from).collect()),
            Message::Oversized => rows.overflow(),
            Message::Done => return Ok(rows),
            Message::Failed(failure) => return Err(Some(failure)),
        }
        if rows.is_cut() {
            return Ok(rows);
        }
    }
    Err(None)
}

/// For a worker that ended without a message. One that cannot allocate memory aborts.
fn explain_death(status: Option<ExitStatus>, call: &Call) -> Fault {
    let refusal = match status.is_some_and(os::has_aborted) {
        true => Refusal::out_of_memory(&call.limits),
        false => Refusal::other("DuckDB's worker crashed or was killed"),
    };
    Fault::with_raw(refusal, status.map_or("the worker stopped answering".to_owned(), |status| status.to_string()))
}

fn classify(failure: Failure, call: &Call, &Task { written: sql, params, .. }: &Task<'_>) -> Fault {
    let file = |reason: &str, remediation: &str| Refusal::new(RefusalKind::DatabaseFile, reason, remediation);
    match failure {
        Failure::Library(raw) => {
            let remediation =
                "Download libduckdb from https://duckdb.org/install, and set SQLCORDON_DUCKDB_LIB to that file.";
            Fault::with_raw(
                Refusal::new(RefusalKind::DriverMissing, "DuckDB's library cannot be loaded", remediation),
                raw,
            )
        }
        Failure::Opening(raw) if raw.starts_with("Out of Memory") => {
            Fault::with_raw(Refusal::out_of_memory(&call.limits), raw)
        }
        Failure::Opening(raw) if raw.contains("Could not set lock") => Fault::with_raw(
            file("another process has the database open for writing", "Try again once it has closed it.").retryable(),
            raw,
        ),
        Failure::Opening(raw) => {
            let reason =
                "the file or folder does not exist, or is not a DuckDB file, Parquet, or well-formed CSV in UTF-8";
            Fault::with_raw(file(reason, "Check its path and its content, or ask the operator to."), raw)
        }
        Failure::NotARead => Refusal::not_a_read("the SQL is not one reading statement").into(),
        Failure::ExpectsParams(expected) => Refusal::param_count(expected, params.len()).into(),
        Failure::UnknownType => {
            Refusal::new(RefusalKind::Other, "a column has a type that cannot be returned", "Cast it to VARCHAR.")
                .into()
        }
        // An error's type is its code, and while a statement is prepared it is only in the text.
        Failure::Query(raw) => {
            let (kind, message) = raw.split_once(" Error: ").unwrap_or(("Unknown", &raw));
            let cause = match kind {
                "Out of Memory" if message.contains("max_temp_directory_size") => {
                    return Fault::with_raw(Refusal::out_of_scratch(&call.limits), raw);
                }
                "Out of Memory" => return Fault::with_raw(Refusal::out_of_memory(&call.limits), raw),
                "Catalog" if message.starts_with("Table with name ") => {
                    return faults::classify_among(message.split(' ').nth(3), Cause::NoTable, kind, message, sql);
                }
                "Binder" if message.starts_with("Referenced column") => Cause::NoColumn,
                "Parser" | "Binder" | "Catalog" | "Not implemented" => Cause::Syntax,
                "Permission" => Cause::Privilege,
                "Invalid Input" if message.contains("read-only") || message.contains("multiple statements") => {
                    Cause::Write
                }
                "Conversion" | "Out of Range" | "Invalid Input" => Cause::Evaluation,
                _ => Cause::Other,
            };
            faults::classify(cause, kind, message, sql)
        }
    }
}

#[async_trait]
impl Engine for Duckdb {
    fn dialect(&self) -> Dialect {
        Dialect::Duckdb
    }

    async fn query(&self, call: &Arc<Call>, statement: &Arc<Statement>) -> Result<Rows, Fault> {
        let mut rows = self.run(call, &Task::of(call, statement)).await?;
        if let Some(confined) = &statement.confined {
            self.restore_names(call, &mut rows, &confined.labels).await?;
        }
        Ok(rows)
    }

    async fn catalog(&self, call: &Arc<Call>) -> Result<Arc<Catalog>, Fault> {
        let columns = self.run(call, &Task::own(COLUMNS, call.stop.deadline)).await?.into_whole()?;
        let rows =
            CatalogRows { columns, search_path: vec![vec![Value::Text("main".to_owned())]], ..Default::default() };
        let last = self.catalog.lock().clone();
        let catalog = rows.into_catalog(last).await;
        Ok(self.catalog.lock().insert(catalog).clone())
    }
}
