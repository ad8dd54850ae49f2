//! Compiles a stranger's wasm in a child process, since Cranelift can be neither interrupted nor held to a size.
//!
//! The child is this same program, which here does one task and exits before its `main`.

use std::io::{self, Read, Write};
use std::process::{Command, Stdio};
use std::sync::mpsc;
use std::thread;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Sandbox;
use crate::limits::Setting;
use crate::os;
use crate::text::cut;

/// The variable that holds the child's [`Job`].
const JOB: &str = "SQLCORDON_COMPILER_JOB";
/// Each thread takes memory, and a gate that fits its bound on a small machine should fit on a large one.
const MOST_THREADS: usize = 8;
/// An error can quote names from the wasm, at any length.
const LONGEST_ERROR: usize = 2048;
/// A core module has version 1 after the magic number, and a component has another.
const CORE_MODULE: &[u8] = b"\0asm\x01\0\0\0";

#[derive(Clone, Copy)]
pub(crate) struct CompileBounds {
    pub(crate) time: Duration,
    pub(crate) memory: u64,
}

#[derive(Debug, thiserror::Error, Serialize, Deserialize)]
pub(crate) enum CompileError {
    #[error("compiling it took longer than its compile_timeout of {}", Setting::Time(*.0))]
    Time(Duration),
    #[error("compiling it needs more than its max_compile_memory of {}", Setting::Bytes(*.0))]
    Memory(u64),
    /// The fault is in the wasm.
    #[error("{0}")]
    Invalid(String),
    #[error("the process that compiles it failed: {0}")]
    Broken(String),
}

impl From<io::Error> for CompileError {
    fn from(error: io::Error) -> Self {
        Self::Broken(error.to_string())
    }
}

#[derive(Clone, Copy, Serialize, Deserialize)]
enum Task {
    Wrap,
    Compile,
}

#[derive(Serialize, Deserialize)]
struct Job {
    task: Task,
    memory: u64,
}

type Outcome = Result<Vec<u8>, CompileError>;

/// Wraps a core module as a component, and leaves a component as it is.
pub(crate) fn as_component(wasm: &[u8], bounds: CompileBounds) -> Outcome {
    if wasm.starts_with(CORE_MODULE) { run(Task::Wrap, wasm, bounds) } else { Ok(wasm.to_vec()) }
}

/// The code is for [`Sandbox::for_gates`]. A core module is wrapped first.
pub(super) fn machine_code(wasm: &[u8], bounds: CompileBounds) -> Outcome {
    run(Task::Compile, wasm, bounds)
}

fn run(task: Task, wasm: &[u8], bounds: CompileBounds) -> Outcome {
    let job = Job { task, memory: bounds.memory };
    if os::is_in_shared_library() {
        tracing::warn!("sqlcordon is part of a shared library, so it compiles a gate without bounds");
        return threads()?.install(|| job.work_on(wasm));
    }
    let mut command = Command::new(os::own_program()?);
    command.env(JOB, serde_json::to_string(&job).map_err(io::Error::from)?).stdout(Stdio::null()).stderr(Stdio::null());
    let (mut child, mut channel) = os::spawn_with_channel(command)?;
    let (sender, receiver) = mpsc::channel();
    thread::scope(|scope| {
        let exchange = move || sender.send(send(&mut channel, wasm).and_then(|()| receive_outcome(&mut channel)));
        let reply = thread::Builder::new().spawn_scoped(scope, exchange).map(|_| receiver.recv_timeout(bounds.time));
        // This also ends the exchange. A child that has died keeps the status that it died with.
        _ = child.kill();
        let status = child.wait();
        reply?.map_err(|_| CompileError::Time(bounds.time))?.unwrap_or_else(|_| match status? {
            // A Rust program that cannot allocate memory aborts.
            status if os::has_aborted(status) => Err(CompileError::Memory(bounds.memory)),
            status => Err(CompileError::Broken(status.to_string())),
        })
    })
}

