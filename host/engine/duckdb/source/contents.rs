//! The files that a statement needs, and their versions. Finding them reads none.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;

use super::entries::{self, Entry, unreadable};
use super::folder::{Folder, Version};
use super::{Need, Source, view_paths};
use crate::engine::duckdb::failure::Failure;
use crate::engine::duckdb::files::FileName;
use crate::os::{Lock, Stamp};
use crate::schema::Note;

/// DuckDB keeps its write-ahead log in files whose names are the database's plus these.
const LOG_SUFFIXES: [&str; 3] = [".wal", ".wal.checkpoint", ".wal.recovery"];

/// It differs whenever any of the files does.
#[derive(Debug, Default, PartialEq)]
pub(in crate::engine::duckdb) struct Contents {
    /// None if the source is a folder or a data file.
    pub(in crate::engine::duckdb) database: Option<String>,
    /// Those of the database and its log.
    pub(super) database_stamps: Vec<Stamp>,
    /// The paths and patterns by which its views name data files.
    pub(super) patterns: Vec<String>,
    /// Each with the paths of its files, or why it cannot be read.
    pub(super) entries: Vec<(Entry, Result<Vec<String>, Note>)>,
    /// Whether the source is one data file.
    pub(super) is_one_file: bool,
    /// In lower case, the names of all entries, whether they are needed or not.
    pub(super) names: HashSet<String>,
    /// By their paths as SQL writes them. A relative one starts at the folder.
    pub(super) files: BTreeMap<String, Version>,
}

impl Contents {
    pub(in crate::engine::duckdb) fn are_current(&self, source: &Source, need: &Need) -> bool {
        Self::find(source, need).is_ok_and(|(now, ..)| now == *self)
    }

    /// For a database, it also gives the file that holds its lock.
    pub(super) fn find(source: &Source, need: &Need) -> Result<(Self, Folder, Option<File>), Failure> {
        let real = source.path.canonicalize()?;
        let is_folder = real.is_dir();
        let folder = Folder::open(if is_folder { &real } else { real.parent().unwrap_or(&real) })?;
        let name_of = |path: &Path| path.file_name().map(|name| name.to_string_lossy().into_owned());
        // The user's name for it counts, and not that of a link's target.
        let (name, real_name) = (name_of(&source.path).or(name_of(&real)), name_of(&real));
        let (name, mut contents, mut lock) = (name.unwrap_or_default(), Self::default(), None);
        if is_folder {
            for entry in entries::list(&folder, &name)? {
                let is_needed = need.includes(&entry.name, entry.is_listed);
                contents.add_entry(entry, is_needed, &folder);
            }
        } else if let Some(parsed) = FileName::parse_alone(&name) {
            contents.add_entry(
                Entry::new(&name, parsed, format!("./{}", real_name.unwrap_or_default())),
                true,
                &folder,
            );
            contents.is_one_file = true;
        } else {
            lock = Some(contents.add_database(&folder, &real)?);
            contents.patterns = source.view_paths.lock().paths_for(&contents).to_vec();
            contents.files.extend(contents.patterns.iter().flat_map(|pattern| view_paths::expand(pattern, &folder)));
        }
        Ok((contents, folder, lock))
    }

    fn add_entry(&mut self, mut entry: Entry, is_needed: bool, folder: &Folder) {
        self.names.insert(entry.name.to_lowercase());
        if !is_needed {
            return;
        }
        let paths = entry.paths(folder).and_then(|paths| {
            let versions: io::Result<Vec<Version>> = paths.iter().map(|path| folder.find(path)).collect();
            self.files.extend(paths.iter().cloned().zip(versions.map_err(|error| unreadable(&error))?));
            Ok(paths)
        });
        if !paths.as_ref().is_ok_and(Vec::is_empty) {
            self.entries.push((entry, paths));
        }
    }

    /// Takes the lock that DuckDB's own readers take. A writer holds it for as long as it has the database open.
    fn add_database(&mut self, folder: &Folder, database: &Path) -> Result<File, Failure> {
        let path = database.to_str().ok_or(io::Error::from(ErrorKind::InvalidData))?;
        let mut version = folder.find(path)?;
        let file = folder.open_file(&version)?;
        if !Lock::EVERYTHING.try_share(&file)? {
            return Err(Failure::Locked);
        }
        version.stamp = Stamp::of(&file)?;
        self.files.insert(path.to_owned(), version);
        for log in LOG_SUFFIXES.map(|suffix| format!("{path}{suffix}")) {
            match folder.find(&log) {
                Ok(version) => _ = self.files.insert(log, version),
                Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::InvalidFilename) => {}
                Err(error) => return Err(error.into()),
            }
        }
        self.database_stamps = self.files.values().map(|version| version.stamp).collect();
        self.database = Some(path.to_owned());
        Ok(file)
    }
}
