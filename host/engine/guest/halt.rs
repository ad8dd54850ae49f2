//! Says why a guest was stopped, in a refusal that is safe to show.

use wasmtime::Trap;

use super::scratch::ScratchError;
use crate::call::{Call, Fault};
use crate::dialect::Dialect;
use crate::envelope::{Limit, Refusal};
use crate::sandbox::Halt;

pub(in crate::engine) fn explain_halt(halt: Halt, call: &Call, engine: Dialect, stack_bytes: usize) -> Fault {
    let error = match halt {
        Halt::Stopped(stopped) => return call.stopped(stopped),
        Halt::Fuel => return Refusal::out_of_fuel(&call.limits).into(),
        Halt::Memory => return Refusal::out_of_memory(&call.limits).into(),
        Halt::Stack => return out_of_stack(stack_bytes).into(),
        // This leads to another try, and never gets here.
        Halt::HostMemory(_) => return Refusal::internal().into(),
        Halt::Other(error) => error,
    };
    let refusal = match (error.downcast_ref(), error.downcast_ref()) {
        (Some(ScratchError::Spent), _) => Refusal::out_of_scratch(&call.limits),
        (Some(error @ ScratchError::TooManyFiles), _) => {
            Refusal { reason: error.to_string(), ..Refusal::out_of_scratch(&call.limits) }
        }
        (Some(ScratchError::Io(error)), _) => Refusal::other(format!("scratch space is unusable: {}", error.kind())),
        (_, Some(Trap::MemoryOutOfBounds)) if is_below_the_stack(&error, stack_bytes) => out_of_stack(stack_bytes),
        _ => Refusal::other(format!("{engine} crashed inside its sandbox")),
    };
    Fault::with_raw(refusal, format!("{error:#}"))
}

fn out_of_stack(stack_bytes: usize) -> Refusal {
    let reason = format!("query exceeded the {} KiB stack", stack_bytes / 1024);
    Refusal::exceeded(Limit::Stack, reason, "Nest fewer subqueries, views and CTEs, and use shorter patterns.")
}

/// The guest keeps C's locals on a second stack, which grows down to address zero and then wraps around to 4 GiB.
/// wasmtime gives the address of a fault only in its message.
fn is_below_the_stack(error: &wasmtime::Error, stack_bytes: usize) -> bool {
    let (wrapped, message) = ((1 << 32) - stack_bytes as u64, format!("{error:#}"));
    let digits = message.split_once("wasm address 0x").and_then(|(_, rest)| rest.split(' ').next());
    digits.and_then(|digits| u64::from_str_radix(digits, 16).ok()).is_some_and(|address| address >= wrapped)
}
