//! Signals, resource limits and memory, of this process and of its children.

use std::fs::File;
use std::io;
use std::os::fd::AsFd;
use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::ExitStatus;

use rustix::process::{Resource, Rlimit, Signal, getrlimit, setrlimit};
use tokio::process::Command;
use tokio::signal::unix::{SignalKind, signal};

/// Starts to listen for Ctrl-C and SIGTERM. The future is ready when either has come.
pub(crate) fn termination_signal() -> io::Result<impl Future<Output = ()>> {
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! {
            _ = interrupt.recv() => {}
            _ = terminate.recv() => {}
        }
    })
}

/// Each Ctrl-C from now on, which then no longer ends this process.
pub(crate) struct Interrupts(tokio::signal::unix::Signal);

impl Interrupts {
    pub(crate) fn listen() -> io::Result<Self> {
        signal(SignalKind::interrupt()).map(Self)
    }

    pub(crate) async fn next(&mut self) {
        self.0.recv().await;
    }
}

/// It changes when the parent ends.
pub(crate) fn parent_id() -> u32 {
    std::os::unix::process::parent_id()
}

/// As far as this process may.
pub(crate) fn raise_limit_on_open_files() {
    let maximum = getrlimit(Resource::Nofile).maximum;
    _ = setrlimit(Resource::Nofile, Rlimit { current: maximum, maximum });
}

/// Gives freed memory back to the system. glibc's allocator keeps it otherwise.
pub(crate) fn release_free_memory() {
    #[cfg(all(target_os = "linux", target_env = "gnu"))]
    #[expect(unsafe_code, reason = "neither std nor rustix has malloc_trim")]
    // SAFETY: it takes no pointer, and locks the allocator's arenas by itself.
    unsafe {
        libc::malloc_trim(0);
    }
}

/// On Linux, the path still works after an upgrade has replaced the file.
pub(crate) fn own_program() -> io::Result<PathBuf> {
    if cfg!(target_os = "linux") { Ok("/proc/self/exe".into()) } else { std::env::current_exe() }
}

/// Ctrl-C then reaches the child only through this process.
pub(crate) fn keep_from_terminal_signals(command: &mut Command) {
    command.process_group(0);
}

pub(crate) fn has_aborted(status: ExitStatus) -> bool {
    status.signal() == Some(libc::SIGABRT)
}

/// macOS does not hold a process to [`limit_own_memory`].
pub(crate) const CAN_LIMIT_MEMORY: bool = cfg!(target_os = "linux");

/// Bounds this process's memory, and keeps a crash from writing that memory to a file.
pub(crate) fn limit_own_memory(bytes: u64) -> io::Result<()> {
    // A lower limit that was inherited cannot be raised.
    let bytes = bytes.min(getrlimit(Resource::Data).maximum.unwrap_or(u64::MAX));
    setrlimit(Resource::Data, Rlimit { current: Some(bytes), maximum: Some(bytes) })?;
    Ok(setrlimit(Resource::Core, Rlimit { current: Some(0), maximum: Some(0) })?)
}

/// Gives standard output as a file. What anything else prints from then on is discarded.
#[cfg(feature = "duckdb")]
pub(crate) fn take_stdout() -> io::Result<File> {
    let output = File::from(io::stdout().as_fd().try_clone_to_owned()?);
    rustix::stdio::dup2_stdout(File::options().write(true).open("/dev/null")?)?;
    Ok(output)
}

/// Ends this process without running any library's clean-up.
pub(crate) fn exit_at_once() -> ! {
    _ = rustix::process::kill_process(rustix::process::getpid(), Signal::KILL);
    std::process::abort()
}
