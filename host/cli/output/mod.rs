//! Results go to standard output, and everything else to standard error.

mod csv;
mod table;

use std::io::{self, Write};

use anyhow::Result;
use serde::Serialize;

use super::arguments::Format;
use crate::{Applied, Envelope, Refusal, Value, Verdict};

/// Rows under a header.
pub(super) struct Grid<'a, H> {
    pub(super) header: &'a [H],
    pub(super) rows: &'a [Vec<Value>],
}

impl<H: AsRef<str>> Grid<'_, H> {
    pub(super) fn print(&self, format: Format) -> Result<()> {
        let mut out = Vec::new();
        let header: Vec<&str> = self.header.iter().map(H::as_ref).collect();
        match format {
            Format::Csv => out = csv::render(&header, self.rows)?,
            Format::Table | Format::Json => table::write(&mut out, &header, self.rows)?,
        }
        bytes(&out)
    }
}

/// Prints the Envelope as JSON, or else its data through `print`. False if it is a refusal.
pub(super) fn envelope<T: Serialize>(
    envelope: &Envelope<T>,
    format: Format,
    print: impl FnOnce(&T) -> Result<()>,
) -> Result<bool> {
    if format == Format::Json {
        json(envelope)?;
    } else {
        envelope.data.iter().next().map(print).transpose()?;
        envelope.applied.iter().for_each(applied);
        envelope.warnings.iter().for_each(warning);
        envelope.refusal.iter().for_each(refusal);
    }
    Ok(envelope.refusal.is_none())
}

pub(super) fn refusal(refusal: &Refusal) {
    let limit = refusal.limit.map(|limit| format!(", {limit}")).unwrap_or_default();
    note(&format!("refused ({}{limit}): {}", refusal.kind, refusal.reason));
    note(&refusal.remediation);
}

fn applied(change: &Applied) {
    note(&match change {
        Applied::RowCap { limit } => format!("truncated at {limit} rows; --max-rows sets that limit"),
        Applied::ByteCap { limit } => format!("truncated at {limit} bytes; --max-result-bytes sets that limit"),
        Applied::CellCap { limit, .. } => format!("values are cut at {limit} bytes; --max-cell-bytes sets that limit"),
        Applied::Mask { column, name } => format!("masked column {}: {name}", column + 1),
        Applied::Redact { gate, columns } => {
            let places: Vec<String> = columns.iter().map(|column| (column + 1).to_string()).collect();
            format!("{gate} redacted values in column {}", places.join(", "))
        }
        Applied::Rewrite { gate, sql, .. } => format!("rewritten by {gate}: {sql}"),
    });
}

fn warning(verdict: &Verdict) {
    note(&format!("warning ({}, {}): {}", verdict.gate, verdict.rule, verdict.detail));
    note(&verdict.remediation);
    verdict.sql.iter().for_each(|sql| note(&format!("recommended: {sql}")));
}

pub(super) fn json(value: &impl Serialize) -> Result<()> {
    bytes((serde_json::to_string(value)? + "\n").as_bytes())
}

pub(super) fn line(text: &str) -> Result<()> {
    bytes((escape(text) + "\n").as_bytes())
}

/// A reader that has left, such as `head`, has seen enough. That does not change the exit status.
pub(super) fn bytes(bytes: &[u8]) -> Result<()> {
    match io::stdout().write_all(bytes) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => Err(error.into()),
        _ => Ok(()),
    }
}

pub(super) fn note(text: &str) {
    _ = writeln!(io::stderr(), "{}", escape(text));
}

/// Makes visible whatever would move the cursor, command the terminal or reorder the line.
fn escape(text: &str) -> String {
    let mut escaped = String::with_capacity(text.len());
    for c in text.chars() {
        let reorders = matches!(c, '\u{2028}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
        if c.is_control() || reorders { escaped.extend(c.escape_default()) } else { escaped.push(c) }
    }
    escaped
}

/// A value as plain text. Bytes look like a SQL literal.
fn plain(value: &Value) -> String {
    match value {
        Value::Null => String::new(),
        Value::Integer(number) => number.to_string(),
        Value::Text(text) | Value::Decimal(text) => text.clone(),
        Value::Bool(_) | Value::Array(_) | Value::Object(_) => serde_json::to_string(value).unwrap_or_default(),
        Value::RawText(bytes) | Value::Blob(bytes) => format!("x'{}'", hex::encode(bytes)),
        Value::Real(_) => serde_json::to_string(value).unwrap_or_default().replace('"', ""),
    }
}
