//! Two changes to SQLite's own page cache.
//!
//! - `PRAGMA cache_size` also sizes the sorter. A cache should be large, but a sort must spill early,
//!   as several can run at once. So the second of two PRAGMAs is hidden from the cache.
//! - A page holds its rows back to front, so the processor cannot foresee a scan of cached pages,
//!   and would wait for memory at each row. So the page that a scan comes to is touched all at once.

use std::cell::Cell;
use std::ffi::{c_int, c_uint};
use std::mem::{self, MaybeUninit};
use std::ptr;

use rusqlite::{Connection, ffi};

type Resize = unsafe extern "C" fn(*mut ffi::sqlite3_pcache, c_int);
type Fetch = unsafe extern "C" fn(*mut ffi::sqlite3_pcache, c_uint, c_int) -> *mut ffi::sqlite3_pcache_page;
type Create = unsafe extern "C" fn(c_int, c_int, c_int) -> *mut ffi::sqlite3_pcache;

const CACHE_LINE_BYTES: usize = 64;
/// SQLite's default page size. Smaller pages are left alone, and larger ones touched in part.
const TOUCHED_BYTES: usize = 4096;

thread_local! {
    static FETCH: Cell<Option<Fetch>> = const { Cell::new(None) };
    static CREATE: Cell<Option<Create>> = const { Cell::new(None) };
    static HAS_SMALL_PAGES: Cell<bool> = const { Cell::new(false) };
    /// The successors of pages that were fetched lately, each at the place of its lowest bits.
    static EXPECTED: [Cell<c_uint>; 256] = const { [const { Cell::new(0) }; 256] };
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
        FETCH.set(methods.xFetch.replace(fetch));
        CREATE.set(methods.xCreate.replace(create));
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

unsafe extern "C" fn create(page_bytes: c_int, extra_bytes: c_int, is_purgeable: c_int) -> *mut ffi::sqlite3_pcache {
    HAS_SMALL_PAGES.set(HAS_SMALL_PAGES.get() || (page_bytes as usize) < TOUCHED_BYTES);
    // SAFETY: these are the arguments that SQLite meant for that function.
    CREATE.get().map_or(ptr::null_mut(), |create| unsafe { create(page_bytes, extra_bytes, is_purgeable) })
}

unsafe extern "C" fn fetch(
    cache: *mut ffi::sqlite3_pcache,
    number: c_uint,
    effort: c_int,
) -> *mut ffi::sqlite3_pcache_page {
    // SAFETY: these are the arguments that SQLite meant for that function.
    let page = FETCH.get().map_or(ptr::null_mut(), |fetch| unsafe { fetch(cache, number, effort) });
    let continues_a_scan = EXPECTED.with(|expected| {
        let next = number.wrapping_add(1);
        expected[next as usize % expected.len()].set(next);
        expected[number as usize % expected.len()].replace(0) == number
    });
    if continues_a_scan && !page.is_null() && !HAS_SMALL_PAGES.get() {
        for line in 0..TOUCHED_BYTES / CACHE_LINE_BYTES {
            // SAFETY: no cache has smaller pages, and the bytes may be uninitialised.
            unsafe { (*page).pBuf.cast::<MaybeUninit<u8>>().add(line * CACHE_LINE_BYTES).read_volatile() };
        }
    }
    page
}
