//! The memory for pages.
//!
//! What SQLite keeps about each page lies apart from the pages, and close together. It is read at every
//! fetch, and so stays in the processor's caches.

use std::alloc::{Layout, alloc, dealloc, handle_alloc_error};
use std::cell::Cell;
use std::mem::MaybeUninit;
use std::ptr;

use rusqlite::ffi;

use super::directory::Link;

const LARGEST_SLAB_BYTES: usize = 256 * 1024;
const CACHE_LINE_BYTES: usize = 64;
/// In a corrupt file, SQLite reads a little past the end of a page.
const SLACK_BYTES: usize = 64;
/// SQLite's default page size.
const TOUCHED_BYTES: usize = 4096;

/// Room for one page. SQLite's own bytes about the page follow it.
#[repr(C, align(8))]
pub struct Frame {
    page: ffi::sqlite3_pcache_page,
    /// Zero while it holds none.
    pub number: Cell<u32>,
    /// In its bucket of the directory.
    pub next: Link,
    pub is_pinned: Cell<bool>,
    pub was_used_again: Cell<bool>,
}

impl Frame {
    /// Makes SQLite read the page anew.
    pub fn forget_content(&self) {
        // SAFETY: those bytes start with a pointer, whose being null is the sign.
        unsafe { self.page.pExtra.cast::<*const ()>().write(ptr::null()) };
    }
}

/// A frame is good for as long as this lives, whatever its lifetime says.
pub struct Slabs {
    page_bytes: usize,
    frame_bytes: usize,
    held: Vec<(*mut u8, Layout)>,
}

impl Slabs {
    pub fn new(page_bytes: usize, extra_bytes: usize) -> Self {
        let frame_bytes = (size_of::<Frame>() + extra_bytes).next_multiple_of(align_of::<Frame>());
        Self { page_bytes, frame_bytes, held: Vec::new() }
    }

    /// Each slab is twice the last, since most temporary tables need a page or two.
    pub fn add(&mut self) -> impl Iterator<Item = &'static Frame> + use<> {
        let Self { page_bytes, frame_bytes, .. } = *self;
        let count = (2_usize << self.held.len().min(16)).min(LARGEST_SLAB_BYTES / page_bytes);
        let pages_start = (count * frame_bytes).next_multiple_of(CACHE_LINE_BYTES);
        let layout = Layout::from_size_align(pages_start + count * page_bytes + SLACK_BYTES, CACHE_LINE_BYTES)
            .expect("a slab is small");
        // SAFETY: the size is not zero.
        let start = unsafe { alloc(layout) };
        if start.is_null() {
            handle_alloc_error(layout);
        }
        self.held.push((start, layout));
        // SAFETY: each frame, its extra bytes and its page have an aligned place of their own in the slab.
        (0..count).rev().map(move |index| unsafe {
            let frame = start.add(index * frame_bytes).cast::<Frame>();
            let page = ffi::sqlite3_pcache_page {
                pBuf: start.add(pages_start + index * page_bytes).cast(),
                pExtra: frame.add(1).cast(),
            };
            let (number, next, is_pinned, was_used_again) = Default::default();
            frame.write(Frame { page, number, next, is_pinned, was_used_again });
            &*frame
        })
    }

    /// A page holds its rows back to front, so the processor cannot foresee a scan, and would wait for
    /// memory at each row. This has it load the page all at once.
    pub fn touch(&self, frame: &Frame) {
        if self.page_bytes >= TOUCHED_BYTES {
            for line in 0..TOUCHED_BYTES / CACHE_LINE_BYTES {
                // SAFETY: the page is that long, and the bytes may be uninitialised.
                unsafe { frame.page.pBuf.cast::<MaybeUninit<u8>>().add(line * CACHE_LINE_BYTES).read_volatile() };
            }
        }
    }
}

impl Drop for Slabs {
    fn drop(&mut self) {
        // SAFETY: each was allocated with its layout.
        self.held.iter().for_each(|(start, layout)| unsafe { dealloc(*start, *layout) });
    }
}
