//! Decides which calls run now, so that no organisation can crowd out another.
//!
//! Each organisation has slots and a queue of its own. What all share is in [`Resources`].

mod capacity;

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::envelope::{Refusal, RefusalKind};
pub use capacity::Capacity;
pub(crate) use capacity::Resources;

/// With this much unconfirmed work on one datasource, more calls would only add to it.
const MOST_ABANDONED: usize = 8;

#[derive(Clone, Default)]
pub(crate) struct Admission(Arc<Mutex<HashMap<Arc<str>, Org>>>);

/// It is kept only while it has a call.
#[derive(Default)]
struct Org {
    running: u64,
    queue: VecDeque<Waiter>,
    /// The datasource of each abandoned call.
    abandoned: Vec<Arc<str>>,
}

struct Waiter {
    max_concurrent: u64,
    admit: oneshot::Sender<Slot>,
}

/// What a call asks for, and the bounds that hold for it.
pub(crate) struct SlotRequest<'a> {
    pub(crate) org: &'a Arc<str>,
    pub(crate) datasource: &'a str,
    pub(crate) max_concurrent: u64,
    pub(crate) max_queued: usize,
}

impl Admission {
    /// Waits for a slot. Dropping the future leaves the queue.
    pub(crate) async fn admit(&self, request: SlotRequest<'_>) -> Result<Slot, Refusal> {
        let (admit, admitted) = oneshot::channel();
        self.update(request.org, |org| org.enqueue(&request, admit))?;
        let mut waiting = Waiting { admission: self, org: request.org, admitted };
        (&mut waiting.admitted).await.map_err(|_| Refusal::internal())
    }

    /// Changes an organisation's state, and then starts each of its calls that can start.
    fn update<T>(&self, name: &Arc<str>, change: impl FnOnce(&mut Org) -> T) -> T {
        let mut orgs = self.0.lock();
        let org = orgs.entry(name.clone()).or_default();
        org.queue.retain(|waiter| !waiter.admit.is_closed());
        let result = change(org);
        let started: Vec<Waiter> = std::iter::from_fn(|| org.start_next()).collect();
        if org.running == 0 && org.abandoned.is_empty() {
            orgs.remove(name);
        }
        // If a waiter has just left, sending drops its slot, and that takes this lock.
        drop(orgs);
        for waiter in started {
            _ = waiter.admit.send(Slot { admission: self.clone(), org: name.clone() });
        }
        result
    }
}

impl Org {
    fn enqueue(&mut self, request: &SlotRequest<'_>, admit: oneshot::Sender<Slot>) -> Result<(), Refusal> {
        if self.abandoned.iter().filter(|datasource| ***datasource == *request.datasource).count() >= MOST_ABANDONED {
            let reason = format!("the datasource has not confirmed that {MOST_ABANDONED} earlier queries stopped");
            return Err(Refusal::new(RefusalKind::Saturated, reason, "It may be unreachable. Try again in a minute."));
        }
        if self.queue.len() >= request.max_queued {
            let reason = format!("your queue is full; calls running: {}, waiting: {}", self.running, self.queue.len());
            let remediation = "Wait for your earlier calls to finish, then send this one again.";
            return Err(Refusal::new(RefusalKind::Saturated, reason, remediation));
        }
        self.queue.push_back(Waiter { max_concurrent: request.max_concurrent, admit });
        Ok(())
    }

    fn start_next(&mut self) -> Option<Waiter> {
        let next = self.queue.pop_front_if(|next| self.running < next.max_concurrent)?;
        self.running += 1;
        Some(next)
    }
}

/// A call that leaves the queue may have been all that held up the next one.
struct Waiting<'a> {
    admission: &'a Admission,
    org: &'a Arc<str>,
    admitted: oneshot::Receiver<Slot>,
}

impl Drop for Waiting<'_> {
    fn drop(&mut self) {
        self.admitted.close();
        self.admission.update(self.org, |_| {});
    }
}

/// The right to run. It is held until the call's work has ended.
pub(crate) struct Slot {
    admission: Admission,
    org: Arc<str>,
}

impl Slot {
    /// Gives the slot up, for work that may still be running on `datasource`.
    pub(crate) fn abandon(self, datasource: Arc<str>) -> Abandoned {
        self.admission.update(&self.org, |org| org.abandoned.push(datasource.clone()));
        Abandoned { admission: self.admission.clone(), org: self.org.clone(), datasource }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.admission.update(&self.org, |org| org.running -= 1);
    }
}

/// Counts as abandoned work until it is dropped.
pub(crate) struct Abandoned {
    admission: Admission,
    org: Arc<str>,
    datasource: Arc<str>,
}

impl Drop for Abandoned {
    fn drop(&mut self) {
        self.admission.update(&self.org, |org| {
            let place = org.abandoned.iter().position(|datasource| *datasource == self.datasource);
            place.map(|place| org.abandoned.swap_remove(place))
        });
    }
}

#[cfg(test)]
mod tests;
