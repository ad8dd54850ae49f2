//! Workbooks. A guest turns each sheet into CSV, which is then read like any other.

mod bindings {
    wasmtime::component::bindgen!({
        path: "wit/engine",
        world: "excel-reader",
        imports: { default: trappable },
        with: { "sqlcordon:engine/fuel": crate::engine::guest::bindings::sqlcordon::engine::fuel },
    });
}

use std::fs::File;

use wasmtime::component::{HasSelf, Linker};

use super::copy::{CleanCopy, CopyWriter, Space};
use super::error::ReadError;
use super::input::{Bytes, Input};
use super::{Sheet, csv};
use crate::engine::guest::{Budget, Imports, Instance, short};
use crate::limits::Key;
use crate::os::FileExt;
use crate::sandbox::{self, Halt, Once, Sandbox, Wasm};
use crate::schema::Note;
use bindings::sqlcordon::engine::workbook;
use bindings::{ExcelReader, ExcelReaderPre};

/// `scripts/guests` builds it.
const COMPONENT: &[u8] = include_bytes!("guest.wasm");
const MOST_SHEETS: usize = 1000;

/// What the guest reads, and what it has written.
struct Conversion {
    workbook: File,
    space: Space,
    max_scratch: u64,
    current: CopyWriter,
    sheets: Vec<(workbook::Sheet, CleanCopy)>,
}

pub(super) fn sheets(input: &Input<'_>, budget: &mut Budget) -> Result<Vec<Sheet>, ReadError> {
    let options = input.options.for_sheets();
    let mut sheets = Vec::new();
    for (sheet, text) in convert(input, budget)?.into_iter().filter(|(sheet, _)| sheet.width > 0) {
        let scan = match csv::scan_of_sheet(
            &Input { bytes: &text.bytes, options: &options, ..*input },
            sheet.width as usize,
        ) {
            Ok(mut scan) => {
                scan.notes.extend(notes_on(&sheet));
                Ok(scan)
            }
            Err(ReadError::Malformed(note)) => Err(note),
            Err(other) => return Err(other),
        };
        sheets.push(Sheet { name: Some(sheet.name), scan });
    }
    if sheets.is_empty() { Err(ReadError::empty()) } else { Ok(sheets) }
}

fn notes_on(sheet: &workbook::Sheet) -> impl Iterator<Item = Note> {
    let uncalculated = sheet.uncalculated_row.map(|row| {
        let detail = format!("a formula that was saved without its value is NULL, first on line {row}");
        Note::new(detail, "Open the workbook in a spreadsheet program, and save it again.")
    });
    let merged = sheet.merged_row.map(|row| {
        let detail = format!("of merged cells, all but the first are NULL, first on line {row}");
        Note::new(detail, "If a value holds for them all, unmerge and fill them.")
    });
    let hidden = sheet.is_hidden.then(|| Note::new("the workbook hides this sheet", "It may be out of date."));
    [uncalculated, merged, hidden].into_iter().flatten()
}

fn convert(input: &Input<'_>, budget: &mut Budget) -> Result<Vec<(workbook::Sheet, CleanCopy)>, ReadError> {
    let damaged = || {
        let remedy = "Save it again as .xlsx without a password. If it is text, give it the ending .csv.";
        ReadError::malformed("it is not a workbook, or is damaged or encrypted", remedy)
    };
    let Bytes::File(file) = input.bytes else { return Err(damaged()) };
    let (call, space) = (input.call, input.space.clone());
    let (workbook, max_scratch) = (file.try_clone()?, call.limits.max_scratch());
    let conversion = Conversion { workbook, space, max_scratch, current: input.start_copy(), sheets: Vec::new() };
    let linked = linked().map_err(|error| ReadError::Halted(Halt::Other(error)))?;
    let outcome = budget.without_fuel(call, |budget| {
        let mut instance = Instance::new(linked.engine(), call)?;
        let exports = linked.instantiate(&mut instance.store)?;
        let (is_done, conversion) = instance.run(call, conversion, budget, |store| exports.call_convert(store))?;
        Ok(is_done?.then_some(conversion.sheets))
    });
    match outcome {
        Ok(sheets) => sheets.ok_or_else(damaged),
        Err(Halt::Memory) => Err(ReadError::TooLarge(Key::MaxMemory)),
        Err(Halt::Other(error)) => Err(error.downcast().unwrap_or_else(|_| damaged())),
        Err(Halt::Stack) => Err(damaged()),
        Err(halt) => Err(ReadError::Halted(halt)),
    }
}

/// Blocks for a second if the guest's machine code is not cached yet.
pub(in crate::engine::duckdb) fn load() -> wasmtime::Result<()> {
    linked().map(drop)
}

pub(in crate::engine) fn wasm() -> Wasm<'static> {
    Wasm::new("the reader of workbooks", "excel", COMPONENT)
}

fn linked() -> wasmtime::Result<&'static ExcelReaderPre<Imports<Conversion>>> {
    static LINKED: Once<ExcelReaderPre<Imports<Conversion>>> = Once::new();
    let link = || {
        let engine = &Sandbox::get()?.for_own_guests;
        let mut linker = Linker::new(engine);
        ExcelReader::add_to_linker::<_, HasSelf<_>>(&mut linker, |imports| imports)?;
        let component = sandbox::compile(engine, &wasm())?;
        ExcelReaderPre::new(linker.instantiate_pre(&component)?)
    };
    LINKED.get_or_make(link)
}

impl workbook::Host for Imports<Conversion> {
    fn size(&mut self) -> wasmtime::Result<u64> {
        Ok(self.snapshot()?.workbook.metadata().map_err(ReadError::System)?.len())
    }

    fn read(&mut self, offset: u64, length: u32) -> wasmtime::Result<Vec<u8>> {
        let mut bytes = vec![0; self.size()?.saturating_sub(offset).min(short(length as usize)? as u64) as usize];
        self.snapshot()?.workbook.read_exact_at(&mut bytes, offset).map_err(ReadError::System)?;
        Ok(bytes)
    }

    fn write(&mut self, csv: Vec<u8>) -> wasmtime::Result<()> {
        short(csv.len())?;
        Ok(self.snapshot()?.current.push(csv)?)
    }

    fn end_sheet(&mut self, sheet: workbook::Sheet) -> wasmtime::Result<()> {
        let Conversion { space, max_scratch, current, sheets, .. } = self.snapshot()?;
        if sheets.len() >= MOST_SHEETS {
            return Err(ReadError::malformed(format!("it has more than {MOST_SHEETS} sheets"), "Split it.").into());
        }
        sheets.push((sheet, std::mem::replace(current, CopyWriter::new(space, *max_scratch)).finish()?));
        Ok(())
    }
}
