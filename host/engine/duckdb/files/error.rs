//! Why a file was not read. No message quotes a value, which a scope may hide.

use std::io;

use crate::limits::{Key, Stopped};
use crate::sandbox::Halt;
use crate::schema::Note;

#[derive(Debug, thiserror::Error)]
#[error("{self:?}")]
pub(super) enum ReadError {
    Malformed(Note),
    /// At this line. Another way of quoting may still read the file.
    StrayQuote(u64),
    /// For this limit.
    TooLarge(Key),
    Halted(Halt),
    /// It says nothing about the file's content.
    System(io::Error),
}

impl ReadError {
    pub(super) fn malformed(detail: impl Into<String>, remedy: &str) -> Self {
        Self::Malformed(Note::new(detail, remedy))
    }

    pub(super) fn empty() -> Self {
        Self::malformed("it is empty", "Export it again, or remove it.")
    }

    pub(super) fn not_unicode(line: u64) -> Self {
        Self::malformed(
            format!("line {line} is not valid UTF-8, or not in the encoding that was named"),
            "Save the file as UTF-8, or name its encoding in the URL, as in ?encoding=windows-1252. If it is \
             packed or a workbook, give it that ending.",
        )
    }

    pub(super) fn into_note(self) -> Note {
        match self {
            Self::Malformed(note) => note,
            Self::StrayQuote(line) => Note::new(
                format!("a quote that opens on line {line} does not close at the end of a value"),
                "Close it, and double each quote within a value. If the delimiter was misjudged, set ?delimiter=.",
            ),
            Self::TooLarge(limit) => Note::new(
                format!("reading it takes more than {} allows", limit.name()),
                "Raise that limit, or save the data as Parquet or as plain CSV in UTF-8.",
            ),
            Self::Halted(_) | Self::System(_) => Note::new("it could not be read", "Try again."),
        }
    }
}

impl From<Stopped> for ReadError {
    fn from(stopped: Stopped) -> Self {
        Self::Halted(Halt::Stopped(stopped))
    }
}

/// Our own errors pass through readers and writers inside this type.
impl From<io::Error> for ReadError {
    fn from(error: io::Error) -> Self {
        error.downcast().unwrap_or_else(|error: io::Error| match error.raw_os_error() {
            Some(_) => Self::System(error),
            None => Self::malformed("it is cut short, or is not a gzip file", "Copy or download it again."),
        })
    }
}

impl From<ReadError> for io::Error {
    fn from(error: ReadError) -> Self {
        Self::other(error)
    }
}
