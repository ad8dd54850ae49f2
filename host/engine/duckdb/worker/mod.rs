//! The worker process: this same program, which here runs one job and exits before its `main`.

#![expect(unsafe_code, reason = "DuckDB's C interface; a fault here costs only this process")]

mod api;
mod vectors;

use std::io::{self, BufWriter, Read, Write};
use std::sync::OnceLock;
use std::thread;
use std::time::Duration;

use bytesize::MIB;

use super::failure::Failure;
use super::files::literal;
use super::protocol::{Job, LIBRARY_PROBE, Message, TIME_TO_STOP, WORKER_MARK};
use crate::os::{self, exit_at_once};
use api::Connection;

const THREADS: usize = 4;
/// `memory_limit` covers only DuckDB's buffers. The library, the stacks and the allocator's slack come on top.
const MEMORY_OVERHEAD: u64 = 256 * MIB;

static CONNECTION: OnceLock<Connection> = OnceLock::new();

/// So an embedder's binary can be a worker without a line of code for that.
#[ctor::ctor(unsafe)]
fn become_worker_if_asked() {
    if let Some(mark) = std::env::var_os(WORKER_MARK) {
        _ = if mark == LIBRARY_PROBE { probe() } else { work() };
        // DuckDB's own clean-up takes time, and has nothing to save.
        exit_at_once();
    }
}

fn probe() -> io::Result<()> {
    let mut output = os::take_stdout()?;
    api::Api::load(libloading::library_filename("duckdb").as_ref()).map_err(io::Error::other)?;
    output.write_all(LIBRARY_PROBE.as_bytes())
}

fn work() -> io::Result<()> {
    // Some of DuckDB's functions print, which must not end up between our messages.
    let mut output = BufWriter::new(os::take_stdout()?);
    let mut line = String::new();
    io::stdin().read_line(&mut line)?;
    let job: Job = serde_json::from_str(&line)?;

    os::limit_own_memory(job.max_memory + job.max_memory / 2 + MEMORY_OVERHEAD)?;
    let (lifetime, scratch) = (job.lifetime, job.scratch.clone());
    thread::spawn(move || {
        thread::sleep(lifetime);
        exit_at_once();
    });
    thread::spawn(move || {
        _ = io::stdin().read(&mut [0]);
        // The host may be dead, and then cannot do this.
        _ = std::fs::remove_dir_all(scratch);
        // An interrupt that comes before the query has begun is lost.
        for _ in 0..TIME_TO_STOP.as_millis() {
            CONNECTION.get().map_or_else(|| exit_at_once(), Connection::interrupt);
            thread::sleep(Duration::from_millis(1));
        }
        exit_at_once();
    });

    let mut send = |message: Message| {
        let is_row = matches!(message, Message::Row(_));
        let sent = serde_json::to_writer(&mut output, &message)
            .map_err(io::Error::from)
            .and_then(|()| output.write_all(b"\n"));
        if sent.and_then(|()| if is_row { Ok(()) } else { output.flush() }).is_err() {
            exit_at_once();
        }
    };
    let outcome = answer(&job, &mut send);
    send(outcome.map_or_else(Message::Failed, |()| Message::Done));
    Ok(())
}

fn answer(job: &Job, send: &mut impl FnMut(Message)) -> Result<(), Failure> {
    let threads = thread::available_parallelism().map_or(1, |cores| cores.get().min(THREADS));
    let mut options = vec![
        ("memory_limit", format!("{}B", job.max_memory)),
        ("threads", threads.to_string()),
        ("autoinstall_known_extensions", "false".to_owned()),
        ("autoload_known_extensions", "false".to_owned()),
        ("allow_community_extensions", "false".to_owned()),
    ];
    options.extend(job.database.as_ref().map(|_| ("access_mode", "READ_ONLY".to_owned())));
    let opened = Connection::open(&job.library, job.database.as_deref(), &options)?;
    let connection = CONNECTION.get_or_init(|| opened);

    std::env::set_current_dir(&job.folder)?;
    let paths: Vec<String> = job.files.iter().map(|path| literal(path)).collect();
    let lock_down = format!(
        "SET temp_directory = {}; SET max_temp_directory_size = '{}B'; SET allowed_paths = [{}]::VARCHAR[];
         SET enable_external_access = false; SET lock_configuration = true",
        literal(&job.scratch.to_string_lossy()),
        job.max_scratch,
        paths.join(", "),
    );
    connection.execute(&lock_down).map_err(Failure::Opening)?;
    for view in &job.views {
        connection.execute(&view.create()).or_else(|error| view.tolerate(error))?;
    }
    vectors::send_all(&mut connection.select(&job.sql, &job.params)?, job, send)
}
