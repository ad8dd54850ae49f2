//! Notes the columns that the authorizer is asked about, while the host wants to know.

use std::cell::RefCell;
use std::collections::BTreeSet;

use crate::wit::Read;

/// A table, a column, and the view or CTE that it is read in.
type Names = [Option<String>; 3];

thread_local! {
    static NOTED: RefCell<Option<BTreeSet<Names>>> = const { RefCell::new(None) };
}

pub fn restart(is_wanted: bool) {
    NOTED.set(is_wanted.then(BTreeSet::new));
}

pub fn note(names: impl FnOnce() -> Names) {
    NOTED.with_borrow_mut(|noted| noted.as_mut().map(|noted| noted.insert(names())));
}

pub fn take() -> Vec<Read> {
    let to_read = |[table, column, within]: Names| Some(Read { table: table?, column: column?, within });
    NOTED.take().into_iter().flatten().filter_map(to_read).collect()
}
