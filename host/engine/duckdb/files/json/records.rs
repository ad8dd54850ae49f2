//! Reads a JSON file one row at a time, so that its size does not matter.

use std::cell::Cell;
use std::fmt;
use std::io::{self, BufRead, Read};

use serde::de::{Deserializer as _, Error as _, MapAccess, SeqAccess, Visitor};
use serde_json::Deserializer;
use serde_json::value::RawValue;

use super::super::error::ReadError;
use super::super::input::Input;

const LONGEST_RECORD: usize = 16 * 1024 * 1024;

pub(super) struct Form {
    pub(super) is_array: bool,
    pub(super) is_plain_utf8: bool,
}

/// How far the reader has come.
struct Position {
    line: Cell<u64>,
    bytes_of_record: Cell<usize>,
}

/// `visit` gets each row, with the line on which it ends.
pub(super) fn visit_all(
    input: &Input<'_>,
    mut visit: impl FnMut(&RawValue, u64) -> Result<(), ReadError>,
) -> Result<Form, ReadError> {
    let mut text = input.text()?;
    let is_array = text.reader.fill_buf()?.trim_ascii_start().starts_with(b"[");
    let form = Form { is_array, is_plain_utf8: !text.is_transcoded && !text.had_mark };
    let position = Position { line: Cell::new(1), bytes_of_record: Cell::new(0) };
    let mut deserializer = Deserializer::from_reader(Counted { inner: text.reader, position: &position });

    let mut failure = None;
    let mut accept = |record: Box<RawValue>| {
        position.bytes_of_record.set(0);
        failure = match text.is_transcoded && record.get().contains('\u{fffd}') {
            true => Some(ReadError::not_unicode(position.line.get())),
            false => visit(&record, position.line.get()).err(),
        };
        failure.is_none()
    };
    let outcome = match is_array {
        true => deserializer.deserialize_seq(Items(&mut accept)).and_then(|()| deserializer.end()),
        false => deserializer
            .into_iter()
            .map(|record| record.map(&mut accept))
            .find(|step| !matches!(step, Ok(true)))
            .transpose()
            .map(drop),
    };
    match (failure, outcome) {
        (Some(failure), _) => Err(failure),
        (_, Err(error)) if error.is_io() => Err(io::Error::from(error).into()),
        // The message of a syntax error quotes nothing.
        (_, Err(error)) => Err(ReadError::malformed(
            format!("it is not valid JSON: {error}"),
            "Correct the file there. If it is not UTF-8, name its encoding in the URL, as in ?encoding=windows-1252.",
        )),
        _ => Ok(form),
    }
}

/// Unlike a map, it keeps both values of a key that is repeated.
pub(super) fn members(object: &RawValue) -> Option<Vec<(String, &RawValue)>> {
    Deserializer::from_str(object.get()).deserialize_map(Members).ok()
}

struct Members;

impl<'de> Visitor<'de> for Members {
    type Value = Vec<(String, &'de RawValue)>;

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an object")
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Self::Value, A::Error> {
        std::iter::from_fn(|| members.next_entry().transpose()).collect()
    }
}

/// Its function gives false to stop.
struct Items<F>(F);

impl<'de, F: FnMut(Box<RawValue>) -> bool> Visitor<'de> for Items<F> {
    type Value = ();

    fn expecting(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str("an array")
    }

    fn visit_seq<A: SeqAccess<'de>>(mut self, mut items: A) -> Result<(), A::Error> {
        while let Some(item) = items.next_element()? {
            if !self.0(item) {
                return Err(A::Error::custom("stopped"));
            }
        }
        Ok(())
    }
}

struct Counted<'a, R> {
    inner: R,
    position: &'a Position,
}

impl<R: Read> Read for Counted<'_, R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let (count, Position { line, bytes_of_record }) = (self.inner.read(buffer)?, self.position);
        line.update(|line| line + buffer[..count].iter().filter(|byte| **byte == b'\n').count() as u64);
        bytes_of_record.update(|bytes| bytes + count);
        if bytes_of_record.get() > LONGEST_RECORD {
            let detail = format!("the row that reaches line {} is larger than 16 MiB", line.get());
            return Err(ReadError::malformed(detail, "Save the rows as one array, or as JSON Lines.").into());
        }
        Ok(count)
    }
}
