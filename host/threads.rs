//! Threads for work that must not run on the caller's async runtime.
//!
//! The pools are our own, because an embedder's has small stacks and waits for its tasks at exit.

use std::panic::resume_unwind;
use std::sync::OnceLock;

use tokio::runtime::{Builder, Handle, Runtime};
use tokio::task::JoinHandle;

const MIB: usize = 1024 * 1024;

/// For guests and parsing, which need deep stacks. Only the part of a stack that is used takes memory.
pub(crate) static WORKERS: ThreadPool = ThreadPool::new("sqlcordon-work", 4096, 64 * MIB);

/// For file I/O, and for freeing what is large.
pub(crate) static BACKGROUND: ThreadPool = ThreadPool::new("sqlcordon-back", 4096, 8 * MIB);

/// For an embedder's code. It has a pool of its own, so that queries still run if that code blocks for ever.
pub(crate) static CALLBACKS: ThreadPool = ThreadPool::new("sqlcordon-call", 1024, 2 * MIB);

/// Starts threads on demand, and ends them when they have been idle for a while.
pub(crate) struct ThreadPool {
    name: &'static str,
    most_threads: usize,
    stack_bytes: usize,
    runtime: OnceLock<Runtime>,
}

impl ThreadPool {
    const fn new(name: &'static str, most_threads: usize, stack_bytes: usize) -> Self {
        Self { name, most_threads, stack_bytes, runtime: OnceLock::new() }
    }

    /// For a caller that may block, and lacks the stack of these threads.
    pub(crate) fn block_on<T: Send>(&self, work: impl FnOnce() -> T + Send) -> T {
        std::thread::scope(|scope| {
            let thread = std::thread::Builder::new().stack_size(self.stack_bytes).spawn_scoped(scope, work);
            thread.expect("a thread can be started").join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))
        })
    }

    pub(crate) fn spawn<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
        let runtime = self.runtime.get_or_init(|| {
            Builder::new_current_thread()
                .thread_name(self.name)
                .max_blocking_threads(self.most_threads)
                .thread_stack_size(self.stack_bytes)
                .build()
                .expect("a runtime without drivers needs nothing from the system")
        });
        runtime.spawn_blocking(work)
    }

    /// Waits for `work`, and passes a panic on to the caller.
    pub(crate) async fn run<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> T {
        // The pool's own runtime runs no tasks and has no timers, so an embedder's gate is given the caller's.
        let runtime = Handle::current();
        let running = self.spawn(move || {
            let _entered = runtime.enter();
            work()
        });
        running.await.unwrap_or_else(|failure| resume_unwind(failure.into_panic()))
    }

    /// Frees something so large that freeing it could make a call miss its deadline.
    pub(crate) fn discard(&self, garbage: impl Send + 'static) {
        self.spawn(move || drop(garbage));
    }
}
