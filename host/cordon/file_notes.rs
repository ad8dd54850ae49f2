//! Turns the notes on the files that a statement read into its warnings.

use super::context::Context;
use super::prepare::Prepared;
use crate::analysis::TableUse;
use crate::envelope::Verdict;
use crate::schema::{Note, is_written_in};
use crate::text::{LONGEST_NAME, cut};

const MOST_WARNINGS: usize = 16;
const MOST_COLUMNS: usize = 8;

impl Context {
    pub(super) fn warn_of_files(&self, prepared: &Prepared) {
        let mut notes = std::mem::take(&mut self.call.progress.lock().file_notes);
        notes.retain(|(table, note)| may_show(note, table, prepared));
        // Where not all fit, those on the columns that the SQL names matter most.
        notes.sort_by_cached_key(|(_, note)| {
            note.column.as_ref().map(|name| !is_written_in(name, &prepared.statement.sql))
        });

        let mut groups: Vec<(&Note, Vec<&str>)> = Vec::new();
        for (_, note) in &notes {
            let column = note.column.as_deref().map(|name| cut(name, LONGEST_NAME));
            match groups.iter().position(|(first, _)| (&first.file, &first.detail) == (&note.file, &note.detail)) {
                Some(place) => groups[place].1.extend(column),
                None if groups.len() <= MOST_WARNINGS => groups.push((note, Vec::from_iter(column))),
                None => {}
            }
        }
        let mut warnings: Vec<Verdict> = groups.iter().map(|(note, columns)| warning(note, columns)).collect();
        if let Some(last) = warnings.get_mut(MOST_WARNINGS) {
            (last.detail, last.remediation) = ("there are more warnings".into(), "The schema has them all.".into());
        }
        self.call.progress.lock().findings.warnings.extend(warnings);
    }
}

fn may_show(note: &Note, table: &str, Prepared { analysis, visibility, .. }: &Prepared) -> bool {
    let is_table = |used: &&TableUse| {
        let (name, table) = (used.name.to_lowercase(), table.to_lowercase());
        name == table || name.ends_with(&format!(".{table}"))
    };
    // Without a parse there is no scope, and the notes are on the files that its words name.
    if analysis.as_ref().is_some_and(|analysis| analysis.unparsed.is_some()) {
        return visibility.is_none();
    }
    let Some(used) = analysis.iter().flat_map(|analysis| &analysis.tables).find(is_table) else { return false };
    visibility.as_ref().is_none_or(|visibility| {
        used.name.to_lowercase() == table.to_lowercase()
            && visibility.access_to(used).is_some_and(|access| access.shows_notes_on(note.column.as_deref()))
    })
}

fn warning(Note { file, detail, remedy, .. }: &Note, columns: &[&str]) -> Verdict {
    let place = match columns {
        [] => String::new(),
        [only] => format!(", column {only}"),
        _ if columns.len() <= MOST_COLUMNS => format!(", columns {}", columns.join(", ")),
        _ => format!(", columns {} and {} more", columns[..MOST_COLUMNS].join(", "), columns.len() - MOST_COLUMNS),
    };
    Verdict::notice("files", "assumption", format!("{file}{place}: {detail}"), remedy)
}
