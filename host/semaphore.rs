//! Shares a bounded resource between organisations.

use std::collections::HashMap;
use std::sync::Arc;

use parking_lot::Mutex;
use tokio::sync::oneshot;

/// Whose work a call had to wait for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Load {
    /// That of its own organisation.
    Own,
    /// That of other organisations.
    Others,
}

/// A semaphore that keeps room for organisations which hold nothing, or little.
///
/// An organisation that holds some already gets more only while all together use at most three quarters. For one that
/// holds none, that bound is fifteen sixteenths. One that needs only a small amount may take whatever is free.
/// Of those that wait, the one that holds the least goes first, and one that does not fit holds up nobody.
#[derive(Clone)]
pub(crate) struct FairSemaphore(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    total: u64,
    /// An organisation that would hold no more than this may fill all of it.
    small: u64,
    used: u64,
    held: HashMap<Arc<str>, u64>,
    /// The longest waiting first.
    waiters: Vec<Waiter>,
}

struct Waiter {
    org: Arc<str>,
    amount: u64,
    grant: oneshot::Sender<Permit>,
}

/// Dropping it gives its amount back.
pub(crate) struct Permit {
    semaphore: FairSemaphore,
    org: Arc<str>,
    amount: u64,
}

impl FairSemaphore {
    pub(crate) fn new(total: u64) -> Self {
        Self(Arc::new(Mutex::new(State { total, ..State::default() })))
    }

    /// ReadCheck that are out stay valid.
    pub(crate) fn resize(&self, total: u64, small: u64) {
        self.update(|state| (state.total, state.small) = (total, small));
    }

    pub(crate) fn try_acquire(&self, org: &Arc<str>, amount: u64) -> Option<Permit> {
        let mut permit = Permit { semaphore: self.clone(), org: org.clone(), amount: 0 };
        permit.try_grow_to(amount).then_some(permit)
    }

    /// Dropping the future ends the wait.
    pub(crate) async fn acquire(&self, org: &Arc<str>, amount: u64) -> Permit {
        let (grant, granted) = oneshot::channel();
        self.update(|state| state.waiters.push(Waiter { org: org.clone(), amount, grant }));
        granted.await.expect("a waiter stays until it has its permit")
    }

    /// Whose load it is that `org` finds no room: its own if it holds most of what is in use.
    pub(crate) fn load_on(&self, org: &str) -> Load {
        let state = self.0.lock();
        if state.held_by(org) > state.used / 2 { Load::Own } else { Load::Others }
    }

    /// Changes the state, and then serves every waiter that fits.
    fn update(&self, change: impl FnOnce(&mut State)) {
        let mut state = self.0.lock();
        change(&mut state);
        state.waiters.retain(|waiter| !waiter.grant.is_closed());
        let served: Vec<Waiter> = std::iter::from_fn(|| state.serve_next()).collect();
        // If a waiter has just left, sending drops its permit, and that takes this lock.
        drop(state);
        for Waiter { org, amount, grant } in served {
            _ = grant.send(Permit { semaphore: self.clone(), org, amount });
        }
    }
}

impl State {
    fn held_by(&self, org: &str) -> u64 {
        self.held.get(org).copied().unwrap_or(0)
    }

    fn three_quarters(&self) -> u64 {
        (self.total - self.total.div_ceil(4)).max(1)
    }

    /// More than three quarters counts as that much. It could otherwise never be granted, or would keep all others out.
    fn counted(&self, amount: u64) -> u64 {
        amount.min(self.three_quarters())
    }

    fn fits(&self, org: &str, amount: u64) -> bool {
        let ceiling = match self.held_by(org) {
            held if held + amount <= self.small => self.total,
            0 => self.total - self.total / 16,
            _ => self.three_quarters(),
        };
        amount == 0 || self.used + amount <= ceiling
    }

    fn take(&mut self, org: &Arc<str>, amount: u64) {
        self.used += amount;
        *self.held.entry(org.clone()).or_default() += amount;
    }

