//! A datasource's files as they are at one moment. A guest can read these, and no others.

use std::collections::{BTreeMap, VecDeque};
use std::fs::File;
use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use cap_std::fs::Dir;

use super::failure::Failure;
use super::tables::FileTable;
use crate::os::{self, FileExt, Lock, Stamp};

/// DuckDB keeps its write-ahead log in files whose names are the database's plus these.
const LOG_SUFFIXES: [&str; 3] = [".wal", ".wal.checkpoint", ".wal.recovery"];
/// A folder can have thousands, and each takes a descriptor.
const MOST_OPEN_FILES: usize = 16;

/// It differs whenever any of the files does. All paths are absolute, and lead through no link.
#[derive(Debug, Default, PartialEq)]
pub(super) struct Contents {
    /// None if the source is a folder or a table.
    pub(super) database: Option<String>,
    pub(super) tables: Vec<FileTable>,
    pub(super) files: BTreeMap<String, Stamp>,
}

/// Until it is dropped, no DuckDB can open the database for writing.
pub(super) struct Snapshot {
    pub(super) contents: Arc<Contents>,
    /// Whether any later change must give other contents.
    pub(super) is_settled: bool,
    folder: Folder,
    _lock: Option<File>,
    /// By path, the earliest first.
    open_files: VecDeque<(String, File)>,
}

struct Folder {
    path: PathBuf,
    handle: Dir,
}

impl Snapshot {
    pub(super) fn take(source: &Path) -> Result<Self, Failure> {
        let real = source.canonicalize()?;
        let path = if real.is_dir() { &real } else { real.parent().unwrap_or(&real) };
        let folder =
            Folder { path: path.to_owned(), handle: Dir::open_ambient_dir(path, cap_std::ambient_authority())? };
        let (mut contents, mut lock) = (Contents::default(), None);
        if real.is_dir() {
            contents.add_tables_in(&folder)?;
        } else if !contents.add_table(source, folder.find(&real)?, &folder) {
            lock = Some(contents.add_database(&folder, &real)?);
        }
        let is_settled = contents.files.values().all(Stamp::is_settled);
        Ok(Self { contents: Arc::new(contents), is_settled, folder, _lock: lock, open_files: VecDeque::new() })
    }

    /// Gives fewer than `length` bytes at the end of the file.
    pub(super) fn read(&mut self, path: &str, offset: u64, length: usize) -> Result<Vec<u8>, Failure> {
        let stamp = self.contents.files.get(path).ok_or(io::Error::from(io::ErrorKind::PermissionDenied))?;
        let mut bytes = vec![0; stamp.length.saturating_sub(offset).min(length as u64) as usize];
        let outcome = self.file(path)?.read_exact_at(&mut bytes, offset);
        outcome.or_else(|error| self.check_intact().and(Err(error.into()))).map(|()| bytes)
    }

    /// Fails if a file was written to while it was read.
    pub(super) fn check_intact(&self) -> Result<(), Failure> {
        self.open_files.iter().try_for_each(|(path, file)| self.check(path, file))
    }

    fn check(&self, path: &str, file: &File) -> Result<(), Failure> {
        if Stamp::of(file)?.has_same_bytes_as(&self.contents.files[path]) { Ok(()) } else { Err(Failure::Changed) }
    }

    fn file(&mut self, path: &str) -> Result<&File, Failure> {
        if let Some(place) = self.open_files.iter().position(|(open, _)| open == path) {
            return Ok(&self.open_files[place].1);
        }
        if self.open_files.len() >= MOST_OPEN_FILES
            && let Some((earliest, file)) = self.open_files.pop_front()
        {
            self.check(&earliest, &file)?;
        }
        let file = self.folder.open(path).map_err(|error| match error.kind() {
            io::ErrorKind::NotFound => Failure::Changed,
            _ => error.into(),
        })?;
        self.check(path, &file)?;
        Ok(&self.open_files.push_back_mut((path.to_owned(), file)).1)
    }
}

impl Contents {
    fn add_tables_in(&mut self, folder: &Folder) -> io::Result<()> {
        let mut names = folder.path.read_dir()?.map(|entry| Ok(entry?.file_name())).collect::<io::Result<Vec<_>>>()?;
        // Of two files with one name, the first is the table.
        names.sort();
        for name in names.iter().filter(|name| !name.as_encoded_bytes().starts_with(b".")) {
            if let Ok(found) = folder.find(&folder.path.join(name)) {
                self.add_table(name.as_ref(), found, folder);
            }
        }
        Ok(())
    }

    /// False if `name` is not that of a table, or the file cannot be opened.
    fn add_table(&mut self, name: &Path, (path, stamp): (String, Stamp), folder: &Folder) -> bool {
        let Some(table) = FileTable::of(name, &path).filter(|_| folder.open(&path).is_ok()) else { return false };
        self.tables.push(table);
        self.files.insert(path, stamp);
        true
    }

    /// Takes the lock that DuckDB's own readers take. A writer holds it for as long as it has the database open.
    fn add_database(&mut self, folder: &Folder, database: &Path) -> Result<File, Failure> {
        let (path, _) = folder.find(database)?;
        let file = folder.open(&path)?;
        if !Lock::EVERYTHING.try_share(&file)? {
            return Err(Failure::Locked);
        }
        for log in LOG_SUFFIXES.map(|suffix| format!("{path}{suffix}")) {
            match folder.find(log.as_ref()) {
                Ok((_, stamp)) => _ = self.files.insert(log, stamp),
                Err(error) if matches!(error.kind(), io::ErrorKind::NotFound | io::ErrorKind::InvalidFilename) => {}
                Err(error) => return Err(error.into()),
            }
        }
        self.files.insert(path.clone(), Stamp::of(&file)?);
        self.database = Some(path);
        Ok(file)
    }
}

impl Folder {
    /// The real path and the stamp of a regular file. A link is followed only if it ends in this folder.
    fn find(&self, path: &Path) -> io::Result<(String, Stamp)> {
        let real = path.canonicalize()?;
        let metadata = real.metadata()?;
        if !real.starts_with(&self.path) || !metadata.is_file() {
            return Err(io::ErrorKind::PermissionDenied.into());
        }
        Ok((real.into_os_string().into_string().map_err(|_| io::ErrorKind::InvalidData)?, metadata.into()))
    }

    /// It cannot leave the folder, even if a link has been made since the file was found.
    fn open(&self, path: &str) -> io::Result<File> {
        let within = Path::new(path).strip_prefix(&self.path).map_err(|_| io::ErrorKind::PermissionDenied)?;
        os::open_without_waiting(&self.handle, within.as_os_str())
    }
}
