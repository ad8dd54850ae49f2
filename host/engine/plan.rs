//! What can make a statement slow.

pub(crate) struct Plan {
    /// The loops, one inside the other, that promise the most work. The outermost comes first.
    pub(crate) heaviest_loops: Vec<Loop>,
    pub(crate) is_recursive: bool,
    pub(crate) has_sort: bool,
}

#[derive(Clone)]
pub(crate) struct Loop {
    /// The stored table whose rows it walks, which may be hidden from the caller.
    pub(crate) table: Option<String>,
    pub(crate) reach: Reach,
}

/// Which rows a loop visits.
#[derive(Clone, Copy, PartialEq)]
pub(crate) enum Reach {
    All,
    Range,
    /// Those with one key, or the items of a list.
    Key,
}

impl Loop {
    pub(crate) fn is_full_scan(&self) -> bool {
        self.reach == Reach::All
    }
}
