//! Sizes the page cache apart from the sorter.
//!
//! `PRAGMA cache_size` sets both. A cache should be large, but a sort must spill early, as
//! several can run at once. So the second of two PRAGMAs is hidden from the cache.

use std::cell::Cell;
use std::ffi::c_int;
use std::mem;

use rusqlite::{Connection, ffi};

type Resize = unsafe extern "C" fn(*mut ffi::sqlite3_pcache, c_int);

thread_local! {
    /// SQLite's own `xCachesize`, or none while resizing is suspended.
    static RESIZE: Cell<Option<Resize>> = const { Cell::new(None) };
}

/// Must run before SQLite initialises.
pub fn install() {
    // SAFETY: the struct holds only integers and nullable pointers, and is what both options take.
    unsafe {
        let mut methods: ffi::sqlite3_pcache_methods2 = mem::zeroed();
        ffi::sqlite3_config(ffi::SQLITE_CONFIG_GETPCACHE2, &raw mut methods);
        RESIZE.set(methods.xCachesize.replace(resize));
        ffi::sqlite3_config(ffi::SQLITE_CONFIG_PCACHE2, &raw const methods);
    }
}

pub fn size(connection: &Connection, page_cache_kib: u32, sort_kib: u32) -> rusqlite::Result<()> {
    connection.execute_batch(&format!("PRAGMA cache_size = -{page_cache_kib}"))?;
    let suspended = RESIZE.take();
    let result = connection.execute_batch(&format!("PRAGMA cache_size = -{sort_kib}"));
    RESIZE.set(suspended);
    result
}

unsafe extern "C" fn resize(cache: *mut ffi::sqlite3_pcache, pages: c_int) {
    if let Some(resize) = RESIZE.get() {
        // SAFETY: these are the arguments that SQLite meant for that function.
        unsafe { resize(cache, pages) }
    }
}
