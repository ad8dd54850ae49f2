//! Holds organisations to their rates and quotas. It counts in memory, and [`Syncer`] keeps the store up to date.

use std::collections::{BTreeMap, HashMap};
use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use jiff::Timestamp;
use parking_lot::Mutex;
use serde::Serialize;

use super::counts::{Amounts, Counts};
use super::sync::{SYNC_EVERY, Syncer};
use super::{Store, Unavailable};
use crate::config::{Per, Quota, Rate};
use crate::envelope::{Refusal, RefusalKind};
use crate::health::Health;

/// An account that has had no call for this long is dropped, and read from the store when it is next needed.
const LONGEST_IDLE: Duration = Duration::from_secs(3600);
const SWEEP_EVERY: Duration = Duration::from_secs(60);

/// What an organisation may still use in the current period. An amount that its quota does not bound is absent.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct QuotaLeft {
    /// The quota's period.
    pub per: Per,
    /// When the next period starts, in UTC, such as `2026-02-01T00:00:00Z`.
    pub resets_at: String,
    /// Calls.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub calls_left: Option<u64>,
    /// Milliseconds of run time, rounded up.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub run_ms_left: Option<u64>,
    /// Fuel.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub fuel_left: Option<u64>,
}

pub(crate) struct Meter {
    state: Arc<Mutex<State>>,
    /// Without a store, usage lasts as long as the process.
    syncer: Option<Syncer>,
}

pub(super) struct State {
    /// Of the organisations that have a rate or a quota.
    pub(super) accounts: HashMap<Arc<str>, Account>,
    /// What the store has yet to be given.
    pub(super) unsent: BTreeMap<Arc<str>, Counts>,
    swept: Instant,
}

pub(super) struct Account {
    /// What the store had, and what this host has counted since.
    pub(super) used: Counts,
    /// When the store was last asked.
    pub(super) read: Option<Instant>,
    /// When the rate will allow a full burst again.
    rested_at: Instant,
    last_call: Instant,
    has_quota: bool,
}

impl Meter {
    pub(crate) fn start(store: Option<Arc<Store>>) -> io::Result<Self> {
        let state = State { accounts: HashMap::new(), unsent: BTreeMap::new(), swept: Instant::now() };
        let state = Arc::new(Mutex::new(state));
        Ok(Self { syncer: store.map(|store| Syncer::start(store, state.clone())).transpose()?, state })
    }

    /// Before a call joins the queue. One that is refused here uses up nothing.
    pub(crate) async fn check(&self, org: &Arc<str>, rate: Option<Rate>, quota: Option<Quota>) -> Result<(), Refusal> {
        if let Some(quota) = quota {
            self.refresh(org).await?;
            self.state.lock().account(org).check(quota)?;
        }
        rate.map_or(Ok(()), |rate| self.state.lock().account(org).take_turn(rate))
    }

    /// When a call has got its slot. Others may have used up the quota while it waited.
    pub(crate) async fn charge_call(&self, org: &Arc<str>, quota: Option<Quota>) -> Result<(), Refusal> {
        if quota.is_some() {
            self.refresh(org).await?;
        }
        let mut state = self.state.lock();
        quota.map_or(Ok(()), |quota| state.account(org).check(quota))?;
        self.add(&mut state, org, Amounts { calls: 1, ..Amounts::default() });
        Ok(())
    }

    pub(crate) fn charge(&self, org: &Arc<str>, amounts: Amounts) {
        self.add(&mut self.state.lock(), org, amounts);
    }

    pub(crate) async fn left_of(&self, org: &Arc<str>, quota: Quota) -> Result<QuotaLeft, Unavailable> {
        self.refresh(org).await?;
        Ok(self.state.lock().account(org).left_of(quota, Timestamp::now()))
    }

    /// Waits until the store has all that was charged so far, unless it is down.
    pub(crate) async fn flush(&self) {
        if let Some(syncer) = &self.syncer {
            syncer.flush().await;
        }
    }

    pub(crate) fn health(&self) -> Option<&Health> {
        self.syncer.as_ref().map(|syncer| &*syncer.health)
    }