    fn give_back(&mut self, org: &str, amount: u64) {
        self.used -= amount;
        match self.held.get_mut(org) {
            Some(held) if *held > amount => *held -= amount,
            _ => _ = self.held.remove(org),
        }
    }

    fn serve_next(&mut self) -> Option<Waiter> {
        let waiters = self.waiters.iter().enumerate();
        let fitting = waiters.filter(|(_, waiter)| self.fits(&waiter.org, self.counted(waiter.amount)));
        let (place, _) = fitting.min_by_key(|(_, waiter)| self.held_by(&waiter.org))?;
        let mut waiter = self.waiters.remove(place);
        waiter.amount = self.counted(waiter.amount);
        self.take(&waiter.org, waiter.amount);
        Some(waiter)
    }
}

impl Permit {
    /// False if there is no room now. It never waits, since two holders that wait for more could wait for each other.
    pub(crate) fn try_grow_to(&mut self, amount: u64) -> bool {
        let mut state = self.semaphore.0.lock();
        let more = state.counted(amount).saturating_sub(self.amount);
        let fits = state.fits(&self.org, more);
        if fits {
            state.take(&self.org, more);
            self.amount += more;
        }
        fits
    }
}

impl Drop for Permit {
    fn drop(&mut self) {
        self.semaphore.update(|state| state.give_back(&self.org, self.amount));
    }
}

#[cfg(test)]
mod tests {
    use std::pin::pin;

    use futures_util::poll;

    use super::*;

    fn orgs() -> [Arc<str>; 3] {
        ["a", "b", "c"].map(Arc::from)
    }

    #[test]
    fn one_organisation_leaves_a_quarter_for_the_others() {
        let (semaphore, [a, b, _]) = (FairSemaphore::new(8), orgs());
        let held: Vec<Permit> = (0..20).filter_map(|_| semaphore.try_acquire(&a, 1)).collect();
        assert_eq!(held.len(), 6);
        assert!(semaphore.try_acquire(&b, 1).is_some());
        assert_eq!([&a, &b].map(|org| semaphore.load_on(org)), [Load::Own, Load::Others]);
    }

    #[tokio::test]
    async fn a_large_waiter_delays_nobody_and_is_served_when_it_fits() {
        let (semaphore, [a, b, c]) = (FairSemaphore::new(4096), orgs());
        let running = semaphore.try_acquire(&a, 1024);
        let mut large = pin!(semaphore.acquire(&b, 4096));
        assert!(poll!(&mut large).is_pending());
        assert!(poll!(pin!(semaphore.acquire(&c, 256))).is_ready());
        drop(running);
        let _large = large.await;
        assert!(semaphore.try_acquire(&c, 256).is_some());
    }

    #[tokio::test]
    async fn the_organisation_that_holds_the_least_goes_first() {
        let (semaphore, [a, b, c]) = (FairSemaphore::new(8), orgs());
        let held = [(&a, 3), (&b, 1), (&c, 2)].map(|(org, amount)| semaphore.try_acquire(org, amount).unwrap());
        let (mut earlier, mut later) = (pin!(semaphore.acquire(&a, 2)), pin!(semaphore.acquire(&b, 2)));
        assert!(poll!(&mut earlier).is_pending() && poll!(&mut later).is_pending());
        let [_a, _b, c] = held;
        drop(c);
        assert!(poll!(&mut earlier).is_pending() && poll!(&mut later).is_ready());
    }

    #[test]
    fn a_permit_grows_only_into_free_room_and_a_small_one_into_all_of_it() {
        let (semaphore, [a, b, _]) = (FairSemaphore::new(0), orgs());
        semaphore.resize(100, 25);
        let [mut large, mut small] = [&a, &b].map(|org| semaphore.try_acquire(org, 10).unwrap());
        assert!(large.try_grow_to(65) && !large.try_grow_to(66));
        assert!(small.try_grow_to(25) && !small.try_grow_to(26));
        drop((large, small));
        assert!(semaphore.0.lock().held.is_empty());
    }
}
