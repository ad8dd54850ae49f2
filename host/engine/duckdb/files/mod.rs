//! Works out how DuckDB is to read a data file, once for each version of that file.
//!
//! DuckDB is left to guess nothing, since its guesses drop rows and change values in silence. It reads a clean file in
//! place, with each column's type given, and a clean copy of any other.

mod copy;
mod csv;
mod error;
mod excel;
mod footer;
mod input;
mod json;
mod kind;
mod options;
mod parquet;
mod values;

use std::collections::{HashMap, HashSet};
use std::fs::File;
use std::sync::Arc;
use std::time::Duration;

use parking_lot::Mutex;

use super::failure::{Error, Failure};
use crate::call::Call;
use crate::engine::guest::Budget;
use crate::os::Stamp;
use crate::sandbox::Halt;
use crate::schema::Note;
pub(super) use copy::CleanCopy;
use copy::Space;
use error::ReadError;
pub(super) use excel::load as load_excel_guest;
pub(in crate::engine) use excel::wasm as excel_wasm;
use input::{Bytes, Input};
pub(super) use kind::{FileName, Kind};
pub(super) use options::Options;
pub(super) use parquet::{Parts, scan_of_file as scan_of_parquet};

/// How often a call that waits for another to read a file looks at its own stop.
const STOP_CHECK: Duration = Duration::from_millis(1);

/// A call of one of DuckDB's table functions, less its files.
pub(super) struct Scan {
    pub(super) function: &'static str,
    pub(super) options: String,
    /// What is read in place of the file.
    pub(super) copy: Option<Arc<CleanCopy>>,
    pub(super) notes: Vec<Note>,
}

/// A table of a file. Only a workbook has several, and gives them names.
pub(super) struct Sheet {
    pub(super) name: Option<String>,
    /// The error says why it cannot be read.
    pub(super) scan: Result<Scan, Note>,
}

/// What one version of a file holds.
pub(super) struct Profile {
    pub(super) sheets: Vec<Sheet>,
    pub(super) stamp: Stamp,
    /// The memory and scratch space that were too little to read it.
    lacked: Option<[u64; 2]>,
}

/// The profiles of one datasource's files, which all its callers share.
pub(super) struct Profiles {
    options: Options,
    space: Space,
    by_name: Mutex<HashMap<String, Arc<Slot>>>,
}

/// It is locked while its file is read.
type Slot = Mutex<Option<Arc<Profile>>>;

impl Sheet {
    pub(super) fn only(scan: Result<Scan, Note>) -> Vec<Self> {
        vec![Self { name: None, scan }]
    }
}

impl Profile {
    /// Whether a caller with other limits might get another.
    pub(super) fn depends_on_limits(&self) -> bool {
        self.lacked.is_some()
    }
}

impl Profiles {
    pub(super) fn new(options: Options) -> Self {
        Self { options, space: Space::default(), by_name: Mutex::default() }
    }

    /// Forgets the files whose names, in lower case, are not among `names`.
    pub(super) fn keep_only(&self, names: &HashSet<String>) {
        self.by_name.lock().retain(|name, _| names.contains(name));
    }

    /// Reads `file` unless that has been done. Of several calls that need it, one reads and the others wait.
    pub(super) fn of(
        &self,
        name: &str,
        (file, kind): (File, Kind),
        call: &Arc<Call>,
        budget: &mut Budget,
    ) -> Result<Arc<Profile>, Error> {
        let slot = self.by_name.lock().entry(name.to_lowercase()).or_default().clone();
        let mut kept = loop {
            call.stop.check().map_err(Halt::Stopped)?;
            if let Some(kept) = slot.try_lock_for(STOP_CHECK) {
                break kept;
            }
        };
        let stamp = Stamp::of(&file).map_err(Failure::from)?;
        let room = || [call.limits.max_memory(), self.space.left_of(call.limits.max_scratch())];
        let has_more_room = |[memory, scratch]: [u64; 2]| room()[0] > memory || room()[1] > scratch;
        if let Some(profile) = kept.take().filter(|kept| kept.stamp == stamp && !kept.lacked.is_some_and(has_more_room))
        {
            return Ok(kept.insert(profile).clone());
        }

        let (is_settled, bytes) = (stamp.is_settled(), Bytes::File(file));
        let input = Input { call, bytes: &bytes, is_gzip: kind.is_gzip(), options: &self.options, space: &self.space };
        let outcome = match kind {
            Kind::Excel => excel::sheets(&input, budget),
            Kind::Json { .. } => json::scan(&input).map(|scan| Sheet::only(Ok(scan))),
            _ => csv::scan(&input).map(|scan| Sheet::only(Ok(scan))),
        };
        if !bytes.is_as_of(&stamp) {
            return Err(Failure::Changed.into());
        }
        let (sheets, lacked) = match outcome {
            Ok(sheets) => (sheets, None),
            Err(ReadError::Halted(halt)) => return Err(halt.into()),
            Err(ReadError::System(error)) => return Err(Failure::from(error).into()),
            Err(error @ ReadError::TooLarge(_)) => (Sheet::only(Err(error.into_note())), Some(room())),
            Err(error) => (Sheet::only(Err(error.into_note())), None),
        };
        let profile = Arc::new(Profile { sheets, stamp, lacked });
        *kept = is_settled.then(|| profile.clone());
        Ok(profile)
    }
}

pub(super) fn literal(text: &str) -> String {
    format!("'{}'", text.replace('\'', "''"))
}

pub(super) fn identifier(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// As DuckDB's table functions take names with types.
fn struct_literal<'a>(columns: impl Iterator<Item = (&'a str, &'a str)>) -> String {
    let members: Vec<String> = columns.map(|(name, kind)| format!("{}: {}", literal(name), literal(kind))).collect();
    format!("{{{}}}", members.join(", "))
}

/// `name`, or else the first of `name_1`, `name_2` and so on that is not taken in any case. It is then taken.
pub(super) fn take_name(name: &str, taken: &mut HashSet<String>) -> String {
    let (mut candidate, mut number) = (name.to_owned(), 0);
    while !taken.insert(candidate.to_lowercase()) {
        // After some tries it skips ahead, or thousands of equal names would take quadratic time.
        number = if number == 9 { taken.len().max(10) } else { number + 1 };
        candidate = format!("{name}_{number}");
    }
    candidate
}

/// Makes names that SQL can tell apart. Those that are missing are numbered as DuckDB numbers them.
fn column_names<'a>(written: impl ExactSizeIterator<Item = &'a str>) -> Vec<String> {
    let (digits, mut taken) = (written.len().saturating_sub(1).to_string().len(), HashSet::new());
    let name = |(place, name): (usize, &str)| match name.replace('\0', "").trim() {
        "" => take_name(&format!("column{place:0digits$}"), &mut taken),
        name => take_name(name, &mut taken),
    };
    written.enumerate().map(name).collect()
}
