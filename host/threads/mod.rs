//! Threads for work that must not run on the caller's async runtime.
//!
//! The pools are our own, because an embedder's has small stacks and waits for its tasks at exit.

mod standby;
mod vigil;

use std::cell::Cell;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::OnceLock;

use tokio::runtime::{Builder, Runtime};
use tokio::sync::oneshot;
use tokio::task::JoinHandle;

use standby::Standby;
pub(crate) use standby::free_after_job;
use vigil::Vigil;

const MIB: usize = 1024 * 1024;

/// For guests and parsing. Admission bounds their number, and only touched stack is resident.
pub(crate) static WORKERS: Pool = Pool::new("sqlcordon-work", 4096, 64 * MIB);

/// For freeing and preparing instances. Apart, so that one call after another finds the same worker, and its caches warm.
pub(crate) static CHORES: Pool = Pool::new("sqlcordon-chore", 4096, 8 * MIB);

/// For an embedder's code, apart, so that some which blocks for ever cannot starve queries.
pub(crate) static CONSULTANTS: Pool = Pool::new("sqlcordon-ask", 64, 2 * MIB);

thread_local! {
    /// The name of the pool that this thread belongs to.
    static POOL: Cell<&'static str> = const { Cell::new("") };
}

/// Starts threads on demand, and ends them when they have been idle for a while.
pub(crate) struct Pool {
    name: &'static str,
    most_threads: usize,
    stack_bytes: usize,
    runtime: OnceLock<Runtime>,
    standby: Standby,
    vigil: Vigil,
}

impl Pool {
    const fn new(name: &'static str, most_threads: usize, stack_bytes: usize) -> Self {
        Self { name, most_threads, stack_bytes, runtime: OnceLock::new(), standby: Standby::new(), vigil: Vigil::new() }
    }

    pub(crate) fn spawn<T: Send + 'static>(&self, work: impl FnOnce() -> T + Send + 'static) -> JoinHandle<T> {
        let runtime = self.runtime.get_or_init(|| {
            let name = self.name;
            Builder::new_current_thread()
                .thread_name(name)
                .on_thread_start(move || POOL.set(name))
                .max_blocking_threads(self.most_threads)
                .thread_stack_size(self.stack_bytes)
                .build()
                .expect("a runtime without drivers needs nothing from the system")
        });
        runtime.spawn_blocking(work)
    }

    /// Like [`Self::spawn`], but a panic goes on in the caller. A thread of the pool does the work itself.
    pub(crate) async fn run<T: Send + 'static>(&'static self, work: impl FnOnce() -> T + Send + 'static) -> T {
        if self.is_current() {
            return work();
        }
        let (report, outcome) = oneshot::channel();
        let job = Box::new(move || _ = report.send(catch_unwind(AssertUnwindSafe(work))));
        if let Err(job) = self.standby.offer(job) {
            self.spawn(|| self.standby.serve(job));
        }
        self.vigil.keep(|| !outcome.is_empty()).await;
        outcome.await.expect("every job is done").unwrap_or_else(|panic| resume_unwind(panic))
    }

    /// Lets a thread wake up while the caller prepares its job, unless jobs are long or cores scarce.
    #[cfg_attr(not(feature = "mcp"), expect(dead_code))]
    pub(crate) fn expect_job(&self) {
        if self.vigil.will_be_kept() {
            self.standby.rouse();
        }
    }

    pub(crate) fn is_current(&self) -> bool {
        POOL.get() == self.name
    }

    /// Frees something large without making the caller wait for it.
    pub(crate) fn discard(&self, garbage: impl Send + 'static) {
        self.spawn(move || drop(garbage));
    }
}
