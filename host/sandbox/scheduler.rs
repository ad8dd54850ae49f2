//! Shares the cores equally between organisations, by pausing their SQLite guests.
//!
//! This is fair queueing. Each organisation has a virtual time, which grows with the time that its guests spend on
//! cores. The guest whose organisation has the earliest runs next.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio::sync::oneshot;

use super::Sandbox;
use crate::limits::{Stop, Stopped};
use crate::semaphore::Load;

/// A guest keeps its core this long, unless a new query wants it.
const TIME_SLICE: Duration = Duration::from_millis(2);
/// A query counts as new until it has run this long.
const NEW_QUERY: Duration = Duration::from_millis(4);
/// An organisation that was idle starts this far before the busy ones.
const IDLE_CREDIT: Duration = Duration::from_millis(10);
/// A query that is no longer new ranks this much later.
const OLD_QUERY_PENALTY: Duration = Duration::from_millis(10);

#[derive(Clone)]
pub(crate) struct Scheduler(Arc<Mutex<State>>);

#[derive(Default)]
struct State {
    free_cores: usize,
    /// The virtual time that the busy organisations have reached. It never goes back.
    clock: Duration,
    /// Those with a job, and idle ones whose recent time still counts.
    orgs: HashMap<Arc<str>, Org>,
    waiters: Vec<Waiter>,
    last_id: u64,
}

#[derive(Default)]
struct Org {
    virtual_time: Duration,
    jobs: usize,
}

struct Waiter {
    id: u64,
    org: Arc<str>,
    has_run: Duration,
    resume: oneshot::Sender<()>,
}

/// One guest's claim on the cores. Dropping it frees its core.
pub(crate) struct Job {
    scheduler: Scheduler,
    id: u64,
    org: Arc<str>,
    has_run: Duration,
    /// While it has a core: since when it has had it, and up to when that time is counted.
    running: Option<(Instant, Instant)>,
    has_waited: bool,
    /// How long it has waited for a core since this was last reset.
    pub(crate) paused: Duration,
    /// Whose guests it last waited for.
    pub(crate) paused_by: Load,
}

impl Scheduler {
    pub(crate) fn new(cores: usize) -> Self {
        Self(Arc::new(Mutex::new(State { free_cores: cores, ..State::default() })))
    }

    /// The job gets a core at its first [`Job::take_turn`].
    pub(crate) fn add_job(&self, org: &Arc<str>) -> Job {
        let mut state = self.0.lock();
        state.last_id += 1;
        state.orgs.entry(org.clone()).or_default().jobs += 1;
        let (scheduler, id, org) = (self.clone(), state.last_id, org.clone());
        Job {
            scheduler,
            id,
            org,
            has_run: Duration::ZERO,
            running: None,
            has_waited: false,
            paused: Duration::ZERO,
            paused_by: Load::Own,
        }
    }
}

impl Job {
    /// Gives the core away if another job is due, and blocks until this one has a core or `stop` fires.
    pub(crate) fn take_turn(&mut self, stop: &Stop) -> Result<(), Stopped> {
        let Some(resumed) = self.wait_if_due(Instant::now()) else { return Ok(()) };
        let began = Instant::now();
        // A running guest looks for waiters only at a tick.
        let _ticking = Sandbox::get().map(|sandbox| sandbox.keep_ticking(began));
        let outcome = stop.block_on(resumed);
        self.paused += began.elapsed();
        outcome.map(|_| self.resume(Instant::now()))
    }

    /// None if it may run.
    fn wait_if_due(&mut self, now: Instant) -> Option<oneshot::Receiver<()>> {
        let scheduler = self.scheduler.clone();
        let mut state = scheduler.0.lock();
        self.count_time(&mut state, now);
        match self.running {
            Some((since, _)) if state.has_waiter_before(self, now - since) => state.free_core(),
            Some(_) => return None,
            None if state.free_cores > 0 => {
                state.free_cores -= 1;
                self.resume(now);
                return None;
            }
            None => {}
        }
        let (resume, resumed) = oneshot::channel();
        state.waiters.push(Waiter { id: self.id, org: self.org.clone(), has_run: self.has_run, resume });
        (self.running, self.has_waited, self.paused_by) = (None, true, state.load_on(&self.org));
        Some(resumed)
    }

    fn resume(&mut self, now: Instant) {
        self.running = Some((now, now));
    }

    fn count_time(&mut self, state: &mut State, now: Instant) {
        if let Some((_, counted)) = &mut self.running {
            let time = now - std::mem::replace(counted, now);
            self.has_run += time;
            state.charge(&self.org, time);
        }
    }
}

impl Drop for Job {
    fn drop(&mut self) {
        let scheduler = self.scheduler.clone();
        let mut state = scheduler.0.lock();
        self.count_time(&mut state, Instant::now());
        match state.waiters.iter().position(|waiter| waiter.id == self.id) {
            Some(place) => _ = state.waiters.remove(place),
            // A job that was stopped while it waited may have been given a core at the same moment.
            None if self.running.is_some() || self.has_waited => state.free_core(),
            None => {}
        }
        state.orgs.entry(self.org.clone()).or_default().jobs -= 1;
        let clock = state.clock;
        state.orgs.retain(|_, org| org.jobs > 0 || org.virtual_time + IDLE_CREDIT > clock);
    }
}

