//! Damaged input for what reads untrusted bytes.
//!
//! A test whose name starts with `fuzz_` calls [`feed`] once. It then gets seeded variants of its samples, or
//! under `scripts/fuzz` whatever libFuzzer finds to reach new code.

/// What means something in the formats that are read.
const PIECES: &[u8] =
    b"|\"|'|\\|(|)|[|]|{|}|,|:|.|-| |\t|\n|\xc3\xa9|%|@|e999|99999999999999999999|\0|\xff\xff\xff\xff";
const VARIANTS_OF_A_SAMPLE: u64 = 2000;

pub(crate) fn feed(samples: &[impl AsRef<[u8]>], mut target: impl FnMut(&[u8])) {
    samples.iter().for_each(|sample| target(sample.as_ref()));
    #[cfg(fuzzing)]
    guided::run(samples, &mut target);
    for sample in samples {
        (0..VARIANTS_OF_A_SAMPLE).for_each(|seed| target(&variant(sample.as_ref(), seed)));
    }
}

pub(crate) fn feed_text(samples: &[&str], mut target: impl FnMut(&str)) {
    feed(samples, |bytes| target(&String::from_utf8_lossy(bytes)));
}

/// A value must not grow out of proportion to the text that it was read from.
pub(crate) fn assert_in_proportion(value: &impl serde::Serialize, text: &str) {
    let json = serde_json::to_string(value).unwrap();
    assert!(json.len() <= 256 + 16 * text.len(), "{text:?} became {json}");
}

fn variant(sample: &[u8], seed: u64) -> Vec<u8> {
    let (mut random, mut bytes) = (fastrand::Rng::with_seed(seed), sample.to_vec());
    let pieces: Vec<&[u8]> = PIECES.split(|byte| *byte == b'|').collect();
    for _ in 0..random.usize(1..4) {
        let piece = pieces[random.usize(..pieces.len())].repeat(if random.u8(..32) == 0 { 300 } else { 1 });
        let (start, length) = (random.usize(..=bytes.len()), [0, 1, 2, piece.len()][random.usize(..4)]);
        bytes.splice(start..bytes.len().min(start + length), piece);
    }
    bytes
}

#[cfg(fuzzing)]
#[expect(unsafe_code, reason = "libFuzzer's C interface")]
mod guided {
    use std::cell::Cell;
    use std::ffi::{CString, c_char, c_int};
    use std::{env, fs, ptr, slice};

    type Callback = unsafe extern "C" fn(*const u8, usize) -> c_int;

    unsafe extern "C" {
        fn LLVMFuzzerRunDriver(count: *mut c_int, arguments: *mut *const *const c_char, callback: Callback) -> c_int;
    }

    thread_local! {
        static TARGET: Cell<*mut ()> = const { Cell::new(ptr::null_mut()) };
    }

    /// libFuzzer ends the process. The last of `FUZZ_ARGUMENTS` is its corpus.
    pub(super) fn run<F: FnMut(&[u8])>(samples: &[impl AsRef<[u8]>], target: &mut F) {
        unsafe extern "C" fn call<F: FnMut(&[u8])>(start: *const u8, length: usize) -> c_int {
            // SAFETY: `run` has set the target and is still waiting, and libFuzzer passes that many bytes.
            unsafe { (*TARGET.get().cast::<F>())(slice::from_raw_parts(start, length)) };
            0
        }

        let line = env::var("FUZZ_ARGUMENTS").expect("scripts/fuzz sets it");
        let corpus = line.rsplit(' ').next().unwrap();
        samples.iter().enumerate().for_each(|(n, sample)| fs::write(format!("{corpus}/sample-{n}"), sample).unwrap());
        let words: Vec<CString> = line.split(' ').map(|word| CString::new(word).unwrap()).collect();
        let pointers: Vec<*const c_char> = words.iter().map(|word| word.as_ptr()).chain([ptr::null()]).collect();
        TARGET.set(ptr::from_mut(target).cast());
        // SAFETY: these are as `main` would have them.
        unsafe { LLVMFuzzerRunDriver(&mut (words.len() as c_int), &mut pointers.as_ptr(), call::<F>) };
    }
}
