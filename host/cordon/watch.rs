//! What happens again and again while a call waits or runs: it is charged, and its caller's standing is checked.

use std::convert::Infallible;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use super::Cordon;
use super::context::Context;
use crate::call::Call;
use crate::envelope::Refusal;
use crate::tenants::{Amounts, Meter};

const CHECK_EVERY: Duration = Duration::from_millis(200);

/// The run time and fuel of a call that has got its slot.
pub(super) struct Charge {
    org: Arc<str>,
    began: Instant,
    so_far: Mutex<Amounts>,
}

impl Charge {
    pub(super) fn begin(call: &Call) -> Self {
        Self { org: call.caller.org.clone(), began: Instant::now(), so_far: Mutex::default() }
    }

    /// Charges what has been added since the last time, and gives the whole run time in milliseconds.
    pub(super) fn update(&self, meter: &Meter, fuel: Option<u64>) -> f64 {
        let (run_us, fuel) = (self.began.elapsed().as_micros() as i64, fuel.unwrap_or(0).cast_signed());
        let total = Amounts { calls: 0, run_us, fuel };
        meter.charge(&self.org, total - std::mem::replace(&mut self.so_far.lock(), total));
        run_us as f64 / 1e3
    }
}

impl Cordon {
    /// Waits for a stage of the call, which must end when the call is cancelled.
    pub(super) async fn watching<T>(&self, context: &Context, stage: impl Future<Output = T>) -> T {
        tokio::select! {
            biased;
            output = stage => output,
            never = self.watch(context) => match never {},
            never = self.charge_as_it_runs(context) => match never {},
        }
    }

    /// Fails if the caller has been suspended, revoked or deleted since the call began.
    pub(super) async fn check_again(&self, Context { grant, call, .. }: &Context) -> Result<(), Refusal> {
        match self.check_standing(&self.deployment(), &call.caller).await? {
            None if grant.org.is_some() => Err(Refusal::revoked("your organisation was deleted")),
            _ => Ok(()),
        }
    }

    async fn watch(&self, context: &Context) -> Infallible {
        loop {
            tokio::time::sleep(CHECK_EVERY).await;
            self.check_again(context).await.unwrap_or_else(|refusal| context.call.cancel_with(refusal));
        }
    }

    /// So that a host that is killed loses little, and other calls see the quota run out.
    async fn charge_as_it_runs(&self, Context { call, charge, .. }: &Context) -> Infallible {
        loop {
            tokio::time::sleep(CHECK_EVERY).await;
            let fuel = call.progress.lock().usage.fuel;
            charge.get().map(|charge| charge.update(&self.0.meter, fuel));
        }
    }
}
