//! Threads that have done a job, and wait for another. The last to come is the first to go, since its stack and its
//! heap are still in the caches. tokio takes its idle threads in turn.

use std::any::Any;
use std::cell::RefCell;
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::{self, ThreadId};
use std::time::Duration;

use parking_lot::Mutex;

const PATIENCE: Duration = Duration::from_millis(100);

pub(super) type Job = Box<dyn FnOnce() + Send>;

thread_local! {
    /// None unless this thread is doing a job.
    static LEFTOVERS: RefCell<Option<Vec<Box<dyn Any>>>> = const { RefCell::new(None) };
}

/// Frees `leftover` once this thread has reported its job, so that no caller waits for that. Outside a job, at once.
pub(crate) fn free_after_job(leftover: impl Any) {
    LEFTOVERS.with_borrow_mut(|leftovers| {
        if let Some(leftovers) = leftovers {
            leftovers.push(Box::new(leftover));
        }
    });
}

pub(super) struct Standby(Mutex<Vec<(ThreadId, SyncSender<Job>)>>);

impl Standby {
    pub(super) const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    /// Gives the job back if no thread is waiting.
    pub(super) fn offer(&self, job: Job) -> Result<(), Job> {
        // Under the lock, or the thread could leave in between.
        match self.0.lock().pop() {
            Some((_, inbox)) => inbox.send(job).map_err(|unsent| unsent.0),
            None => Err(job),
        }
    }

    /// Does `first`, and then each job that is offered soon enough.
    pub(super) fn serve(&self, first: Job) {
        let (own_id, (inbox, offers)) = (thread::current().id(), sync_channel(1));
        let mut next = Some(first);
        while let Some(job) = next {
            LEFTOVERS.set(Some(Vec::new()));
            job();
            self.0.lock().push((own_id, inbox.clone()));
            drop(LEFTOVERS.take());
            next = offers.recv_timeout(PATIENCE).ok().or_else(|| {
                self.0.lock().retain(|(id, _)| *id != own_id);
                offers.try_recv().ok()
            });
        }
    }
}

#[test]
fn a_leftover_outlasts_its_job_and_no_offered_job_is_lost() {
    use std::sync::Arc;

    let (standby, leftover) = (Standby::new(), Arc::new(()));
    let (report, holders) = std::sync::mpsc::channel();
    let job = || -> Job {
        let (leftover, report) = (Arc::downgrade(&leftover), report.clone());
        Box::new(move || {
            free_after_job(leftover.upgrade());
            report.send(leftover.strong_count()).unwrap();
        })
    };
    let first = standby.offer(job()).expect_err("no thread is waiting");
    let taken = thread::scope(|scope| {
        let serving = scope.spawn(|| standby.serve(first));
        let outcomes = std::iter::from_fn(|| (!serving.is_finished()).then(|| standby.offer(job()).is_ok()));
        outcomes.filter(|is_taken| *is_taken).take(100).count()
    });
    assert_eq!(holders.try_iter().collect::<Vec<_>>(), vec![2; 1 + taken]);
    assert_eq!(Arc::strong_count(&leftover), 1);
    assert!(standby.offer(job()).is_err());
}
