//! The data files that a database's views read. Of the files beside a database, only those can be read.

use std::collections::BTreeSet;

use glob::{MatchOptions, Pattern};
use sqlparser::tokenizer::Token;

use super::Contents;
use super::folder::{Folder, Version};
use crate::analysis::tokenize;
use crate::dialect::Dialect;
use crate::engine::duckdb::files::FileName;
use crate::os::Stamp;

pub(super) const WILDCARDS: [char; 3] = ['*', '?', '['];

#[derive(Default)]
pub(super) struct ViewPaths {
    /// The version of the database that has those views.
    stamps: Vec<Stamp>,
    pub(super) paths: Vec<String>,
}

impl ViewPaths {
    pub(super) fn new<'a>(contents: &Contents, definitions: impl Iterator<Item = &'a str>) -> Self {
        let tokens = definitions.flat_map(|sql| tokenize(sql, Dialect::Duckdb).unwrap_or_default());
        let texts = tokens.filter_map(|token| match token.token {
            Token::SingleQuotedString(text) => Some(text),
            Token::Word(word) => word.quote_style.map(|_| word.value),
            _ => None,
        });
        let paths: BTreeSet<String> =
            texts.filter(|text| FileName::parse(text).is_some() || text.ends_with("/*")).collect();
        Self { stamps: contents.database_stamps.clone(), paths: paths.into_iter().collect() }
    }

    pub(super) fn paths_for(&self, contents: &Contents) -> &[String] {
        if self.stamps == contents.database_stamps { &self.paths } else { &[] }
    }
}

/// The data files in `folder` that `pattern` stands for, by their paths as DuckDB would write them.
pub(super) fn expand(pattern: &str, folder: &Folder) -> Vec<(String, Version)> {
    let mut paths = vec![pattern.to_owned()];
    if let Some(first) = pattern.find(WILDCARDS) {
        let start = &pattern[..pattern[..first].rfind('/').map_or(0, |slash| slash + 1)];
        let enters = |path: &str| pattern.contains("**") || path.matches('/').count() < pattern.matches('/').count();
        paths.extend(matching(pattern, folder.walk(start, enters).unwrap_or_default().iter()));
    }
    paths.retain(|path| FileName::parse(path).is_some());
    paths.into_iter().filter_map(|path| folder.find(&path).ok().map(|version| (path, version))).collect()
}

pub(super) fn matching<'a>(pattern: &str, paths: impl Iterator<Item = &'a String>) -> Vec<String> {
    let Ok(pattern) = Pattern::new(pattern) else { return Vec::new() };
    let options = MatchOptions { require_literal_separator: true, ..MatchOptions::new() };
    paths.filter(|path| pattern.matches_with(path, options)).cloned().collect()
}

/// A pattern that stands for this path alone.
pub(super) fn escape(path: &str) -> String {
    path.chars().map(|c| if WILDCARDS.contains(&c) { format!("[{c}]") } else { c.into() }).collect()
}
