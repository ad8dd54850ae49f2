//! Only writing an archive needs randomness, and the guest writes none.

use std::io::{ErrorKind, Result};

pub fn fill(_bytes: &mut [u8]) -> Result<()> {
    Err(ErrorKind::Unsupported.into())
}

pub fn u64() -> Result<u64> {
    Err(ErrorKind::Unsupported.into())
}
