//! Writes one sheet's cells as CSV.

use std::io::{self, BufWriter, Write};

use calamine::{Data, ExcelDateTime};

use crate::file::{Output, PIECE_BYTES};
use crate::host;

/// It keeps the host from reading a cell as a number.
const TEXT_MARK: char = '\u{fdd0}';
/// The number of the day after 9999-12-31.
const END_OF_DATES: f64 = 2_958_466.0;

pub struct SheetWriter {
    output: BufWriter<Output>,
    sheet: host::Sheet,
    /// The row and column, from 0, that the output has reached.
    position: (u32, u32),
    is_empty: bool,
}

impl SheetWriter {
    pub fn new(sheet: host::Sheet) -> Self {
        Self { output: BufWriter::with_capacity(PIECE_BYTES, Output), sheet, position: (0, 0), is_empty: true }
    }

    /// Cells must come in reading order.
    pub fn write(&mut self, (row, column): (u32, u32), value: &Data) -> io::Result<()> {
        if *value == Data::Empty {
            return Ok(());
        }
        if !std::mem::take(&mut self.is_empty) && (row, column) <= self.position {
            return Err(io::ErrorKind::InvalidData.into());
        }
        while self.position.0 < row {
            self.output.write_all(b"\n")?;
            self.position = (self.position.0 + 1, 0);
        }
        (self.position.1..column).try_for_each(|_| self.output.write_all(b","))?;
        self.position.1 = column;
        self.sheet.width = self.sheet.width.max(column.saturating_add(1));
        match value {
            Data::String(text) if would_change_as_number(text) => write!(self.output, "\"{TEXT_MARK}{text}\""),
            Data::String(text) if text.contains([',', '"', '\n', '\r']) => {
                write!(self.output, "\"{}\"", text.replace('"', "\"\""))
            }
            // Beyond this, a float's last digits are not the ones that were typed.
            Data::Float(number) if number.abs() >= 1e16 => write!(self.output, "{number:e}"),
            Data::DateTime(time) if !time.is_duration() && !(0.0..END_OF_DATES).contains(&time.as_f64()) => {
                write!(self.output, "{}", time.as_f64())
            }
            Data::DateTime(time) => write_time(&mut self.output, time),
            // As in `PT09H30M00S`.
            Data::DurationIso(text) if text.starts_with("PT") && text.contains('H') => {
                write!(self.output, "{}", text[2..].trim_end_matches('S').replace(['H', 'M'], ":"))
            }
            other => write!(self.output, "{other}"),
        }
    }

    pub fn note_uncalculated(&mut self, row: u32) {
        self.sheet.uncalculated_row.get_or_insert(row.saturating_add(1));
    }

    pub fn finish(mut self) -> io::Result<()> {
        self.output.flush().map(|()| host::end_sheet(&self.sheet))
    }
}

/// As `1.10`, `1E5` and `1,234` would. The host sees for itself that `007` is a code.
fn would_change_as_number(text: &str) -> bool {
    let digits = text.trim_start_matches('-');
    let is_numeric = digits.starts_with(|c: char| c.is_ascii_digit())
        && digits.bytes().all(|byte| b"0123456789.,eE".contains(&byte));
    is_numeric
        && (text.contains([',', 'e', 'E'])
            || (text.contains('.') && text.parse().is_ok_and(|number: f64| number.to_string() != text)))
}

/// A workbook keeps dates, times of day and durations alike as a number of days.
fn write_time(output: &mut impl Write, time: &ExcelDateTime) -> io::Result<()> {
    let days = time.as_f64();
    let (hour, minute, second, milli) = if time.is_duration() || days < 1.0 {
        let millis = (days.abs() * 86_400_000.0).round() as u64;
        output.write_all(if days < 0.0 { b"-" } else { b"" })?;
        (millis / 3_600_000, millis / 60_000 % 60, millis / 1000 % 60, millis % 1000)
    } else {
        let (year, month, day, hour, minute, second, milli) = time.to_ymd_hms_milli();
        write!(output, "{year:04}-{month:02}-{day:02}")?;
        if days.fract() == 0.0 {
            return Ok(());
        }
        output.write_all(b" ")?;
        (hour.into(), minute.into(), second.into(), milli.into())
    };
    write!(output, "{hour:02}:{minute:02}:{second:02}")?;
    if milli == 0 { Ok(()) } else { write!(output, ".{milli:03}") }
}
