//! Waits for a short job without sleeping. Going to sleep and being woken would take a tenth of a look-up.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::Relaxed;
use std::time::{Duration, Instant};

/// Enough for a look-up with gates, on a processor whose caches have gone cold.
const LONGEST: Duration = Duration::from_micros(500);
/// How long the runtime's other tasks are kept waiting.
const TURN: Duration = Duration::from_micros(100);
/// The awaited thread may be on the other half of this core, which a pause leaves to it.
const PAUSES_BETWEEN_LOOKS: usize = 12;
const MOST_SKIPPED: u32 = 63;

/// After misses, jobs are likely to be long or cores scarce. So each in a row doubles the pause until the next vigil.
pub(super) struct Vigil {
    to_skip: AtomicU32,
    next_pause: AtomicU32,
}

impl Vigil {
    pub(super) const fn new() -> Self {
        Self { to_skip: AtomicU32::new(0), next_pause: AtomicU32::new(0) }
    }

    pub(super) fn will_be_kept(&self) -> bool {
        self.to_skip.load(Relaxed) == 0
    }

    /// May return before the job has ended.
    pub(super) async fn keep(&self, mut has_ended: impl FnMut() -> bool) {
        if self.to_skip.fetch_update(Relaxed, Relaxed, |count| count.checked_sub(1)).is_ok() {
            return;
        }
        let (began, mut turn_ends) = (Instant::now(), TURN);
        while !has_ended() {
            let waited = began.elapsed();
            if waited > turn_ends {
                turn_ends = waited + TURN;
                tokio::task::yield_now().await;
            }
            if waited > LONGEST && !has_ended() {
                let pause = self.next_pause.load(Relaxed);
                self.to_skip.store(pause, Relaxed);
                return self.next_pause.store((2 * pause + 1).min(MOST_SKIPPED), Relaxed);
            }
            pause();
        }
        self.next_pause.store(0, Relaxed);
    }
}

/// Yielding the thread would hand the core to a busy neighbour for milliseconds.
pub(super) fn pause() {
    (0..PAUSES_BETWEEN_LOOKS).for_each(|_| std::hint::spin_loop());
}

#[test]
fn pauses_grow_with_each_miss_and_end_with_a_hit() {
    let (vigil, runtime) = (Vigil::new(), tokio::runtime::Builder::new_current_thread().build().unwrap());
    let looks_at = |has_ended: bool| {
        let mut has_looked = false;
        runtime.block_on(vigil.keep(|| {
            has_looked = true;
            has_ended
        }));
        has_looked
    };
    let skipped_before = |has_ended| (0..).take_while(|_| !looks_at(has_ended)).count();
    assert_eq!([false; 9].map(skipped_before), [0, 0, 1, 3, 7, 15, 31, 63, 63]);
    assert_eq!([true, false, false, true].map(skipped_before), [63, 0, 0, 1]);
}

#[tokio::test]
async fn other_tasks_run_during_a_vigil() {
    let other = tokio::spawn(async {});
    Vigil::new().keep(|| false).await;
    assert!(other.is_finished());
}
