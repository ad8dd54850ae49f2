//! A reader of workbooks, as a component of the `excel-reader` world.

#[path = "../../sqlite/src/chunked.rs"]
mod chunked;
mod file;
mod sheet;

mod bindings {
    wit_bindgen::generate!({ path: "../../wit/engine", world: "excel-reader" });

    use super::Converter;
    export!(Converter);
}

use calamine::{Data, DataRef, Error, Reader, SheetType, SheetVisible, Sheets};

use bindings::sqlcordon::engine::workbook as host;
use file::Input;
use sheet::SheetWriter;

struct Converter;

impl bindings::Guest for Converter {
    fn convert() -> bool {
        convert().is_ok()
    }
}

fn convert() -> Result<(), Error> {
    let mut workbook = calamine::open_workbook_auto_from_rs(Input::default())?;
    let sheets = workbook.sheets_metadata().iter().filter(|sheet| sheet.typ == SheetType::WorkSheet);
    for calamine::Sheet { name, visible, .. } in sheets.cloned().collect::<Vec<_>>() {
        let merged_row = first_merged_row(&mut workbook, &name)?;
        let is_hidden = visible != SheetVisible::Visible;
        let sheet = host::Sheet { name: name.clone(), width: 0, uncalculated_row: None, merged_row, is_hidden };
        let mut writer = SheetWriter::new(sheet);
        if let Sheets::Xlsx(workbook) = &mut workbook {
            // Only this format can be read without holding the whole sheet in memory.
            let mut cells = workbook.worksheet_cells_reader(&name)?;
            while let Some(cell) = cells.next_cell_with_formula_metadata()? {
                match cell.value {
                    DataRef::Empty if cell.formula.is_some() => writer.note_uncalculated(cell.pos.0),
                    value => writer.write(cell.pos, &value.into())?,
                }
            }
        } else {
            let range = workbook.worksheet_range(&name)?;
            let (top, left) = range.start().unwrap_or_default();
            for (row, column, value) in range.used_cells() {
                writer.write((top + row as u32, left + column as u32), value)?;
            }
            // A formula that cannot be parsed must not cost the sheet.
            let formulas = workbook.worksheet_formula(&name).unwrap_or_default();
            let (top, left) = formulas.start().unwrap_or_default();
            let mut places = formulas.used_cells().map(|(row, column, _)| (top + row as u32, left + column as u32));
            if let Some((row, _)) = places.find(|place| matches!(range.get_value(*place), None | Some(Data::Empty))) {
                writer.note_uncalculated(row);
            }
        }
        writer.finish()?;
    }
    Ok(())
}

/// From 1. The reader of `.ods` files does not tell.
fn first_merged_row(workbook: &mut Sheets<Input>, sheet: &str) -> Result<Option<u32>, Error> {
    let ranges = match workbook {
        Sheets::Xlsx(workbook) => workbook.merge_cells_by_sheet_name(sheet)?,
        Sheets::Xlsb(workbook) => workbook.merge_cells_by_sheet_name(sheet)?,
        Sheets::Xls(workbook) => workbook.merge_cells_by_sheet_name(sheet)?,
        Sheets::Ods(_) => Vec::new(),
    };
    Ok(ranges.iter().map(|range| range.start.0.saturating_add(1)).min())
}
