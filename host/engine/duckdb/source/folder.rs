//! The folder that a datasource's files are in. No path or link leads out of it.

use std::fs::File;
use std::io::{self, ErrorKind};
use std::path::{Path, PathBuf};

use cap_std::fs::Dir;

use crate::os::{self, Stamp};

/// Bounds the time and the memory that one walk takes.
const MOST_NAMES: usize = 100_000;

pub(super) struct Folder {
    /// It is absolute, and leads through no link.
    pub(super) path: PathBuf,
    handle: Dir,
}

/// One state of a regular file.
#[derive(Clone, Debug, PartialEq)]
pub(super) struct Version {
    /// From the folder on, and through no link.
    within: PathBuf,
    pub(super) stamp: Stamp,
}

/// What a folder holds. A link to a folder is no folder.
pub(super) struct Child {
    pub(super) name: String,
    pub(super) is_folder: bool,
}

impl Folder {
    pub(super) fn open(path: &Path) -> io::Result<Self> {
        Ok(Self { path: path.to_owned(), handle: Dir::open_ambient_dir(path, cap_std::ambient_authority())? })
    }

    /// A link is followed only if it ends in this folder.
    pub(super) fn find(&self, path: impl AsRef<Path>) -> io::Result<Version> {
        let within = self.resolve(path.as_ref())?;
        let metadata = self.path.join(&within).metadata()?;
        if metadata.is_file() {
            Ok(Version { within, stamp: metadata.into() })
        } else {
            Err(ErrorKind::InvalidInput.into())
        }
    }

    /// It cannot leave the folder, even if a link has been made since the file was found.
    pub(super) fn open_file(&self, version: &Version) -> io::Result<File> {
        os::open_without_waiting(&self.handle, version.within.as_os_str())
    }

    /// By name.
    pub(super) fn children(&self, path: &str) -> io::Result<Vec<Child>> {
        let mut children = Vec::new();
        for entry in self.path.join(self.resolve(path.as_ref())?).read_dir()?.take(MOST_NAMES + 1) {
            let entry = entry?;
            let name = entry.file_name().to_string_lossy().into_owned();
            children.push(Child { name, is_folder: entry.file_type()?.is_dir() });
        }
        children.sort_by(|one, other| one.name.cmp(&other.name));
        if children.len() > MOST_NAMES { Err(ErrorKind::ArgumentListTooLong.into()) } else { Ok(children) }
    }

    /// The paths of all that is in `start`, which is empty or ends in `/`, and in the folders for whose paths `enters`
    /// holds. The paths of other folders end in `/`.
    pub(super) fn walk(&self, start: &str, enters: impl Fn(&str) -> bool) -> io::Result<Vec<String>> {
        let (mut found, mut folders, mut names) = (Vec::new(), vec![start.to_owned()], 0);
        while let Some(folder) = folders.pop() {
            for Child { name, is_folder } in self.children(&folder)? {
                match format!("{folder}{name}") {
                    path if is_folder && enters(&path) => folders.push(path + "/"),
                    path => found.push(if is_folder { path + "/" } else { path }),
                }
                names += 1;
            }
            if names > MOST_NAMES {
                return Err(ErrorKind::ArgumentListTooLong.into());
            }
        }
        found.sort();
        Ok(found)
    }

    fn resolve(&self, path: &Path) -> io::Result<PathBuf> {
        let real = self.path.join(path).canonicalize()?;
        real.strip_prefix(&self.path).map(Path::to_owned).map_err(|_| ErrorKind::CrossesDevices.into())
    }
}

/// What an error of this module means for a user. It holds no path.
pub(super) fn describe(error: &io::Error) -> String {
    match error.kind() {
        ErrorKind::CrossesDevices => "it is a link that leaves the folder".to_owned(),
        ErrorKind::InvalidInput => "it is not a regular file".to_owned(),
        ErrorKind::ArgumentListTooLong => format!("it holds more than {MOST_NAMES} files"),
        ErrorKind::NotFound => "it is a broken link, or its name is not UTF-8".to_owned(),
        kind => format!("it cannot be opened: {kind}"),
    }
}
