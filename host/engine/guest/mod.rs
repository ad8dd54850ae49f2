//! What the engines in a WebAssembly guest share: metering, scheduling, scratch files and kept instances.

mod halt;
mod imports;
mod instance;
mod pool;
mod scratch;
#[cfg(test)]
mod tests;

/// The interfaces that every engine's world imports.
pub(super) mod bindings {
    wasmtime::component::bindgen!({
        path: "wit/engine",
        interfaces: "
            import sqlcordon:engine/fuel@1.0.0;
            import sqlcordon:engine/scratch@1.0.0;
            import sqlcordon:engine/random@1.0.0;",
        imports: { default: trappable },
    });
}

use std::sync::Arc;
use std::time::Duration;

use crate::call::{Call, Fault};
use crate::sandbox::Halt;
use crate::semaphore::Permit;
use crate::threads::WORKERS;
pub(super) use halt::explain_halt;
pub(super) use imports::{Imports, short};
pub(super) use instance::{Budget, Instance};
pub(super) use pool::InstancePool;

/// A guest traps in well under a millisecond, once it gets a core.
pub(super) const STOPS_WITHIN: Duration = Duration::from_millis(50);

/// A query that runs again waits for this many times the memory that it was denied, so that it runs only a few times.
const GROWTH_FACTOR: u64 = 4;

/// What one try at a query may use of the host's memory.
pub(super) struct Attempt {
    pub(super) memory: Option<Permit>,
    /// If not, it gets a new instance, which has nothing cached.
    pub(super) uses_large_cache: bool,
}

/// An engine's error, which may be that its guest was stopped.
pub(super) trait MayHalt: Send + 'static {
    fn halt(&self) -> Option<&Halt>;
}

/// Runs `work` on a worker thread, once the host has room for another guest of `starting_bytes`. If the host then has
/// no memory for the guest to grow, it waits for more and runs `work` again.
pub(super) async fn run<T: Send + 'static, E: MayHalt>(
    call: &Arc<Call>,
    starting_bytes: u64,
    work: impl Fn(&Arc<Call>, Attempt) -> Result<T, E> + Clone + Send + 'static,
) -> Result<Result<T, E>, Fault> {
    let _guest = call.acquire(&call.resources.guests, 1).await?;
    let (mut bytes, mut uses_large_cache) = (starting_bytes, true);
    let fuel_before = call.progress.lock().usage.fuel;
    loop {
        let memory = call.acquire(&call.resources.memory, bytes.min(call.limits.max_memory())).await?;
        let (work, shared) = (work.clone(), call.clone());
        let outcome = WORKERS.run(move || work(&shared, Attempt { memory: Some(memory), uses_large_cache })).await;
        match outcome.as_ref().err().and_then(E::halt) {
            // The cache may be all that it needed the memory for.
            Some(Halt::HostMemory(_)) if uses_large_cache => uses_large_cache = false,
            Some(Halt::HostMemory(wanted)) => bytes = GROWTH_FACTOR * wanted,
            _ => return Ok(outcome),
        }
        // A call's fuel must not depend on the host's load, so that try does not count.
        call.progress.lock().usage.fuel = fuel_before;
    }
}
