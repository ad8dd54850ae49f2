//! The files that a statement needs, as they are at one moment. A guest can read these, and no others.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;

use super::entries::{Entry, unreadable};
use super::folder::Folder;
use super::tables::{Tables, View};
use super::view_paths::{WILDCARDS, escape, matching};
use super::{Contents, Need, Source};
use crate::call::Call;
use crate::engine::duckdb::failure::{Error, Failure};
use crate::engine::duckdb::files::{self, CleanCopy, Kind, Parts, Scan, Sheet};
use crate::engine::guest::Budget;
use crate::os::{FileExt, Stamp};
use crate::sandbox::Halt;
use crate::schema::Note;

/// A folder can have thousands, and each takes a descriptor.
const MOST_OPEN_FILES: usize = 16;

/// Until it is dropped, no DuckDB can open the database for writing.
pub(in crate::engine::duckdb) struct Snapshot {
    pub(in crate::engine::duckdb) contents: Arc<Contents>,
    /// Whether equal contents must give the same tables, at any later time and for any caller.
    pub(in crate::engine::duckdb) is_settled: bool,
    tables: Tables,
    folder: Folder,
    _lock: Option<File>,
    /// By path, the earliest first.
    open_files: VecDeque<(String, File)>,
}

impl Snapshot {
    /// Reads each data file that it has not seen before. DuckDB is to find clean copies in `copy_folder`.
    pub(in crate::engine::duckdb) fn take(
        source: &Source,
        need: &Need,
        copy_folder: &str,
        call: &Arc<Call>,
        budget: &mut Budget,
    ) -> Result<Self, Error> {
        let (contents, folder, lock) = Contents::find(source, need)?;
        source.profiles.keep_only(&contents.names);
        let mut is_settled = contents.files.values().all(|version| version.stamp.is_settled());
        let mut tables = Tables::new(&contents, copy_folder);
        for (entry @ Entry { name, kind, .. }, paths) in &contents.entries {
            let opened = paths.clone().and_then(|paths| {
                let file = folder.open_file(&contents.files[&paths[0]]).map_err(|error| unreadable(&error))?;
                Ok((file, paths))
            });
            let mut add = |paths: &[String], sheets: &[Sheet]| tables.add(entry, paths, sheets, &contents, need);
            match (opened, kind) {
                (Err(problem), _) => add(&[], &Sheet::only(Err(problem))),
                (Ok((_, paths)), Kind::Parquet) => add(&paths, &Sheet::only(Ok(files::scan_of_parquet()))),
                (Ok((_, paths)), Kind::Parts) => {
                    add(&paths, &Sheet::only(scan_of_parts(&paths, &contents, &folder, call)?));
                }
                (Ok((file, paths)), _) => {
                    let profile = source.profiles.of(name, (file, *kind), call, budget)?;
                    if !profile.stamp.has_same_bytes_as(&contents.files[&paths[0]].stamp) {
                        return Err(Failure::Changed.into());
                    }
                    is_settled &= !profile.depends_on_limits();
                    add(&paths, &profile.sheets);
                }
            }
        }
        match &tables.all[..] {
            [only] if contents.is_one_file && only.view.is_none() => {
                Err(Failure::Unreadable(only.problem.clone()).into())
            }
            _ => Ok(Self {
                contents: contents.into(),
                is_settled,
                tables,
                folder,
                _lock: lock,
                open_files: VecDeque::new(),
            }),
        }
    }

    pub(in crate::engine::duckdb) fn views(&self) -> impl Iterator<Item = &View> {
        self.tables.all.iter().filter_map(|table| table.view.as_ref())
    }

    /// With the names of their tables.
    pub(in crate::engine::duckdb) fn notes(&self) -> Vec<(String, Note)> {
        let tables = self.tables.all.iter();
        tables.flat_map(|table| table.notes.iter().map(|note| (table.name.clone(), note.clone()))).collect()
    }

    /// For each table, what to say if DuckDB turns out not to have it.
    pub(in crate::engine::duckdb) fn problems(&self) -> Vec<(String, Note)> {
        self.tables.all.iter().map(|table| (table.name.clone(), table.problem.clone())).collect()
    }

    /// Where relative paths start.
    pub(in crate::engine::duckdb) fn folder(&self) -> &Path {
        &self.folder.path
    }

    pub(in crate::engine::duckdb) fn copies(&self) -> &[(String, Arc<CleanCopy>)] {
        &self.tables.copies
    }

