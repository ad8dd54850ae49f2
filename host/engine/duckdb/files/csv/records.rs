//! Splits text into records and cells. Unlike a lenient reader, it never lets a stray quote swallow the lines after it.

use std::io::BufRead;

use super::super::error::ReadError;
use super::super::input::{Input, Text};

const LONGEST_RECORD: usize = 2 * 1024 * 1024;
/// As many as a sheet can have.
const MOST_CELLS: usize = 16_384;

#[derive(Clone, Copy)]
pub(super) struct Dialect {
    pub(super) delimiter: char,
    pub(super) quoting: Quoting,
    /// For a workbook's sheet: each record is filled up to this many cells, and counts as one line.
    pub(super) sheet_width: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub(super) enum Quoting {
    /// As in RFC 4180.
    Doubled,
    /// `\"` and `\\` stand for those characters too.
    Backslash,
    /// No value spans lines, and a quote that does not enclose one is text.
    WithStrays,
}

#[derive(Clone, Default)]
pub(super) struct Record {
    /// All cells, one after the other.
    text: String,
    ends: Vec<usize>,
    /// Where it starts, from 1.
    pub(super) line: u64,
    pub(super) line_breaks: usize,
    pub(super) was_trimmed: bool,
    pub(super) has_stray_quote: bool,
}

pub(super) struct Records<'a> {
    input: Text<'a>,
    dialect: Dialect,
    line: String,
    ending: &'static str,
    lines_read: u64,
    /// The line ending of the first record.
    pub(super) first_ending: Option<&'static str>,
    /// Whether DuckDB would split all records so far in the same way.
    pub(super) is_regular: bool,
}

impl Record {
    pub(super) fn len(&self) -> usize {
        self.ends.len()
    }

    pub(super) fn bytes(&self) -> usize {
        self.text.len() + self.ends.len()
    }

    /// It is empty beyond the last.
    pub(super) fn cell(&self, place: usize) -> &str {
        let start = place.checked_sub(1).and_then(|before| self.ends.get(before)).map_or(0, |end| *end);
        self.ends.get(place).map_or("", |end| &self.text[start..*end])
    }

    pub(super) fn cells(&self) -> impl ExactSizeIterator<Item = &str> {
        (0..self.len()).map(|place| self.cell(place))
    }

    pub(super) fn filled(&self) -> impl Iterator<Item = &str> {
        self.cells().filter(|cell| !cell.is_empty())
    }

    pub(super) fn is_empty(&self) -> bool {
        self.text.is_empty()
    }

    /// As a database's shell draws one below the header.
    pub(super) fn is_rule(&self) -> bool {
        self.text.bytes().all(|byte| b"-=+ ".contains(&byte)) && (self.text.contains("--") || self.text.contains("=="))
    }

    /// Takes the cells and the line, and keeps its own memory.
    pub(super) fn copy_from(&mut self, other: &Self) {
        self.text.clone_from(&other.text);
        self.ends.clone_from(&other.ends);
        self.line = other.line;
    }

    pub(super) fn has_same_cells_as(&self, other: &Self) -> bool {
        self.text == other.text && self.ends == other.ends
    }
}

impl<'a> Records<'a> {
    pub(super) fn new(input: &Input<'a>, dialect: Dialect) -> Result<Self, ReadError> {
        let input = input.text()?;
        let is_regular = !input.is_transcoded && dialect.quoting == Quoting::Doubled && dialect.delimiter.is_ascii();
        Ok(Self { input, dialect, line: String::new(), ending: "", lines_read: 0, first_ending: None, is_regular })
    }

    pub(super) fn take_turn(&self) -> Result<(), ReadError> {
        self.input.turns.take()
    }

    /// False at the end.
    pub(super) fn read(&mut self, record: &mut Record) -> Result<bool, ReadError> {
        if !self.read_line()? {
            return Ok(false);
        }
        record.text.clear();
        record.ends.clear();
        (record.line, record.line_breaks, record.was_trimmed, record.has_stray_quote) =
            (self.lines_read, 0, false, false);
        let mut start = 0;
        loop {
            let end = match self.read_quoted(start, record)? {
                Some(end) => end,
                None => self.read_plain(start, record),
            };
            record.ends.push(record.text.len());
            if record.len() > MOST_CELLS {
                let detail = format!("line {} has more than {MOST_CELLS} values", record.line);
                return Err(ReadError::malformed(detail, "Check the file's delimiter and line endings."));
            }
            if end == self.line.len() {
                break;
            }
            start = end + self.dialect.delimiter.len_utf8();
        }
        if let Some(width) = self.dialect.sheet_width {
            let width = if record.is_empty() { 1 } else { width.clamp(record.len(), MOST_CELLS) };
            record.ends.resize(width, record.text.len());
            self.lines_read = record.line;
        }
        if !self.ending.is_empty() {
            self.is_regular &= *self.first_ending.get_or_insert(self.ending) == self.ending && self.ending != "\r";
        }
        Ok(true)
    }

