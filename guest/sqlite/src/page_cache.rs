//! Gives SQLite's page cache and its sorter different sizes.
//!
//! `PRAGMA cache_size` sizes both. A cache should be large, but a sort must spill early, as several can run at once.
//! So the second of two PRAGMAs is hidden from the cache: <https://sqlite.org/c3ref/pcache_methods2.html>.

use std::cell::Cell;
use std::ffi::c_int;
use std::mem::MaybeUninit;

use rusqlite::{Connection, ffi};

type Resize = unsafe extern "C" fn(*mut ffi::sqlite3_pcache, c_int);

thread_local! {
    /// SQLite's own method. It is None while sizes are hidden.
    static RESIZE: Cell<Option<Resize>> = const { Cell::new(None) };
}

/// Must run before SQLite initialises.
pub fn install() {
    let mut methods = MaybeUninit::<ffi::sqlite3_pcache_methods2>::uninit();
    // SAFETY: the first option fills this struct, and the second copies it.
    unsafe {
        ffi::sqlite3_config(ffi::SQLITE_CONFIG_GETPCACHE2, methods.as_mut_ptr());
        RESIZE.set(methods.assume_init_mut().xCachesize.replace(resize_unless_hidden));
        ffi::sqlite3_config(ffi::SQLITE_CONFIG_PCACHE2, methods.as_ptr());
    }
}

pub fn size(connection: &Connection, page_cache_kib: u32, sort_kib: u32) -> rusqlite::Result<()> {
    connection.execute_batch(&format!("PRAGMA cache_size = -{page_cache_kib}"))?;
    let resize = RESIZE.take();
    let result = connection.execute_batch(&format!("PRAGMA cache_size = -{sort_kib}"));
    RESIZE.set(resize);
    result
}

unsafe extern "C" fn resize_unless_hidden(cache: *mut ffi::sqlite3_pcache, pages: c_int) {
    if let Some(resize) = RESIZE.get() {
        // SAFETY: these are the arguments that SQLite has for its own method.
        unsafe { resize(cache, pages) }
    }
}
