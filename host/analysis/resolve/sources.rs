//! A set of tables' columns, by the resolver's numbers for them.

use std::collections::BTreeSet;

/// Nearly all hold one column and are cloned often, so the lowest is kept without an allocation.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Sources {
    lowest: Option<u32>,
    others: BTreeSet<u32>,
}

impl Sources {
    pub(super) fn of(id: u32) -> Self {
        Self { lowest: Some(id), others: BTreeSet::new() }
    }

    pub(super) fn len(&self) -> usize {
        usize::from(self.lowest.is_some()) + self.others.len()
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = u32> {
        self.lowest.into_iter().chain(self.others.iter().copied())
    }

    pub(super) fn add(&mut self, more: &Self) {
        for id in more.iter() {
            let lowest = self.lowest.get_or_insert(id);
            if id != *lowest {
                self.others.insert(id.max(*lowest));
                *lowest = id.min(*lowest);
            }
        }
    }
}
