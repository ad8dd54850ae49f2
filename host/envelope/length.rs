//! What a value takes on the wire.

use std::io;

/// The length of `value` as compact JSON, without building it.
pub(crate) fn json_length(value: &impl serde::Serialize) -> u64 {
    struct Counter(u64);

    impl io::Write for Counter {
        fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
            self.0 += bytes.len() as u64;
            Ok(bytes.len())
        }

        fn flush(&mut self) -> io::Result<()> {
            Ok(())
        }
    }

    let mut counter = Counter(0);
    serde_json::to_writer(&mut counter, value).expect("our values have only string keys, and counting cannot fail");
    counter.0
}
