//! Lets a gate read a result in batches, and redact its cells.

use std::collections::BTreeSet;

use wasmtime::Result;
use wasmtime::error::Context as _;

use super::bindings::sqlcordon::gate::rows as wit;
use super::imports::Imports;
use crate::envelope::{Rows, Value, json_length};

/// A batch ends with the row that reaches this, so that a gate needs little memory and can be stopped in between.
const BATCH_BYTES: u64 = 32 * 1024;

pub(super) struct ResultRows {
    columns: Vec<String>,
    rows: Vec<Vec<Value>>,
    is_truncated: bool,
    /// How many rows the gate has been given.
    read: usize,
    redacted: BTreeSet<usize>,
    /// How many more bytes of text the gate may put in.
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

    fn redact(&mut self, row: u32, column: u32, text: Option<String>) -> Result<()> {
        let (result, column) = (self.result()?, column as usize);
        let cell = result.rows.get_mut(row as usize).and_then(|row| row.get_mut(column));
        let cell = cell.context("the gate redacted a cell that the result does not have")?;
        let bytes = text.as_ref().map_or(0, String::len) as u64;
        result.room = result.room.checked_sub(bytes).context("the gate put in more text than its max_memory")?;
        *cell = text.map_or(Value::Null, Value::Text);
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
