//! SQLite's page cache, replaced: <https://sqlite.org/c3ref/pcache_methods2.html>.

mod cache;
mod directory;
mod frames;
mod history;

use std::cell::Cell;
use std::ffi::{c_int, c_uint, c_void};
use std::ptr;

use rusqlite::Connection;
use rusqlite::ffi::{self, sqlite3_pcache as Handle, sqlite3_pcache_page as Page};

use cache::{Cache, Effort};

thread_local! {
    static IGNORES_SIZE: Cell<bool> = const { Cell::new(false) };
}

/// Must run before SQLite initialises.
pub fn install() {
    let methods = ffi::sqlite3_pcache_methods2 {
        iVersion: 1,
        pArg: ptr::null_mut(),
        xInit: Some(initialise),
        xShutdown: None,
        xCreate: Some(create),
        xCachesize: Some(resize),
        xPagecount: Some(count),
        xFetch: Some(fetch),
        xUnpin: Some(unpin),
        xRekey: Some(rekey),
        xTruncate: Some(truncate),
        xDestroy: Some(destroy),
        xShrink: Some(shrink),
    };
    // SAFETY: the option takes this struct, and copies it.
    unsafe { ffi::sqlite3_config(ffi::SQLITE_CONFIG_PCACHE2, &raw const methods) };
}

/// `PRAGMA cache_size` also sizes the sorter. A cache should be large, but a sort must spill early, as
/// several can run at once. So the second of two PRAGMAs is hidden from the cache.
pub fn size(connection: &Connection, page_cache_kib: u32, sort_kib: u32) -> rusqlite::Result<()> {
    connection.execute_batch(&format!("PRAGMA cache_size = -{page_cache_kib}"))?;
    IGNORES_SIZE.set(true);
    let result = connection.execute_batch(&format!("PRAGMA cache_size = -{sort_kib}"));
    IGNORES_SIZE.set(false);
    result
}

/// Without it, SQLite puts its own cache back.
extern "C" fn initialise(_: *mut c_void) -> c_int {
    ffi::SQLITE_OK
}

extern "C" fn create(page_bytes: c_int, extra_bytes: c_int, is_purgeable: c_int) -> *mut Handle {
    Box::into_raw(Box::new(Cache::new(page_bytes as usize, extra_bytes as usize, is_purgeable != 0))).cast()
}

/// Declares callbacks whose first argument is a cache.
macro_rules! methods {
    ($(fn $name:ident($cache:ident $(, $argument:ident: $kind:ty)*) $(-> $output:ty)? $body:block)*) => {$(
        unsafe extern "C" fn $name(handle: *mut Handle $(, $argument: $kind)*) $(-> $output)? {
            // SAFETY: SQLite passes what `create` gave, and no method calls back into SQLite.
            let $cache = unsafe { &mut *handle.cast::<Cache>() };
            $body
        }
    )*};
}

methods! {
    fn resize(cache, pages: c_int) {
        if !IGNORES_SIZE.get() {
            cache.resize(pages as usize);
        }
    }

    fn count(cache) -> c_int {
        cache.len() as c_int
    }

    fn fetch(cache, number: c_uint, effort: c_int) -> *mut Page {
        let effort = match effort {
            0 => Effort::Find,
            1 => Effort::AddIfEasy,
            _ => Effort::Add,
        };
        cache.fetch(number, effort).map_or(ptr::null_mut(), |frame| ptr::from_ref(frame).cast_mut().cast())
    }

    fn unpin(cache, page: *mut Page, discards: c_int) {
        // SAFETY: SQLite passes what `fetch` gave.
        cache.unpin(unsafe { &*page.cast() }, discards != 0);
    }

    fn rekey(cache, page: *mut Page, _old: c_uint, number: c_uint) {
        // SAFETY: SQLite passes what `fetch` gave.
        cache.rekey(unsafe { &*page.cast() }, number);
    }

    fn truncate(cache, first_gone: c_uint) {
        cache.truncate(first_gone);
    }

    fn shrink(_cache) {}
}

unsafe extern "C" fn destroy(handle: *mut Handle) {
    // SAFETY: SQLite passes what `create` gave, for the last time.
    drop(unsafe { Box::from_raw(handle.cast::<Cache>()) });
}