    fn add(&self, state: &mut State, org: &Arc<str>, amounts: Amounts) {
        let counts = || Counts::at(Timestamp::now(), amounts);
        if let Some(account) = state.accounts.get_mut(org) {
            account.used.add(&counts());
        }
        if self.syncer.is_some() {
            state.unsent.entry(org.clone()).or_default().add(&counts());
        }
    }

    /// Learns what other hosts have charged. While the store is down, the last figures hold for its grace.
    async fn refresh(&self, org: &Arc<str>) -> Result<(), Unavailable> {
        let Some(syncer) = &self.syncer else { return Ok(()) };
        let last_read = || self.state.lock().account(org).read;
        if last_read().is_none_or(|time| time.elapsed() > SYNC_EVERY) && syncer.health.is_up() {
            syncer.read(org).await;
        }
        (last_read().is_some() && syncer.is_within_grace()).then_some(()).ok_or(Unavailable)
    }
}

impl State {
    fn account(&mut self, org: &Arc<str>) -> &mut Account {
        let now = Instant::now();
        if now - self.swept > SWEEP_EVERY {
            // Usage that no store has would be lost.
            let is_only_copy = |account: &Account| {
                account.has_quota
                    && account.read.is_none()
                    && account.used.during(Per::Month, Timestamp::now()).calls > 0
            };
            self.accounts.retain(|_, account| now - account.last_call < LONGEST_IDLE || is_only_copy(account));
            self.swept = now;
        }
        let new = || Account { used: Counts::default(), read: None, rested_at: now, last_call: now, has_quota: false };
        let account = self.accounts.entry(org.clone()).or_insert_with(new);
        account.last_call = now;
        account
    }
}

impl Account {
    fn left_of(&self, quota: Quota, now: Timestamp) -> QuotaLeft {
        let used = self.used.during(quota.per, now);
        let left = |most: u64, used: i64| most.saturating_sub(used.max(0).cast_unsigned());
        let run_us = quota.run_time.map(|time| time.0.as_micros().try_into().unwrap_or(u64::MAX));
        QuotaLeft {
            per: quota.per,
            resets_at: quota.per.around(now)[1].to_string(),
            calls_left: quota.calls.map(|most| left(most, used.calls)),
            run_ms_left: run_us.map(|most| left(most, used.run_us).div_ceil(1000)),
            fuel_left: quota.fuel.map(|most| left(most, used.fuel)),
        }
    }

    fn check(&mut self, quota: Quota) -> Result<(), Refusal> {
        self.has_quota = true;
        let now = Timestamp::now();
        let left = self.left_of(quota, now);
        let amount = match (quota.calls, quota.run_time, quota.fuel) {
            (Some(calls), ..) if left.calls_left == Some(0) => format!("{calls} calls"),
            (_, Some(time), _) if left.run_ms_left == Some(0) => {
                format!("{} of run time", humantime::format_duration(time.0))
            }
            (.., Some(fuel)) if left.fuel_left == Some(0) => format!("{fuel} units of fuel"),
            _ => return Ok(()),
        };
        let reason = format!("your organisation has used up its quota of {amount} for this {}", quota.per.name());
        let remediation = format!("Retry from {} on, or ask the operator for a larger quota.", left.resets_at);
        let wait = now.duration_until(quota.per.around(now)[1]).unsigned_abs();
        Err(Refusal::new(RefusalKind::QuotaExceeded, reason, remediation).retry_after(wait))
    }

    /// Each call takes its share of the rate's window, and the shares may reach one window into the future.
    fn take_turn(&mut self, rate: Rate) -> Result<(), Refusal> {
        let now = Instant::now();
        let rested_at = self.rested_at.clamp(now, now + rate.window) + rate.window / rate.calls.get();
        let wait = rested_at.saturating_duration_since(now + rate.window);
        if wait.is_zero() {
            self.rested_at = rested_at;
            return Ok(());
        }
        let reason = format!("your organisation's calls exceed its rate of {rate}");
        let remediation =
            format!("Retry in {} ms, and then send calls less often.", wait.as_nanos().div_ceil(1_000_000));
        Err(Refusal::new(RefusalKind::RateLimited, reason, remediation).retry_after(wait))
    }
}