    /// All paths and patterns that DuckDB may be given.
    pub(in crate::engine::duckdb) fn paths(&self) -> Vec<String> {
        let paths = self.contents.files.keys().chain(self.copies().iter().map(|(path, _)| path));
        let escaped = paths.clone().filter(|path| path.contains(WILDCARDS)).map(|path| escape(path));
        let patterns = self.contents.patterns.iter().filter(|pattern| !self.find(pattern).is_empty());
        paths.chain(patterns).cloned().chain(escaped).collect()
    }

    /// The paths of the files that a path or a pattern stands for.
    pub(in crate::engine::duckdb) fn find(&self, pattern: &str) -> Vec<String> {
        let matches =
            if pattern.contains(WILDCARDS) { matching(pattern, self.contents.files.keys()) } else { Vec::new() };
        if matches.is_empty() { Vec::from_iter(self.size(pattern).map(|_| pattern.to_owned())) } else { matches }
    }

    pub(in crate::engine::duckdb) fn size(&self, path: &str) -> Option<u64> {
        self.contents.files.get(path).map(|version| version.stamp.length).or_else(|| Some(self.copy(path)?.length()))
    }

    /// Gives fewer than `length` bytes at the end of the file.
    pub(in crate::engine::duckdb) fn read(
        &mut self,
        path: &str,
        offset: u64,
        length: usize,
    ) -> Result<Vec<u8>, Failure> {
        let size = self.size(path).ok_or(io::Error::from(ErrorKind::PermissionDenied))?;
        let mut bytes = vec![0; size.saturating_sub(offset).min(length as u64) as usize];
        let outcome = match self.copy(path) {
            Some(copy) => copy.read_exact_at(&mut bytes, offset),
            None => self.file(path)?.read_exact_at(&mut bytes, offset),
        };
        outcome.or_else(|error| self.check_intact().and(Err(error.into()))).map(|()| bytes)
    }

    /// Fails if a file was written to while it was read through this snapshot.
    pub(in crate::engine::duckdb) fn check_intact(&self) -> Result<(), Failure> {
        self.open_files.iter().try_for_each(|(path, file)| self.check(path, Stamp::of(file)?))
    }

    /// The same, for another process that has read the data files by their names.
    pub(in crate::engine::duckdb) fn check_names(&self) -> Result<(), Failure> {
        let stamp = |path| self.folder.find(path).map(|version| version.stamp).map_err(|_| Failure::Changed);
        self.contents.files.keys().try_for_each(|path| self.check(path, stamp(path)?))
    }

    fn copy(&self, path: &str) -> Option<&CleanCopy> {
        self.copies().iter().find(|(known, _)| known == path).map(|(_, copy)| &**copy)
    }

    fn check(&self, path: &str, now: Stamp) -> Result<(), Failure> {
        if now.has_same_bytes_as(&self.contents.files[path].stamp) { Ok(()) } else { Err(Failure::Changed) }
    }

    fn file(&mut self, path: &str) -> Result<&File, Failure> {
        if let Some(place) = self.open_files.iter().position(|(open, _)| open == path) {
            return Ok(&self.open_files[place].1);
        }
        if self.open_files.len() >= MOST_OPEN_FILES
            && let Some((earliest, file)) = self.open_files.pop_front()
        {
            self.check(&earliest, Stamp::of(&file)?)?;
        }
        let file = self.folder.open_file(&self.contents.files[path]).map_err(|error| match error.kind() {
            ErrorKind::NotFound => Failure::Changed,
            _ => error.into(),
        })?;
        self.check(path, Stamp::of(&file)?)?;
        Ok(&self.open_files.push_back_mut((path.to_owned(), file)).1)
    }
}

/// The inner error says why the table cannot be read.
fn scan_of_parts(
    paths: &[String],
    contents: &Contents,
    folder: &Folder,
    call: &Call,
) -> Result<Result<Scan, Note>, Halt> {
    let mut parts = Parts::default();
    for path in paths {
        call.stop.check().map_err(Halt::Stopped)?;
        let version = &contents.files[path];
        let file = folder.open_file(version).map_err(|error| unreadable(&error));
        if let Err(problem) = file.and_then(|file| parts.add(path, file, version.stamp.length)) {
            return Ok(Err(problem));
        }
    }
    Ok(Ok(parts.scan()))
}
