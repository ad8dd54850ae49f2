//! Lets a gate read a result in batches, and redact its cells.

use std::collections::BTreeSet;

use wasmtime::Result;
use wasmtime::error::Context as _;

use super::bindings::sqlcordon::gate::rows as wit;
use super::imports::Imports;
use crate::envelope::{Rows, Value, json_length};

/// A batch ends with the row that reaches this, so that a gate needs little memory and can be stopped in between.
const BATCH_BYTES: u64 = 32 * 1024;
/// Reading it cannot be interrupted.
const LONGEST_JSON: usize = 4 << 20;

pub(super) struct ResultRows {
    columns: Vec<String>,
    rows: Vec<Vec<Value>>,
    is_truncated: bool,
    /// How many rows the gate has been given.
    read: usize,
    redacted: BTreeSet<usize>,
    /// How many more bytes the gate may put in.
    room: u64,
}

impl ResultRows {
    pub(super) fn take_from(rows: &mut Rows, room: u64) -> Self {
        let columns = rows.columns().iter().map(|column| column.name.clone()).collect();
        let (is_truncated, rows) = (rows.is_cut(), std::mem::take(rows.values_mut()));
        Self { columns, rows, is_truncated, read: 0, redacted: BTreeSet::new(), room }
    }

    /// Gives the places of the columns that were redacted.
    pub(super) fn give_back_to(&mut self, rows: &mut Rows) -> BTreeSet<usize> {
        *rows.values_mut() = std::mem::take(&mut self.rows);
        std::mem::take(&mut self.redacted)
    }
}

impl wit::Host for Imports {
    fn columns(&mut self) -> Result<Vec<String>> {
        Ok(self.result()?.columns.clone())
    }

    fn is_truncated(&mut self) -> Result<bool> {
        Ok(self.result()?.is_truncated)
    }

    fn next_batch(&mut self) -> Result<Vec<Vec<wit::Value>>> {
        let (result, mut bytes, mut batch) = (self.result()?, 0, Vec::new());
        while let Some(row) = result.rows.get(result.read).filter(|_| bytes < BATCH_BYTES) {
            bytes += json_length(row);
            batch.push(row.iter().map(convert).collect::<Result<_>>()?);
            result.read += 1;
        }
        Ok(batch)
    }

    fn redact(&mut self, row: u32, column: u32, replacement: wit::Value) -> Result<()> {
        let (result, column) = (self.result()?, column as usize);
        let cell = result.rows.get_mut(row as usize).and_then(|row| row.get_mut(column));
        let cell = cell.context("the gate redacted a cell that the result does not have")?;
        let (replacement, bytes) = from_gate(replacement).context("the gate put in a value that is malformed")?;
        result.room = result.room.checked_sub(bytes).context("the gate put in more than its max_memory")?;
        *cell = replacement;
        result.redacted.insert(column);
        Ok(())
    }
}

fn convert(value: &Value) -> Result<wit::Value> {
    Ok(match value {
        Value::Null => wit::Value::Null,
        Value::Bool(truth) => wit::Value::Boolean(*truth),
        Value::Integer(number) => wit::Value::Integer(*number),
        Value::Real(number) => wit::Value::Real(*number),
        Value::Decimal(digits) => wit::Value::Decimal(digits.clone()),
        Value::Text(text) => wit::Value::Text(text.clone()),
        Value::RawText(bytes) | Value::Blob(bytes) => wit::Value::Bytes(bytes.clone()),
        Value::Array(_) | Value::Object(_) => wit::Value::Json(serde_json::to_string(value)?),
    })
}

/// With about the memory that it takes.
fn from_gate(value: wit::Value) -> Option<(Value, u64)> {
    let (bytes, value) = match value {
        wit::Value::Null => (0, Value::Null),
        wit::Value::Boolean(truth) => (0, Value::Bool(truth)),
        wit::Value::Integer(number) => (0, Value::Integer(number)),
        wit::Value::Real(number) => (0, Value::Real(number)),
        wit::Value::Decimal(digits) => (digits.parse::<f64>().ok().map(|_| digits.len())?, Value::Decimal(digits)),
        wit::Value::Text(text) => (text.len(), Value::Text(text)),
        wit::Value::Bytes(bytes) => (bytes.len(), Value::Blob(bytes)),
        wit::Value::Json(json) if json.len() > LONGEST_JSON => return None,
        wit::Value::Json(json) => {
            (json.len() + json.matches(',').count() * size_of::<Value>(), Value::from_json_text(&json)?)
        }
    };
    Some((value, bytes as u64))
}
