//! The C library's searches, many bytes at a time. Its own go by bytes, and pay a fuel and an epoch check for each.

use std::arch::wasm32::{u8x16_bitmask, u8x16_eq, u8x16_splat, v128, v128_or};
use std::ffi::CStr;

/// # Safety
/// Both pointers must be valid for `length` bytes.
#[unsafe(no_mangle)]
unsafe extern "C" fn memcmp(left: *const u8, right: *const u8, length: usize) -> i32 {
    // SAFETY: every read lies within the first `length` bytes.
    unsafe {
        let (left_word, right_word) = match length {
            0 => return 0,
            1..4 => {
                let pack = |start: *const u8| {
                    u64::from(*start) | u64::from(*start.add(length / 2)) << 8 | u64::from(*start.add(length - 1)) << 16
                };
                (pack(left), pack(right))
            }
            4..8 => {
                let half = |start: *const u8| u64::from(start.cast::<u32>().read_unaligned());
                let pack = |start: *const u8| half(start) | half(start.add(length - 4)) << 32;
                (pack(left), pack(right))
            }
            _ => {
                let words = |at: usize| {
                    (left.add(at).cast::<u64>().read_unaligned(), right.add(at).cast::<u64>().read_unaligned())
                };
                let (mut at, mut pair) = (0, words(0));
                while pair.0 == pair.1 && at < length - 8 {
                    at = (at + 8).min(length - 8);
                    pair = words(at);
                }
                pair
            }
        };
        // Wasm is little-endian, so the lowest differing byte is the first.
        let shift = (left_word ^ right_word).trailing_zeros() & 56;
        i32::from((left_word >> shift) as u8) - i32::from((right_word >> shift) as u8)
    }
}

/// The place of the first of `stops` in `text`, or its end. LIKE looks so for a letter in either case.
///
/// # Safety
/// Both must be C strings.
#[unsafe(export_name = "rust_sqlite_wasm_strcspn")]
unsafe extern "C" fn strcspn(text: *const u8, stops: *const u8) -> usize {
    // SAFETY: neither string is read past its end.
    unsafe {
        let (one, other) = (*stops, if *stops == 0 { 0 } else { *stops.add(1) });
        if other != 0 && *stops.add(2) != 0 {
            let (text, stops) = (CStr::from_ptr(text.cast()).to_bytes(), CStr::from_ptr(stops.cast()).to_bytes());
            return text.iter().position(|byte| stops.contains(byte)).unwrap_or(text.len());
        }
        distance_to(text, one, other)
    }
}

/// # Safety
/// `text` must be a C string.
#[unsafe(export_name = "rust_sqlite_wasm_strlen")]
unsafe extern "C" fn strlen(text: *const u8) -> usize {
    // SAFETY: as required above.
    unsafe { distance_to(text, 0, 0) }
}

/// The place of the first of two bytes in the C string `text`, or its end.
#[inline(always)]
unsafe fn distance_to(text: *const u8, one: u8, other: u8) -> usize {
    // SAFETY: the string is read past its end only within the aligned block that holds that. To wasm, this
    // is memory like any other.
    unsafe {
        let hits_in = |block: *const v128| {
            let bytes = block.read_volatile();
            let equal = |wanted| u8x16_eq(bytes, u8x16_splat(wanted));
            u8x16_bitmask(v128_or(equal(0), v128_or(equal(one), equal(other))))
        };
        let before = text.addr() % size_of::<v128>();
        let mut block = text.wrapping_sub(before).cast::<v128>();
        let mut hits = hits_in(block) >> before << before;
        while hits == 0 {
            block = block.wrapping_add(1);
            hits = hits_in(block);
        }
        block.addr() + hits.trailing_zeros() as usize - text.addr()
    }
}
