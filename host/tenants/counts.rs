//! What an organisation has used, in the current hour, day and month.

use std::ops::{Add, Sub};

use jiff::Timestamp;

use crate::config::Per;

/// They are signed, since fuel that a call was charged for can be given back before it ends.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub(crate) struct Amounts {
    pub(crate) calls: i64,
    pub(crate) run_us: i64,
    pub(crate) fuel: i64,
}

/// For each of [`Per::ALL`]: the start of the latest period that was counted, in Unix seconds, and its amounts.
#[derive(Clone, Copy, Default)]
pub(crate) struct Counts(pub(super) [(i64, Amounts); Per::ALL.len()]);

impl Counts {
    pub(super) fn at(time: Timestamp, amounts: Amounts) -> Self {
        Self(Per::ALL.map(|per| (per.around(time)[0].as_second(), amounts)))
    }

    pub(super) fn add(&mut self, other: &Self) {
        for (own, (start, amounts)) in self.0.iter_mut().zip(other.0) {
            if start >= own.0 {
                *own = (start, if start == own.0 { own.1 + amounts } else { amounts });
            }
        }
    }

    /// A host whose clock is ahead may have begun the next period already, and that one then counts.
    pub(crate) fn during(&self, per: Per, time: Timestamp) -> Amounts {
        let (start, amounts) = self.0[per as usize];
        if start >= per.around(time)[0].as_second() { amounts } else { Amounts::default() }
    }
}

impl Add for Amounts {
    type Output = Self;

    fn add(self, other: Self) -> Self {
        Self { calls: self.calls + other.calls, run_us: self.run_us + other.run_us, fuel: self.fuel + other.fuel }
    }
}

impl Sub for Amounts {
    type Output = Self;

    fn sub(self, other: Self) -> Self {
        Self { calls: self.calls - other.calls, run_us: self.run_us - other.run_us, fuel: self.fuel - other.fuel }
    }
}

#[test]
fn each_period_starts_again_from_nothing() {
    let [before, after, next_month] =
        ["2024-01-30T23:59:59Z", "2024-01-31T00:00:00Z", "2024-02-01T00:00:00Z"].map(|time| time.parse().unwrap());
    let mut counts = Counts::default();
    for time in [before, after, before] {
        counts.add(&Counts::at(time, Amounts { calls: 1, ..Amounts::default() }));
    }
    assert_eq!(Per::ALL.map(|per| counts.during(per, after).calls), [1, 1, 3]);
    assert_eq!(Per::ALL.map(|per| counts.during(per, next_month).calls), [0, 0, 0]);
}