/// So an embedder's binary can be the child without a line of code for that.
#[ctor::ctor(unsafe)]
fn become_compiler_if_asked() {
    if let Some(job) = std::env::var_os(JOB) {
        // Otherwise a panic here would abort, and be taken for a lack of memory.
        std::panic::set_hook(Box::new(|panic| match panic.to_string() {
            // Some of Cranelift's collections panic where the standard ones abort.
            message if message.contains("out of memory") => std::process::abort(),
            message => reply_and_exit(Err(CompileError::Broken(cut(&message, LONGEST_ERROR).to_owned()))),
        }));
        reply_and_exit(work_for_parent(job.as_encoded_bytes()));
    }
}

fn work_for_parent(job: &[u8]) -> Outcome {
    let job: Job = serde_json::from_slice(job).map_err(io::Error::from)?;
    let mut parent = os::channel_to_parent()?;
    let wasm = receive(&mut parent)?;
    // The parent keeps the deadline, so this process must not outlive it.
    thread::Builder::new().spawn(move || {
        _ = parent.read(&mut [0]);
        os::exit_at_once()
    })?;
    // All threads start before the limit is set, so that only an allocation can meet it.
    let threads = threads()?;
    threads.broadcast(|_| ());
    Sandbox::get().map_err(|error| CompileError::Broken(format!("{error:#}")))?;
    if os::CAN_LIMIT_MEMORY {
        os::limit_own_memory(job.memory)?;
    }
    threads.install(|| job.work_on(&wasm))
}

fn threads() -> io::Result<rayon::ThreadPool> {
    let count = thread::available_parallelism().map_or(1, |cores| cores.get().min(MOST_THREADS));
    rayon::ThreadPoolBuilder::new().num_threads(count).build().map_err(io::Error::other)
}

impl Job {
    fn work_on(&self, wasm: &[u8]) -> Outcome {
        let wrapped = wasm.starts_with(CORE_MODULE).then(|| wrap(wasm)).transpose();
        let output = wrapped.and_then(|wrapped| match self.task {
            Task::Wrap => Ok(wrapped.unwrap_or_else(|| wasm.to_vec())),
            Task::Compile => Sandbox::get()?.for_gates.precompile_component(wrapped.as_deref().unwrap_or(wasm)),
        });
        output.map_err(|error| match error.is::<wasmtime::OutOfMemory>() {
            true => CompileError::Memory(self.memory),
            false => CompileError::Invalid(cut(&format!("{error:#}"), LONGEST_ERROR).to_owned()),
        })
    }
}

/// This spares Rust authors a tool: wit-bindgen leaves all that is needed in the module.
fn wrap(module: &[u8]) -> wasmtime::Result<Vec<u8>> {
    let wrapped = wit_component::ComponentEncoder::default().module(module).and_then(|mut encoder| encoder.encode());
    wrapped.map_err(|error| wasmtime::format_err!("{error:#}"))
}

/// The reply is the error or `null`, and then the output.
fn reply_and_exit(outcome: Outcome) -> ! {
    _ = os::channel_to_parent().and_then(|mut parent| {
        send(&mut parent, &serde_json::to_vec(&outcome.as_ref().err())?)?;
        outcome.iter().try_for_each(|output| send(&mut parent, output))
    });
    os::exit_at_once()
}

fn receive_outcome(child: &mut impl Read) -> io::Result<Outcome> {
    Ok(match serde_json::from_slice(&receive(child)?)? {
        Some(error) => Err(error),
        None => Ok(receive(child)?),
    })
}

/// The length comes first, so that a message that was cut short is never taken for a whole one.
fn send(channel: &mut impl Write, message: &[u8]) -> io::Result<()> {
    channel.write_all(&(message.len() as u64).to_le_bytes())?;
    channel.write_all(message)
}

fn receive(channel: &mut impl Read) -> io::Result<Vec<u8>> {
    let (mut length, mut message) = ([0; 8], Vec::new());
    channel.read_exact(&mut length)?;
    let length = u64::from_le_bytes(length);
    let received = channel.take(length).read_to_end(&mut message)?;
    if received as u64 == length { Ok(message) } else { Err(io::ErrorKind::UnexpectedEof.into()) }
}
