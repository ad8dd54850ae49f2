//! CSV that is safe to open in a spreadsheet.

use super::plain;
use crate::Value;

pub(super) fn render(header: &[&str], rows: &[Vec<Value>]) -> anyhow::Result<Vec<u8>> {
    let mut writer = csv::Writer::from_writer(Vec::new());
    if !header.is_empty() {
        writer.write_record(header.iter().map(|name| defuse(name)))?;
    }
    for row in rows {
        writer.write_record(row.iter().map(|value| value.as_str().map_or_else(|| plain(value), defuse)))?;
    }
    Ok(writer.into_inner()?)
}

/// A spreadsheet takes a leading apostrophe to mean that the rest is text.
fn defuse(text: &str) -> String {
    let is_formula = text.starts_with(['\t', '\r']) || text.trim_start().starts_with(['=', '+', '-', '@']);
    if is_formula { format!("'{text}") } else { text.to_owned() }
}
