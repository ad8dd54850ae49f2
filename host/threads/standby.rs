//! Threads that have done a job, and wait for another. The last to come is the first to go, since its stack and its
//! heap are still in the caches. tokio takes its idle threads in turn.

use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::{self, ThreadId};
use std::time::Duration;

use parking_lot::Mutex;

const PATIENCE: Duration = Duration::from_millis(100);

pub(super) type Job = Box<dyn FnOnce() + Send>;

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
            job();
            self.0.lock().push((own_id, inbox.clone()));
            next = offers.recv_timeout(PATIENCE).ok().or_else(|| {
                self.0.lock().retain(|(id, _)| *id != own_id);
                offers.try_recv().ok()
            });
        }
    }
}
