//! Threads that have done a job, and wait for another. The last to come is the first to go, since its stack and its
//! heap are still in the caches. tokio takes its idle threads in turn.

use std::any::Any;
use std::cell::RefCell;
use std::sync::mpsc::{Receiver, Sender, channel};
use std::thread::{self, ThreadId};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::vigil::pause;

const PATIENCE: Duration = Duration::from_millis(100);
/// How long a roused thread spins for the job that was announced.
const ALERT_FOR: Duration = Duration::from_micros(50);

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

/// None announces a job.
type Offer = Option<Job>;

pub(super) struct Standby(Mutex<Vec<(ThreadId, Sender<Offer>)>>);

impl Standby {
    pub(super) const fn new() -> Self {
        Self(Mutex::new(Vec::new()))
    }

    /// Wakes the thread that the next job will go to.
    pub(super) fn rouse(&self) {
        if let Some((_, inbox)) = self.0.lock().last() {
            _ = inbox.send(None);
        }
    }

    /// Gives the job back if no thread is waiting.
    pub(super) fn offer(&self, job: Job) -> Result<(), Job> {
        // Under the lock, or the thread could leave in between.
        match self.0.lock().pop() {
            Some((_, inbox)) => inbox.send(Some(job)).or_else(|unsent| unsent.0.map_or(Ok(()), Err)),
            None => Err(job),
        }
    }

    /// Does `first`, and then each job that is offered soon enough.
    pub(super) fn serve(&self, first: Job) {
        let (own_id, (inbox, offers)) = (thread::current().id(), channel());
        let mut next = Some(first);
        while let Some(job) = next {
            LEFTOVERS.set(Some(Vec::new()));
            job();
            self.0.lock().push((own_id, inbox.clone()));
            drop(LEFTOVERS.take());
            next = wait_for_job(&offers).or_else(|| {
                self.0.lock().retain(|(id, _)| *id != own_id);
                offers.try_iter().flatten().next()
            });
        }
    }
}

fn wait_for_job(offers: &Receiver<Offer>) -> Option<Job> {
    let mut offer = None;
    while offer.is_none() {
        offer = offers.recv_timeout(PATIENCE).ok()?;
        let woke = Instant::now();
        while offer.is_none() && woke.elapsed() < ALERT_FOR {
            pause();
            offer = offers.try_recv().ok().flatten();
        }
    }
    offer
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
        let offer = |announcements| {
            (0..announcements).for_each(|_| standby.rouse());
            standby.offer(job()).is_ok()
        };
        let outcomes = (0..3).cycle().take_while(|_| !serving.is_finished()).map(offer);
        outcomes.filter(|is_taken| *is_taken).take(100).count()
    });
    assert_eq!(holders.try_iter().collect::<Vec<_>>(), vec![2; 1 + taken]);
    assert_eq!(Arc::strong_count(&leftover), 1);
    assert!(standby.offer(job()).is_err());
}

#[test]
fn an_announcement_is_no_job_and_hides_none() {
    let (inbox, offers) = channel();
    inbox.send(None).unwrap();
    assert!(wait_for_job(&offers).is_none());
    for offer in [None, None, Some(Box::new(|| ()) as Job)] {
        inbox.send(offer).unwrap();
    }
    assert!(wait_for_job(&offers).is_some());
}
