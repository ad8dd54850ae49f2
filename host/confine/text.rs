//! Edits SQL token by token, and leaves the rest as it was written.

use std::ops::{Range, RangeInclusive};

use sqlparser::tokenizer::{Location, TokenWithSpan};

use crate::call::Fault;
use crate::dialect::Dialect;
use crate::envelope::Refusal;

pub(super) struct Editor<'a> {
    sql: &'a str,
    pub(super) tokens: &'a [TokenWithSpan],
    bytes: Vec<Range<usize>>,
    edits: Vec<Edit>,
    added_bytes: usize,
}

#[derive(Clone, Default)]
struct Edit {
    replacement: Option<String>,
    suffix: String,
}

/// Where the unchanged tokens went: each one's bytes in the new text, and its start in the old.
pub(super) struct SourceMap(Vec<(Range<usize>, usize)>);

impl SourceMap {
    pub(super) fn as_written(&self, offset: usize) -> Option<usize> {
        self.0.iter().find(|(new, _)| new.contains(&offset)).map(|(new, old)| old + offset - new.start)
    }
}

/// The bytes of each token. The tokenizer counts lines and characters.
pub(super) fn byte_ranges(sql: &str, tokens: &[TokenWithSpan]) -> Vec<Range<usize>> {
    let (mut characters, mut at, mut offset) = (sql.chars(), Location::new(1, 1), 0);
    let mut advance_to = |wanted: Location| {
        while at < wanted
            && let Some(character) = characters.next()
        {
            offset += character.len_utf8();
            at = if character == '\n' { Location::new(at.line + 1, 1) } else { Location::new(at.line, at.column + 1) };
        }
        offset
    };
    tokens.iter().map(|token| advance_to(token.span.start)..advance_to(token.span.end)).collect()
}

impl<'a> Editor<'a> {
    pub(super) fn new(sql: &'a str, tokens: &'a [TokenWithSpan]) -> Self {
        let edits = vec![Edit::default(); tokens.len()];
        Self { sql, tokens, bytes: byte_ranges(sql, tokens), edits, added_bytes: 0 }
    }

    pub(super) fn starting_at(&self, place: Location) -> Result<usize, Fault> {
        self.tokens.binary_search_by_key(&place, |token| token.span.start).map_err(|_| Refusal::misjudged().into())
    }

    pub(super) fn ending_at(&self, place: Location) -> Result<usize, Fault> {
        self.tokens.binary_search_by_key(&place, |token| token.span.end).map_err(|_| Refusal::misjudged().into())
    }

    pub(super) fn written(&self, tokens: RangeInclusive<usize>) -> &'a str {
        &self.sql[self.bytes[*tokens.start()].start..self.bytes[*tokens.end()].end]
    }

    pub(super) fn replace(&mut self, tokens: RangeInclusive<usize>, text: String) {
        self.added_bytes += text.len();
        let mut text = Some(text);
        for edit in &mut self.edits[tokens] {
            edit.replacement = Some(text.take().unwrap_or_default());
        }
    }

    pub(super) fn append(&mut self, token: usize, text: &str) {
        self.added_bytes += text.len();
        self.edits[token].suffix += text;
    }

    pub(super) fn is_edited(&self, tokens: RangeInclusive<usize>) -> bool {
        self.edits[tokens].iter().any(|edit| edit.replacement.is_some() || !edit.suffix.is_empty())
    }

    pub(super) fn added_bytes(&self) -> usize {
        self.added_bytes
    }

    pub(super) fn finish(self, dialect: Dialect) -> (String, SourceMap) {
        let (mut sql, mut map, mut end) = (String::with_capacity(self.sql.len() + self.added_bytes), Vec::new(), 0);
        let mut is_after_edit = false;
        for (bytes, Edit { replacement, suffix }) in self.bytes.into_iter().zip(self.edits) {
            let between = &self.sql[std::mem::replace(&mut end, bytes.end)..bytes.start];
            // A hint could steer the plan inside a sub-select, such as to an index over a hidden column.
            let has_hint = dialect != Dialect::Sqlite && between.contains("/*+");
            let text = replacement.as_deref().unwrap_or(&self.sql[bytes.clone()]);
            let could_merge = between.is_empty() && (is_after_edit || replacement.is_some()) && merges(&sql, text);
            sql += if has_hint || could_merge { " " } else { between };
            map.extend(replacement.is_none().then_some((sql.len()..sql.len() + text.len(), bytes.start)));
            sql.extend([text, &suffix]);
            is_after_edit = replacement.is_some() || !suffix.is_empty();
        }
        sql += &self.sql[end..];
        (sql, SourceMap(map))
    }
}

/// Whether the two texts could be read as one token where they meet.
fn merges(before: &str, after: &str) -> bool {
    let is_separator = |character: char| character.is_whitespace() || "(),.".contains(character);
    !(before.is_empty() || after.is_empty() || before.ends_with(is_separator) || after.starts_with(is_separator))
}
