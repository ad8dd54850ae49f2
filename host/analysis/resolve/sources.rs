//! A set of tables' columns, by the resolver's numbers for them.

use std::collections::BTreeSet;
use std::rc::Rc;

/// Nearly all hold one column and are cloned often, so the lowest is kept without an allocation.
#[derive(Clone, Debug, Default, PartialEq)]
pub(super) struct Sources {
    lowest: Option<u32>,
    others: Option<Rc<BTreeSet<u32>>>,
}

impl Sources {
    pub(super) fn of(id: u32) -> Self {
        Self { lowest: Some(id), others: None }
    }

    pub(super) fn len(&self) -> usize {
        usize::from(self.lowest.is_some()) + self.others.as_ref().map_or(0, |others| others.len())
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = u32> {
        self.lowest.into_iter().chain(self.others.iter().flat_map(|others| others.iter().copied()))
    }

    pub(super) fn add(&mut self, more: &Self) {
        for id in more.iter() {
            let lowest = self.lowest.get_or_insert(id);
            if id != *lowest {
                Rc::make_mut(self.others.get_or_insert_default()).insert(id.max(*lowest));
                *lowest = id.min(*lowest);
            }
        }
    }
}
