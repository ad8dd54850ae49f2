use std::pin::pin;
use std::task::Poll;

use futures_util::poll;

use super::*;

/// With one slot, and one place in the queue.
async fn admit(admission: &Admission, org: &str) -> Result<Slot, RefusalKind> {
    let request = SlotRequest { org: &org.into(), datasource: "db", max_concurrent: 1, max_queued: 1 };
    admission.admit(request).await.map_err(|refusal| refusal.kind)
}

#[tokio::test]
async fn an_organisation_runs_up_to_its_slots_then_queues_then_is_refused() {
    let admission = Admission::default();
    let (first, mut second) = (admit(&admission, "a").await, pin!(admit(&admission, "a")));
    assert!(poll!(&mut second).is_pending());
    assert_eq!(admit(&admission, "a").await.err(), Some(RefusalKind::Saturated));
    assert!(admit(&admission, "b").await.is_ok());
    drop(first);
    assert!(matches!(poll!(second), Poll::Ready(Ok(_))));
    assert!(admission.0.lock().is_empty());
}

#[tokio::test]
async fn leaving_the_queue_frees_the_place() {
    let admission = Admission::default();
    let _running = admit(&admission, "a").await;
    for _ in 0..2 {
        assert!(poll!(pin!(admit(&admission, "a"))).is_pending());
    }
}

#[tokio::test]
async fn abandoned_work_frees_its_slot_but_saturates_the_datasource_until_it_ends() {
    let (admission, mut abandoned) = (Admission::default(), Vec::new());
    for _ in 0..MOST_ABANDONED {
        abandoned.push(admit(&admission, "a").await.unwrap().abandon("db".into()));
    }
    assert_eq!(admit(&admission, "a").await.err(), Some(RefusalKind::Saturated));
    assert!(admit(&admission, "b").await.is_ok());
    abandoned.pop();
    assert!(admit(&admission, "a").await.is_ok());
}

#[tokio::test]
async fn a_call_starts_when_the_one_that_held_it_up_leaves() {
    let (admission, org) = (Admission::default(), "a".into());
    let with_slots =
        |max_concurrent| admission.admit(SlotRequest { org: &org, datasource: "db", max_concurrent, max_queued: 9 });
    let _running = with_slots(1).await;
    let (mut leaving, mut next) = (Box::pin(with_slots(1)), pin!(with_slots(8)));
    assert!(poll!(&mut leaving).is_pending() && poll!(&mut next).is_pending());
    drop(leaving);
    assert!(poll!(next).is_ready());
}
