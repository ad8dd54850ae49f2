//! What was skipped or assumed when a file was read, or why it could not be.

use std::fmt;

use serde::{Deserialize, Serialize};

/// It quotes no value, so it may be shown to whoever sees its table and its column.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub(crate) struct Note {
    pub(crate) file: String,
    /// None if it is about the whole table.
    pub(crate) column: Option<String>,
    /// The name that the file gives that column, if another has it too.
    pub(crate) shared_name: Option<String>,
    pub(crate) detail: String,
    pub(crate) remedy: String,
}

#[cfg(feature = "duckdb")]
impl Note {
    pub(crate) fn new(detail: impl Into<String>, remedy: &str) -> Self {
        Self { file: String::new(), column: None, shared_name: None, detail: detail.into(), remedy: remedy.to_owned() }
    }

    pub(crate) fn in_file(self, file: &str) -> Self {
        Self { file: file.to_owned(), ..self }
    }

    pub(crate) fn renaming(self, name: &str) -> Self {
        Self { shared_name: Some(name.trim().to_lowercase()), ..self }
    }

    pub(crate) fn on_column(self, column: &str) -> Self {
        Self { column: Some(column.to_owned()), ..self }
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}. {}", self.file, self.detail, self.remedy)
    }
}
