//! What the host and a worker say to each other: one job in, and messages out, each a line of JSON.

use std::path::PathBuf;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::failure::Failure;
use super::source::View;
use crate::envelope::Value;
use crate::input::Param;

/// In a process's environment, it makes that process a worker.
pub(super) const WORKER_MARK: &str = "SQLCORDON_DUCKDB_WORKER";
/// As the value of that mark, it makes the worker only print this word if the system finds the library.
pub(super) const LIBRARY_PROBE: &str = "probe";
/// From the interrupt to the kill. One long function call ignores the interrupt.
pub(super) const TIME_TO_STOP: Duration = Duration::from_millis(100);

/// The worker takes every number from here, and none from its environment.
#[derive(Serialize, Deserialize)]
pub(super) struct Job {
    pub(super) library: PathBuf,
    pub(super) database: Option<String>,
    /// Where relative paths start.
    pub(super) folder: PathBuf,
    /// All that it may read.
    pub(super) files: Vec<String>,
    pub(super) views: Vec<View>,
    pub(super) scratch: PathBuf,
    pub(super) sql: String,
    pub(super) params: Vec<Param>,
    pub(super) withheld: Vec<usize>,
    pub(super) max_memory: u64,
    pub(super) max_scratch: u64,
    pub(super) max_row_bytes: u64,
    /// After this it ends itself.
    pub(super) lifetime: Duration,
}

#[derive(Serialize, Deserialize)]
pub(super) enum Message {
    /// Names and types.
    Columns(Vec<(String, String)>),
    Row(Vec<Cell>),
    /// There is a row, but it is too large to send.
    Oversized,
    Done,
    Failed(Failure),
}

/// A [`Value`], with the types that its own JSON leaves out.
#[derive(Serialize, Deserialize)]
pub(super) enum Cell {
    Null,
    Bool(bool),
    Integer(String),
    RealBits(u64),
    Decimal(String),
    Text(String),
    Timestamp(String),
    Json(String),
    Blob(Vec<u8>),
    List(Vec<Cell>),
    Struct(Vec<(String, Cell)>),
    Map(Vec<(Cell, Cell)>),
}

impl From<Cell> for Value {
    fn from(cell: Cell) -> Self {
        match cell {
            Cell::Null => Self::Null,
            Cell::Bool(truth) => Self::Bool(truth),
            Cell::Integer(digits) => Self::from_integer_text(&digits),
            Cell::RealBits(bits) => Self::Real(f64::from_bits(bits)),
            Cell::Decimal(digits) => Self::Decimal(digits),
            Cell::Text(text) => Self::Text(text),
            Cell::Timestamp(text) => Self::from_timestamp_text(&text),
            Cell::Json(text) => Self::from_json_text(&text).unwrap_or(Self::Text(text)),
            Cell::Blob(bytes) => Self::Blob(bytes),
            Cell::List(items) => Self::Array(items.into_iter().map(Self::from).collect()),
            Cell::Struct(members) => Self::from_members(
                members.into_iter().map(|(name, member)| (Some(name).filter(|name| !name.is_empty()), member.into())),
            ),
            Cell::Map(pairs) => Self::from_pairs(pairs.into_iter().map(|(key, value)| (key.into(), value.into()))),
        }
    }
}

#[test]
fn fuzz_messages() {
    let samples = [
        r#"{"Row":[{"Integer":"-170141183460469231731687303715884105728"},{"RealBits":1},{"Blob":[0,255]},"Null"]}"#,
        r#"{"Row":[{"Timestamp":"2024-02-29 10:00:00.5+01"},{"Json":"[1.5e3, {\"b\": null}]"},{"Decimal":"1.50"}]}"#,
        r#"{"Row":[{"Map":[[{"List":[{"Text":"a"}]},{"Struct":[["",{"Bool":true}],["b","Null"]]}]]}]}"#,
    ];
    assert!(samples.iter().all(|line| serde_json::from_str::<Message>(line).is_ok()));
    crate::fuzzing::feed_text(&samples, |line| {
        if let Ok(Message::Row(cells)) = serde_json::from_str(line) {
            crate::fuzzing::assert_in_proportion(&Value::from(Cell::List(cells)), line);
        }
    });
}
