//! `memcmp`, a word at a time. The compiler's own goes by bytes, and pays a fuel and an epoch check for each.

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