impl State {
    /// It is never far behind the clock, so that no organisation saves up time while it is idle.
    fn virtual_time(&self, org: &str) -> Duration {
        self.orgs[org].virtual_time.max(self.clock.saturating_sub(IDLE_CREDIT))
    }

    fn charge(&mut self, org: &Arc<str>, time: Duration) {
        let reached = self.virtual_time(org) + time;
        self.orgs.entry(org.clone()).or_default().virtual_time = reached;
        let earliest_waiting = self.waiters.iter().map(|waiter| self.virtual_time(&waiter.org)).min();
        self.clock = self.clock.max(earliest_waiting.unwrap_or(reached));
    }

    /// The lowest runs first. Within an organisation, that is the job which has run the least.
    fn rank(&self, org: &str, has_run: Duration) -> (Duration, Duration) {
        let penalty = if has_run < NEW_QUERY { Duration::ZERO } else { OLD_QUERY_PENALTY };
        (self.virtual_time(org) + penalty, has_run)
    }

    fn next_waiter(&self) -> Option<usize> {
        (0..self.waiters.len()).min_by_key(|place| self.rank(&self.waiters[*place].org, self.waiters[*place].has_run))
    }

    fn has_waiter_before(&self, job: &Job, time_on_core: Duration) -> bool {
        self.next_waiter().map(|place| &self.waiters[place]).is_some_and(|next| {
            (time_on_core >= TIME_SLICE || (next.has_run.is_zero() && job.has_run >= NEW_QUERY))
                && self.rank(&next.org, next.has_run) < self.rank(&job.org, job.has_run)
        })
    }

    fn free_core(&mut self) {
        match self.next_waiter() {
            Some(place) => _ = self.waiters.remove(place).resume.send(()),
            None => self.free_cores += 1,
        }
    }

    /// The load is the organisation's own if it has more jobs than there are busy organisations.
    fn load_on(&self, org: &str) -> Load {
        let busy_orgs = self.orgs.values().filter(|org| org.jobs > 0).count();
        if self.orgs[org].jobs > busy_orgs { Load::Own } else { Load::Others }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const TICK: Duration = Duration::from_millis(1);

    /// Stands in for guests and the timer, on a clock of its own.
    struct Simulation {
        scheduler: Scheduler,
        now: Instant,
        jobs: Vec<(Job, Option<oneshot::Receiver<()>>)>,
    }

    impl Simulation {
        fn new(cores: usize) -> Self {
            Self { scheduler: Scheduler::new(cores), now: Instant::now(), jobs: Vec::new() }
        }

        fn add(&mut self, org: &str, jobs: usize) {
            for _ in 0..jobs {
                let mut job = self.scheduler.add_job(&org.into());
                let wait = job.wait_if_due(self.now);
                self.jobs.push((job, wait));
            }
        }

        fn run(&mut self, ticks: usize) {
            for _ in 0..ticks {
                self.now += TICK;
                for (job, wait) in self.jobs.iter_mut().filter(|(_, wait)| wait.is_none()) {
                    *wait = job.wait_if_due(self.now);
                }
                for (job, wait) in &mut self.jobs {
                    wait.take_if(|resumed| resumed.try_recv().is_ok()).inspect(|_| job.resume(self.now));
                }
            }
        }

        fn milliseconds_of(&self, org: &str) -> u128 {
            self.jobs.iter().filter(|(job, _)| *job.org == *org).map(|(job, _)| job.has_run.as_millis()).sum()
        }
    }

    #[test]
    fn organisations_get_equal_time_however_many_queries_they_have_or_had() {
        let mut host = Simulation::new(2);
        host.add("many", 8);
        host.run(1000);
        host.add("few", 2);
        host.add("one", 1);
        host.run(3000);
        for time in [host.milliseconds_of("many") - 2000, host.milliseconds_of("few"), host.milliseconds_of("one")] {
            assert!(time.abs_diff(2000) < 50, "{time}");
        }
        assert_eq!([0, 10].map(|place| host.jobs[place].0.paused_by), [Load::Own, Load::Others]);
    }

    #[test]
    fn a_new_query_runs_at_the_next_tick() {
        let mut host = Simulation::new(2);
        (0..50).for_each(|org| host.add(&org.to_string(), 4));
        host.run(2000);
        for org in ["new", "7"] {
            host.add(org, 1);
            host.run(1);
            assert!(host.jobs.last().unwrap().0.running.is_some(), "{org}");
        }
    }

    #[test]
    fn jobs_that_end_while_they_wait_or_run_give_all_cores_back() {
        let mut host = Simulation::new(2);
        host.add("a", 5);
        host.run(7);
        host.jobs.clear();
        assert_eq!(host.scheduler.0.lock().free_cores, 2);
    }
}
