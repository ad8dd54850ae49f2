//! A table for people to read.

use std::io::{self, Write};

use unicode_width::UnicodeWidthStr;

use super::{escape, plain};
use crate::Value;

/// A wider cell is shown whole, but does not widen its column for all other rows.
const WIDEST_COLUMN: usize = 100;

pub(super) fn write(out: &mut impl Write, header: &[&str], rows: &[Vec<Value>]) -> io::Result<()> {
    if header.is_empty() {
        return Ok(());
    }
    let cell = |value: &Value| if *value == Value::Null { "NULL".to_owned() } else { escape(&plain(value)) };
    let mut lines: Vec<Vec<String>> = vec![header.iter().map(|name| escape(name)).collect()];
    lines.extend(rows.iter().map(|row| row.iter().map(cell).collect()));

    let columns = 0..header.len();
    let width = |column: usize| lines.iter().map(|line| line[column].width().min(WIDEST_COLUMN)).max().unwrap_or(0);
    let widths: Vec<usize> = columns.clone().map(width).collect();
    let is_number =
        |value: &Value| matches!(value, Value::Integer(_) | Value::Real(_) | Value::Decimal(_) | Value::Null);
    let numeric: Vec<bool> = columns.map(|column| rows.iter().all(|row| is_number(&row[column]))).collect();
    let rule = |left: char, joint: &str, right: char| {
        let segments: Vec<String> = widths.iter().map(|width| "─".repeat(width + 2)).collect();
        format!("{left}{}{right}", segments.join(joint))
    };

    writeln!(out, "{}", rule('┌', "┬", '┐'))?;
    for (number, line) in lines.iter().enumerate() {
        if number == 1 {
            writeln!(out, "{}", rule('├', "┼", '┤'))?;
        }
        for (column, text) in line.iter().enumerate() {
            let padding = " ".repeat(widths[column].saturating_sub(text.width()));
            let (left, right) = if numeric[column] { (&padding, text) } else { (text, &padding) };
            write!(out, "│ {left}{right} ")?;
        }
        writeln!(out, "│")?;
    }
    writeln!(out, "{}", rule('└', "┴", '┘'))
}
