//! Decides which calls run now, so that no organisation can crowd out another.

mod capacity;

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;

use crate::envelope::{Refusal, RefusalKind};
pub use capacity::Capacity;
use capacity::Load;

/// With this much work of unknown fate on one datasource, more would only add to it.
const MOST_ABANDONED: usize = 8;

/// What a call asks for.
#[derive(Clone, Debug)]
pub(crate) struct Ticket {
    pub(crate) org: Arc<str>,
    pub(crate) datasource: Arc<str>,
    pub(crate) max_concurrent: u64,
    /// The memory that the call may take on this machine, if its engine runs here.
    pub(crate) guest_memory: Option<u64>,
}

/// Calls, by their state.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Census {
    pub(crate) running: usize,
    pub(crate) queued: usize,
    pub(crate) abandoned: usize,
}

#[derive(Clone, Default)]
pub(crate) struct Admission(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    capacity: Capacity,
    load: Load,
    /// Only those with a call running or waiting.
    tenants: BTreeMap<Arc<str>, Tenant>,
    abandoned: BTreeMap<(Arc<str>, Arc<str>), usize>,
    arrivals: u64,
}

#[derive(Default)]
struct Tenant {
    running: u64,
    queue: VecDeque<Waiter>,
}

struct Waiter {
    arrival: u64,
    ticket: Ticket,
    admit: oneshot::Sender<Slot>,
}

impl Admission {
    pub(crate) fn set_capacity(&self, capacity: Capacity) {
        self.update(|state| state.capacity = capacity);
    }

    pub(crate) fn census(&self) -> Census {
        let state = self.0.lock();
        Census {
            running: state.tenants.values().map(|tenant| tenant.running as usize).sum(),
            queued: state.tenants.values().map(|tenant| tenant.queue.len()).sum(),
            abandoned: state.abandoned.values().sum(),
        }
    }

    /// Waits for a slot. Dropping the future leaves the queue.
    pub(crate) async fn admit(&self, ticket: Ticket) -> Result<Slot, Refusal> {
        let org = ticket.org.clone();
        let (admit, mut admitted) = oneshot::channel();
        let arrival = self.update(|state| state.enqueue(ticket, admit))?;
        if let Ok(slot) = admitted.try_recv() {
            return Ok(slot);
        }
        let _place = Place { admission: self, org, arrival };
        admitted.await.map_err(|_| Refusal::internal())
    }

    /// Changes the state, then starts every call that can start.
    fn update<T>(&self, change: impl FnOnce(&mut State) -> T) -> T {
        let mut state = self.0.lock();
        let result = change(&mut state);
        let started: Vec<(Waiter, Load)> = std::iter::from_fn(|| state.start_next()).collect();
        state.tenants.retain(|_, tenant| tenant.running > 0 || !tenant.queue.is_empty());
        // A slot whose caller has just left is dropped at once, which takes the lock.
        drop(state);
        for (waiter, load) in started {
            _ = waiter.admit.send(Slot { admission: self.clone(), ticket: waiter.ticket, load });
        }
        result
    }
}

impl State {
    fn enqueue(&mut self, ticket: Ticket, admit: oneshot::Sender<Slot>) -> Result<u64, Refusal> {
        if self.abandoned.get(&(ticket.org.clone(), ticket.datasource.clone())) >= Some(&MOST_ABANDONED) {
            let reason = format!("the datasource has not confirmed that {MOST_ABANDONED} earlier queries stopped");
            return Err(Refusal::new(RefusalKind::Saturated, reason, "It may be unreachable. Try again in a minute."));
        }
        let tenant = self.tenants.entry(ticket.org.clone()).or_default();
        if tenant.queue.len() >= self.capacity.max_queued {
            let reason =
                format!("your queue is full; calls running: {}, waiting: {}", tenant.running, tenant.queue.len());
            let remediation = "Wait for your earlier calls to finish, then send this one again.";
            return Err(Refusal::new(RefusalKind::Saturated, reason, remediation));
        }
        self.arrivals += 1;
        tenant.queue.push_back(Waiter { arrival: self.arrivals, ticket, admit });
        Ok(self.arrivals)
    }

    /// The organisation with the fewest running calls goes first, and among equals the longest waiting.
    fn start_next(&mut self) -> Option<(Waiter, Load)> {
        let mut ready: Vec<&mut Tenant> = (self.tenants.values_mut())
            .filter(|tenant| tenant.queue.front().is_some_and(|next| tenant.running < next.ticket.max_concurrent))
            .collect();
        ready.sort_by_key(|tenant| (tenant.running, tenant.queue[0].arrival));
        // Once an organisation is waiting for its first slot, smaller calls must not keep passing it.
        let mut host_is_full = false;
        for tenant in ready {
            let load = self.capacity.load_of(tenant.queue[0].ticket.guest_memory);
            if load.is_none() || (!host_is_full && self.capacity.admits(self.load + load, tenant.running == 0)) {
                self.load = self.load + load;
                tenant.running += 1;
                return tenant.queue.pop_front().map(|waiter| (waiter, load));
            }
            host_is_full |= tenant.running == 0;
        }
        None
    }
}

/// A place in a queue.
struct Place<'a> {
    admission: &'a Admission,
    org: Arc<str>,
    arrival: u64,
}

impl Drop for Place<'_> {
    fn drop(&mut self) {
        self.admission.update(|state| {
            if let Some(tenant) = state.tenants.get_mut(&self.org) {
                tenant.queue.retain(|waiter| waiter.arrival != self.arrival);
            }
        });
    }
}

/// The right to run. Whoever owns the running work holds it.
pub(crate) struct Slot {
    admission: Admission,
    ticket: Ticket,
    load: Load,
}

impl Slot {
    /// Gives the slot up for work that may still be running somewhere.
    pub(crate) fn abandon(self) -> Abandoned {
        let key = (self.ticket.org.clone(), self.ticket.datasource.clone());
        *self.admission.0.lock().abandoned.entry(key.clone()).or_default() += 1;
        Abandoned { admission: self.admission.clone(), key }
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.admission.update(|state| {
            state.load = state.load - self.load;
            if let Some(tenant) = state.tenants.get_mut(&self.ticket.org) {
                tenant.running -= 1;
            }
        });
    }
}

/// Counts as abandoned work until it is dropped.
pub(crate) struct Abandoned {
    admission: Admission,
    key: (Arc<str>, Arc<str>),
}

impl Drop for Abandoned {
    fn drop(&mut self) {
        self.admission.0.lock().abandoned.retain(|key, count| {
            *count -= usize::from(*key == self.key);
            *count > 0
        });
    }
}

#[cfg(test)]
mod tests;
