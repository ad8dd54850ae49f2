//! `${NAME}` and `${file:PATH}` in the config file's strings.

use std::fs::File;
use std::path::{Path, PathBuf};

use bytesize::KIB;
use percent_encoding::{NON_ALPHANUMERIC, utf8_percent_encode};
use toml::Spanned;
use toml::de::DeValue;

use crate::os::expand_home;
use crate::text::read_at_most;

const LARGEST_SECRET: u64 = 64 * KIB;
const FORM: &str = "write a variable as ${NAME}, a file as ${file:PATH}, and a literal ${ as $${";

pub(super) struct Expander<'a> {
    folder: &'a Path,
    /// Those that were named, whether or not they could be read.
    pub(super) files: Vec<PathBuf>,
    /// Each with its offset in the config file.
    pub(super) problems: Vec<(usize, String)>,
}

impl<'a> Expander<'a> {
    pub(super) fn new(folder: &'a Path) -> Self {
        Self { folder, files: Vec::new(), problems: Vec::new() }
    }

    /// Expands every string under `value`, and turns a date into the string that it is written as.
    pub(super) fn expand_all(&mut self, value: &mut Spanned<DeValue<'_>>) {
        let offset = value.span().start;
        match value.get_mut() {
            DeValue::String(text) => match self.expand(text) {
                Ok(expanded) => *text = expanded.into(),
                Err(problem) => self.problems.push((offset, problem)),
            },
            DeValue::Datetime(time) => *value.get_mut() = DeValue::String(time.to_string().into()),
            DeValue::Array(items) => items.iter_mut().for_each(|item| self.expand_all(item)),
            DeValue::Table(table) => table.iter_mut().for_each(|(_, item)| self.expand_all(item)),
            _ => {}
        }
    }

    /// `$${` stands for a literal `${`. What a variable or a file holds is not expanded again.
    fn expand(&mut self, mut text: &str) -> Result<String, String> {
        let mut expanded = String::new();
        while let Some((before, after)) = text.split_once("${") {
            if let Some(before) = before.strip_suffix('$') {
                expanded.extend([before, "${"]);
                text = after;
                continue;
            }
            expanded += before;
            let (name, rest) = after.split_once('}').ok_or(FORM)?;
            expanded += &match name.strip_prefix("file:") {
                Some(path) if is_value_in_url(&expanded, rest) => {
                    utf8_percent_encode(&self.read(path)?, NON_ALPHANUMERIC).to_string()
                }
                Some(path) => self.read(path)?,
                None => variable(name)?,
            };
            text = rest;
        }
        Ok(expanded + text)
    }

    /// Editors and `echo` end a file with a line break, and Windows starts it with a mark. Neither is the secret.
    fn read(&mut self, path: &str) -> Result<String, String> {
        let path = self.files.push_mut(self.folder.join(expand_home(path.as_ref())));
        let text = File::open(&path).and_then(|file| read_at_most(file, LARGEST_SECRET));
        let text = text.map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        match text.trim_start_matches('\u{feff}').trim_end_matches(['\n', '\r']) {
            "" => Err(format!("{} is empty", path.display())),
            secret => Ok(secret.to_owned()),
        }
    }
}

fn variable(name: &str) -> Result<String, String> {
    if name.is_empty() || !name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_') {
        return Err(FORM.to_owned());
    }
    std::env::var(name).map_err(|_| format!("set the environment variable {name}, in UTF-8"))
}

/// Whether what stands between these is a URL's user, its password or a parameter's value.
fn is_value_in_url(before: &str, after: &str) -> bool {
    let Some((_, so_far)) = before.split_once("://") else { return false };
    (after.contains('@') && !so_far.contains(['@', '/'])) || (so_far.contains('?') && so_far.ends_with('='))
}
