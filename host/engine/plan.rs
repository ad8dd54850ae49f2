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
    pub(crate) is_full_scan: bool,
}
