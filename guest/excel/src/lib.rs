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

use calamine::{DataRef, Error, Reader, SheetType, Sheets};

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
    for name in sheets.map(|sheet| sheet.name.clone()).collect::<Vec<_>>() {
        let mut writer = SheetWriter::new(&name);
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
        }
        writer.finish()?;
    }
    Ok(())
}
