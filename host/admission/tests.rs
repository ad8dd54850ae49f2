use std::num::NonZero;

use futures_util::FutureExt;
use futures_util::future::BoxFuture;

use super::*;

const GIB: u64 = 1 << 30;

fn host(guests: u32, memory: u64, queued: u32) -> Admission {
    let admission = Admission::default();
    admission.set_capacity(
        Capacity::default()
            .max_guests(NonZero::new(guests).unwrap())
            .max_guest_memory(NonZero::new(memory).unwrap())
            .max_queued(NonZero::new(queued).unwrap()),
    );
    admission
}

struct Caller<'a> {
    waiting: BoxFuture<'a, Result<Slot, Refusal>>,
    answer: Option<Result<Slot, Refusal>>,
}

impl Caller<'_> {
    fn runs(&mut self) -> bool {
        if self.answer.is_none() {
            self.answer = (&mut self.waiting).now_or_never();
        }
        matches!(self.answer, Some(Ok(_)))
    }

    fn is_saturated(&self) -> bool {
        matches!(&self.answer, Some(Err(refusal)) if refusal.kind == RefusalKind::Saturated)
    }
}

fn call<'a>(admission: &'a Admission, org: &str, max_concurrent: u64, memory: u64) -> Caller<'a> {
    let ticket = Ticket { org: org.into(), datasource: "db".into(), max_concurrent, guest_memory: Some(memory) };
    let mut caller = Caller { waiting: admission.admit(ticket).boxed(), answer: None };
    caller.runs();
    caller
}

#[test]
fn an_organisation_runs_up_to_its_slots_then_queues_then_is_refused() {
    let admission = host(16, GIB, 1);
    let [mut first, mut second, third] = [(); 3].map(|()| call(&admission, "a", 1, 1));
    assert!(first.runs() && !second.runs() && third.is_saturated());
    assert!(call(&admission, "b", 1, 1).runs());
    drop(first);
    assert!(second.runs());
}

#[test]
fn leaving_the_queue_frees_the_place() {
    let admission = host(16, GIB, 1);
    let _running = call(&admission, "a", 1, 1);
    drop(call(&admission, "a", 1, 1));
    assert!(!call(&admission, "a", 1, 1).is_saturated());
}

#[test]
fn one_organisation_cannot_take_the_whole_host() {
    let admission = host(8, GIB, 64);
    let mut greedy: Vec<_> = (0..20).map(|_| call(&admission, "a", 100, 1)).collect();
    assert_eq!(greedy.iter_mut().map(Caller::runs).filter(|runs| *runs).count(), 6);
    assert!(call(&admission, "b", 1, 1).runs());
}

#[test]
fn memory_is_bounded_and_a_large_call_is_not_starved_by_small_ones() {
    let admission = host(8, 4 * GIB, 64);
    let running = call(&admission, "a", 8, GIB);
    let (mut large, mut small) = (call(&admission, "b", 8, 4 * GIB), call(&admission, "c", 8, 1));
    assert!(!large.runs() && !small.runs());
    drop(running);
    assert!(large.runs() && !small.runs());
    drop(large);
    assert!(small.runs());
}

#[test]
fn a_call_that_waits_for_its_own_share_holds_up_nobody_else() {
    let admission = host(8, 4 * GIB, 64);
    let [_running, mut waiting] = [(); 2].map(|()| call(&admission, "a", 8, 2 * GIB));
    let [_first, mut second] = [(); 2].map(|()| call(&admission, "b", 8, 1));
    assert!(!waiting.runs() && second.runs());
}

#[test]
fn abandoned_work_frees_its_slot_but_saturates_the_datasource_until_it_ends() {
    let admission = host(8, GIB, 64);
    let abandon = |_| call(&admission, "a", 1, 1).answer.unwrap().unwrap().abandon();
    let mut abandoned: Vec<_> = (0..MOST_ABANDONED).map(abandon).collect();
    assert!(call(&admission, "a", 1, 1).is_saturated());
    assert!(call(&admission, "b", 1, 1).runs());
    abandoned.pop();
    assert!(call(&admission, "a", 1, 1).runs());
}
