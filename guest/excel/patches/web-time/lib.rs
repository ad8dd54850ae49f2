//! Reading a workbook needs these types, and never asks for the time.

pub use std::time::{Duration, SystemTime, UNIX_EPOCH};
