//! Runs a statement in a worker process of its own, so that nothing passes between calls.

use std::ffi::OsString;
use std::fs::File;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use tokio::io::{AsyncBufReadExt, AsyncWriteExt, BufReader};
use tokio::process::{Child, Command};

use super::failure::{Error, Failure};
use super::protocol::{Job, LIBRARY_PROBE, Message, TIME_TO_STOP, WORKER_MARK};
use super::source::Snapshot;
use super::{Answer, Request};
use crate::call::{Call, Fault};
use crate::engine::guest::Budget;
use crate::engine::remote::Task;
use crate::envelope::{Refusal, Rows, Value};
use crate::os;
use crate::sandbox::Halt;
use crate::threads::{BACKGROUND, WORKERS};

/// Whether the user has named DuckDB's library, or the system finds one. A worker looks, so that this process
/// never loads it.
pub(in crate::engine) fn has_library() -> bool {
    static HAS_LIBRARY: LazyLock<bool> = LazyLock::new(|| {
        let probe = || worker_command(LIBRARY_PROBE)?.stdin(Stdio::null()).output();
        named_library().is_some() || probe().is_ok_and(|output| output.stdout == LIBRARY_PROBE.as_bytes())
    });
    *HAS_LIBRARY
}

fn named_library() -> Option<OsString> {
    std::env::var_os("SQLCORDON_DUCKDB_LIB").filter(|path| !path.is_empty())
}

/// Returns once the worker has exited.
pub(super) async fn run(call: &Arc<Call>, request: &Request) -> Result<Result<Answer, Error>, Fault> {
    let _guest = call.acquire(&call.resources.guests, 1).await?;
    let _process = call.acquire(&call.resources.processes, 1).await?;
    // A process cannot be asked to wait when it grows, so all that it may take is set aside.
    let _memory = call.acquire(&call.resources.memory, call.limits.max_memory()).await?;
    let cannot_start = |error: std::io::Error| {
        Fault::with_raw(Refusal::other("DuckDB's worker could not be started"), error.to_string())
    };
    let scratch = tempfile::Builder::new().prefix("sqlcordon-").tempdir().map_err(cannot_start)?;
    let (shared_call, shared, folder) = (call.clone(), request.clone(), scratch.path().to_owned());
    let snapshot = match WORKERS.run(move || snapshot_with_copies(&shared_call, &shared, &folder)).await {
        Ok(snapshot) => snapshot,
        Err(error) => return Ok(Err(error)),
    };
    let task = request.task(call);
    let job = Job {
        library: named_library().unwrap_or_else(|| libloading::library_filename("duckdb")).into(),
        database: snapshot.contents.database.clone(),
        folder: snapshot.folder().to_owned(),
        files: snapshot.paths(),
        views: snapshot.views().cloned().collect(),
        scratch: scratch.path().to_owned(),
        sql: task.sql.to_owned(),
        params: task.params.to_vec(),
        withheld: task.masked.to_vec(),
        max_memory: call.limits.max_memory(),
        max_scratch: call.limits.max_scratch(),
        max_row_bytes: task.limits.largest_row(),
        lifetime: call.stop.deadline.forget_at().saturating_duration_since(Instant::now()),
    };
    let mut worker = spawn().map_err(cannot_start)?;
    let outcome = call.stop.or(converse(&mut worker, &job, &task)).await;
    // Waiting closes its input, which is the interrupt. That also happens if this process dies.
    let status = tokio::time::timeout(TIME_TO_STOP, worker.wait()).await.ok().and_then(Result::ok);
    if status.is_none() {
        _ = worker.kill().await;
    }
    let rows = match outcome.map_err(|stopped| call.stopped(stopped))? {
        Ok(rows) => Ok(rows),
        Err(failure) => Err(failure.ok_or_else(|| explain_death(status, call))?),
    };
    let checking = BACKGROUND.run(move || {
        drop(scratch);
        snapshot.check_names().map(|()| Answer::new(rows, &snapshot))
    });
    Ok(checking.await.map_err(Error::Failed))
}

/// A worker can read only what has a name, so it gets the clean copies among its scratch files.
fn snapshot_with_copies(call: &Arc<Call>, request: &Request, scratch: &Path) -> Result<Snapshot, Error> {
    let snapshot = request.snapshot(&scratch.to_string_lossy(), call, &mut Budget::new(None, None))?;
    for (path, copy) in snapshot.copies() {
        File::create(path).and_then(|mut file| copy.write_to(&mut file, &call.stop)).map_err(Failure::from)?;
        call.stop.check().map_err(Halt::Stopped)?;
    }
    Ok(snapshot)
}

fn worker_command(mark: &str) -> std::io::Result<std::process::Command> {
    let mut command = std::process::Command::new(os::own_program()?);
    let search_paths = std::env::vars_os().filter(|(name, _)| name == "LD_LIBRARY_PATH" || name == "DYLD_LIBRARY_PATH");
    command.env_clear().envs(search_paths).env(WORKER_MARK, mark).stdout(Stdio::piped()).stderr(Stdio::null());
    Ok(command)
}

fn spawn() -> std::io::Result<Child> {
    let mut command = Command::from(worker_command("1")?);
    os::keep_from_terminal_signals(&mut command);
    command.stdin(Stdio::piped()).kill_on_drop(true).spawn()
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
