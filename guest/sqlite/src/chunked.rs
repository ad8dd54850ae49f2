//! What every `memory.copy` and `memory.fill` in this module becomes; `componentize` redirects them.
//!
//! Long ones run in chunks, between which the host can stop the guest. Short ones use
//! plain loads and stores, since the real instructions cost a call into the runtime.

use std::arch::wasm32::v128;
use std::ptr;

/// About 0.2 ms, when every page has to be faulted in.
const CHUNK_BYTES: usize = 256 * 1024;

/// # Safety
/// As for [`ptr::copy`].
#[unsafe(no_mangle)]
#[inline(never)]
unsafe extern "C" fn chunked_copy(to: *mut u8, from: *const u8, length: usize) {
    // SAFETY: every access lies within the first `length` bytes. Chunks go in the direction in
    // which an overlap is read before it is overwritten.
    unsafe {
        match length {
            0 => {}
            1 => *to = *from,
            2..4 => copy_ends::<u16>(to, from, length),
            4..8 => copy_ends::<u32>(to, from, length),
            8..16 => copy_ends::<u64>(to, from, length),
            16..32 => copy_ends::<v128>(to, from, length),
            32..64 => copy_ends::<[v128; 2]>(to, from, length),
            64..=128 => copy_ends::<[v128; 4]>(to, from, length),
            129..=CHUNK_BYTES => ptr::copy(from, to, length),
            _ => {
                let mut done = 0;
                while done < length {
                    let count = CHUNK_BYTES.min(length - done);
                    let at = if to.cast_const() < from { done } else { length - done - count };
                    ptr::copy(from.add(at), to.add(at), count);
                    done += count;
                }
            }
        }
    }
}

/// # Safety
/// As for [`ptr::write_bytes`].
#[unsafe(no_mangle)]
#[inline(never)]
unsafe extern "C" fn chunked_fill(to: *mut u8, value: u32, length: usize) {
    let byte = value as u8;
    // SAFETY: every access lies within the first `length` bytes.
    unsafe {
        match length {
            8..16 => write_ends(to, length, [u64::from_ne_bytes([byte; 8]); 2]),
            16..=32 => write_ends(to, length, [u128::from_ne_bytes([byte; 16]); 2]),
            _ => {
                let mut done = 0;
                while done < length {
                    let count = CHUNK_BYTES.min(length - done);
                    ptr::write_bytes(to.add(done), byte, count);
                    done += count;
                }
            }
        }
    }
}

/// Copies the first and the last `T`, which between them cover one to two times its size.
#[inline(always)]
unsafe fn copy_ends<T: Copy>(to: *mut u8, from: *const u8, length: usize) {
    // SAFETY: the caller passes a length of at least one `T`.
    unsafe {
        let last = from.add(length - size_of::<T>());
        write_ends(to, length, [from.cast::<T>().read_unaligned(), last.cast::<T>().read_unaligned()]);
    }
}

#[inline(always)]
unsafe fn write_ends<T: Copy>(to: *mut u8, length: usize, [first, last]: [T; 2]) {
    // SAFETY: the caller passes a length of at least one `T`.
    unsafe {
        to.cast::<T>().write_unaligned(first);
        to.add(length - size_of::<T>()).cast::<T>().write_unaligned(last);
    }
}
