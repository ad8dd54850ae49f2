//! A statement's result.

use crate::bindings::sqlcordon::gate::rows as host;
use crate::{HAS_HOST, Value};

/// Goes through a result's rows, which it fetches a few at a time.
///
/// ```
/// # use sqlcordon_gate::{Rows, Value};
/// let mut rows = Rows::new(["note"], [vec![Value::Text("secret".into())]]);
/// while let Some(row) = rows.next() {
///     if matches!(&row[0], Value::Text(text) if text.contains("secret")) {
///         rows.redact(0, "***");
///     }
/// }
/// assert_eq!(rows.redactions(), [(0, 0, Value::from("***"))]);
/// ```
#[derive(Debug)]
pub struct Rows {
    columns: Vec<String>,
    is_truncated: bool,
    batch: std::vec::IntoIter<Vec<Value>>,
    given: usize,
    redactions: Vec<(usize, usize, Value)>,
}

impl Rows {
    pub(crate) fn unread() -> Self {
        Self { is_truncated: host::is_truncated(), ..Self::new(host::columns(), []) }
    }

    /// A result for a native test.
    pub fn new(columns: impl IntoIterator<Item = impl Into<String>>, rows: impl Into<Vec<Vec<Value>>>) -> Self {
        let (columns, batch) = (columns.into_iter().map(Into::into).collect(), rows.into().into_iter());
        Self { columns, is_truncated: false, batch, given: 0, redactions: Vec::new() }
    }

    /// The names of its columns.
    pub fn columns(&self) -> &[String] {
        &self.columns
    }

    /// Whether the engine had more rows, which the caller will not get either.
    pub fn is_truncated(&self) -> bool {
        self.is_truncated
    }

    /// Puts text or any other value in place of a cell of the row that was given last.
    pub fn redact(&mut self, column: usize, replacement: impl Into<Value>) {
        self.redact_at(self.given.checked_sub(1).expect("a row is read first"), column, replacement);
    }

    /// The same for any row, by its place from 0.
    pub fn redact_at(&mut self, row: usize, column: usize, replacement: impl Into<Value>) {
        match HAS_HOST {
            true => host::redact(row as u32, column as u32, &replacement.into()),
            false => self.redactions.push((row, column, replacement.into())),
        }
    }

    /// The row, column and value of each redaction, in a native test.
    pub fn redactions(&self) -> &[(usize, usize, Value)] {
        &self.redactions
    }
}

impl From<&str> for Value {
    fn from(text: &str) -> Self {
        Self::Text(text.to_owned())
    }
}

impl Iterator for Rows {
    type Item = Vec<Value>;

    fn next(&mut self) -> Option<Vec<Value>> {
        if HAS_HOST && self.batch.len() == 0 {
            self.batch = host::next_batch().into_iter();
        }
        self.batch.next().inspect(|_| self.given += 1)
    }
}