    /// Gives the place in the line at which the cell ends.
    fn read_plain(&mut self, start: usize, record: &mut Record) -> usize {
        let rest = &self.line[start..];
        let written = &rest[..rest.find(self.dialect.delimiter).unwrap_or(rest.len())];
        let cell = written.trim();
        record.text.push_str(cell);
        record.was_trimmed |= cell.len() < written.len();
        self.is_regular &= !cell.bytes().any(|byte| byte == b'"');
        start + written.len()
    }

    /// The same, or None if the cell is not in quotes. It may end in a later line.
    fn read_quoted(&mut self, start: usize, record: &mut Record) -> Result<Option<usize>, ReadError> {
        let Some(inner) = self.line[start..].trim_start_matches(' ').strip_prefix('"') else { return Ok(None) };
        let (Dialect { delimiter, quoting, .. }, opened_on) = (self.dialect, self.lines_read);
        let (mut from, text_before) = (self.line.len() - inner.len(), record.text.len());
        record.was_trimmed |= from > start + 1;
        loop {
            let rest = &self.line[from..];
            let special = if quoting == Quoting::Backslash { rest.find(['"', '\\']) } else { rest.find('"') };
            let (plain, rest) = rest.split_at(special.unwrap_or(rest.len()));
            record.text.push_str(plain);
            from += plain.len();
            if record.text.len() > LONGEST_RECORD {
                break;
            }
            match rest.as_bytes() {
                [] => {
                    record.text.push_str(self.ending);
                    if quoting == Quoting::WithStrays || !self.read_line()? {
                        break;
                    }
                    (from, record.line_breaks) = (0, record.line_breaks + 1);
                }
                [b'"', escaped @ b'"', ..] | [b'\\', escaped @ (b'"' | b'\\'), ..] => {
                    record.text.push(char::from(*escaped));
                    from += 2;
                }
                [b'\\', ..] => {
                    record.text.push('\\');
                    from += 1;
                }
                _ => {
                    let after = rest[1..].trim_start_matches(' ');
                    if !after.is_empty() && !after.starts_with(delimiter) {
                        break;
                    }
                    record.was_trimmed |= after.len() + 1 < rest.len();
                    return Ok(Some(self.line.len() - after.len()));
                }
            }
        }
        if quoting != Quoting::WithStrays {
            return Err(ReadError::StrayQuote(opened_on));
        }
        record.text.truncate(text_before);
        record.has_stray_quote = true;
        Ok(None)
    }

    /// False at the end.
    fn read_line(&mut self) -> Result<bool, ReadError> {
        let (reader, mut bytes) = (&mut self.input.reader, std::mem::take(&mut self.line).into_bytes());
        bytes.clear();
        self.lines_read += 1;
        self.ending = loop {
            let buffer = reader.fill_buf()?;
            let end = memchr::memchr2(b'\n', b'\r', buffer);
            let (piece, terminator) = (&buffer[..end.unwrap_or(buffer.len())], end.map(|end| buffer[end]));
            let count = piece.len() + usize::from(end.is_some());
            bytes.extend_from_slice(piece);
            reader.consume(count);
            match terminator {
                _ if bytes.len() > LONGEST_RECORD => {
                    let detail = format!("line {} is longer than 2 MiB", self.lines_read);
                    return Err(ReadError::malformed(detail, "Save the data as Parquet or JSON Lines."));
                }
                Some(b'\n') => break "\n",
                Some(_) if reader.fill_buf()?.starts_with(b"\n") => {
                    reader.consume(1);
                    break "\r\n";
                }
                Some(_) => break "\r",
                None if count == 0 => break "",
                None => {}
            }
        };
        // Text in UTF-16 is valid UTF-8 too, with a NUL beside each letter.
        let is_decoded = |line: &String| {
            !(self.input.is_transcoded && line.contains('\u{fffd}') || self.lines_read == 1 && line.contains('\0'))
        };
        let line = String::from_utf8(bytes).ok().filter(is_decoded);
        self.line = line.ok_or_else(|| ReadError::not_unicode(self.lines_read))?;
        Ok(!(self.line.is_empty() && self.ending.is_empty()))
    }
}
