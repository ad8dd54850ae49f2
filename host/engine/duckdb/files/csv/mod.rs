//! Delimited text. The first records give the layout, one pass over all gives the types, and another makes a clean
//! copy if one is needed.

mod delimiter;
mod layout;
mod records;
mod rows;
mod totals;

use std::sync::Arc;

use super::copy::CleanCopy;
use super::error::ReadError;
use super::input::Input;
use super::options::{Header, Options};
use super::values::{Column, Context, TEXT_MARK, Tally, Typed};
use super::{Scan, column_names, literal, struct_literal};
use crate::schema::Note;
use layout::Layout;
use records::{Dialect, Quoting, Record, Records};
use rows::{Oddity, Rows};

const QUOTINGS: [Quoting; 3] = [Quoting::Doubled, Quoting::Backslash, Quoting::WithStrays];
const SAMPLE_RECORDS: usize = 200;
const SAMPLE_BYTES: usize = 1024 * 1024;
/// DuckDB's default of 32 MB would not fit a small `max_memory`.
const BUFFER_BYTES: usize = 2 * 1024 * 1024;

/// A column of the table, and its place in the file.
struct Field {
    place: usize,
    name: String,
    typed: Typed,
}

/// What a pass over all rows shows.
struct Survey {
    columns: Vec<Column>,
    /// The bytes of the longest record.
    longest: usize,
    total_line: Option<u64>,
}

pub(super) fn scan(input: &Input<'_>) -> Result<Scan, ReadError> {
    let mut notes = Vec::new();
    let delimiter = delimiter::find(input, &mut notes)?;
    let scan = |quoting| scan_as(input, Dialect { delimiter, quoting, sheet_width: None }, notes.clone());
    // If no other way of quoting reads the whole file, the stray quote is what is wrong with it.
    scan(Quoting::Doubled).or_else(|error| match error {
        ReadError::StrayQuote(_) => (QUOTINGS.into_iter().skip(1).map(scan))
            .find(|outcome| !matches!(outcome, Err(ReadError::StrayQuote(_) | ReadError::Malformed(_))))
            .unwrap_or(Err(error)),
        other => Err(other),
    })
}

/// For the CSV that a workbook's sheet was turned into.
pub(super) fn scan_of_sheet(input: &Input<'_>, width: usize) -> Result<Scan, ReadError> {
    scan_as(input, Dialect { delimiter: ',', quoting: Quoting::Doubled, sheet_width: Some(width) }, Vec::new())
}

fn first_records(input: &Input<'_>, dialect: Dialect) -> Result<Vec<Record>, ReadError> {
    let (mut records, mut record) = (Records::new(input, dialect)?, Record::default());
    let first_line = if let Some(Header::AtLine(line)) = input.options.header { line } else { 1 };
    let (mut sample, mut bytes) = (Vec::new(), 0);
    while sample.len() < SAMPLE_RECORDS && bytes < SAMPLE_BYTES && records.read(&mut record)? {
        if !record.is_empty() && (record.line >= first_line || record.line == 1) {
            bytes += record.bytes();
            sample.push(record.clone());
        }
    }
    Ok(sample)
}

fn scan_as(input: &Input<'_>, dialect: Dialect, mut notes: Vec<Note>) -> Result<Scan, ReadError> {
    let layout = Layout::find(&first_records(input, dialect)?, input.options.header, &mut notes)?;
    let (mut records, mut rows) =
        (Records::new(input, dialect)?, Rows::new(&layout, dialect, input.options.keeps_footer));
    let Survey { columns, longest, total_line } = survey(input, &layout, &mut records, &mut rows)?;
    let (is_regular, ending) = (records.is_regular, records.first_ending.unwrap_or("\n"));
    // It holds a core, which the next pass needs.
    drop(records);

    notes.extend(rows.oddities.iter().map(|(oddity, tally)| oddity.note(*tally)));
    if dialect.quoting == Quoting::Backslash {
        notes.push(Note::new("a backslash is taken to escape a quote", "Check the values that hold a backslash."));
    }
    let fields = fields(&layout, &columns, dialect, input.options, &mut notes);
    let is_clean = is_regular
        && layout.starts_the_file
        && dialect.sheet_width.is_none()
        && layout.header.as_ref().is_none_or(|header| header.len() == layout.width)
        && rows.oddities.keys().all(|oddity| oddity.is_only_noted())
        && fields.len() == layout.width
        && fields.iter().all(|field| field.typed.is_as_written);
    let copy = if is_clean { None } else { Some(Arc::new(clean_copy(input, dialect, &layout, &fields, total_line)?)) };
    let (has_header, delimiter, ending, compression) = match is_clean {
        true => (layout.header.is_some(), dialect.delimiter, ending, input.compression()),
        false => (false, ',', "\n", "uncompressed"),
    };
    // Quotes may double a value, and a date may grow.
    let longest = 2 * longest + 32 * layout.width;
    let options = format!(
        "auto_detect = false, hive_partitioning = false, compression = '{compression}', header = {has_header}, \
         delim = {}, quote = '\"', escape = '\"', new_line = '{}', max_line_size = {longest}, buffer_size = {}, columns = {}",
        literal(&delimiter.to_string()),
        ending.escape_default(),
        BUFFER_BYTES.max(2 * longest),
        struct_literal(fields.iter().map(|field| (&*field.name, &*field.typed.sql))),
    );
    Ok(Scan { function: "read_csv", options, copy, notes })
}

fn survey(
    input: &Input<'_>,
    layout: &Layout,
    records: &mut Records<'_>,
    rows: &mut Rows<'_>,
) -> Result<Survey, ReadError> {
    let mut columns: Vec<Column> = (0..layout.width).map(|_| Column::new(input.options)).collect();
    let (mut longest, mut labelled) = (layout.header.as_ref().map_or(0, Record::bytes), Tally::default());
    let mut add = |columns: &mut [Column], row: &Record| {
        columns.iter_mut().zip(row.cells()).for_each(|(column, cell)| column.add(cell, row.line));
        totals::is_labelled(row).then(|| labelled.add(row.line));
    };
    // Each row is added only when the next has come, since the last may be a total.
    let mut last = Record::default();
    rows.visit_all(records, |row| {
        longest = longest.max(row.bytes());
        add(&mut columns, &last);
        last.copy_from(row);
        Ok(())
    })?;
    let oddity = totals::judge_last(&last, &columns).filter(|_| !input.options.keeps_footer);
    oddity.into_iter().for_each(|oddity| rows.note(oddity, last.line));
    let total_line = (oddity == Some(Oddity::Total)).then_some(last.line);
    if total_line.is_none() {
        add(&mut columns, &last);
    }
    if labelled.count > 0 && !input.options.keeps_footer {
        rows.oddities.insert(Oddity::KeptTotal, labelled);
    }
    Ok(Survey { columns, longest, total_line })
}

/// Leaves out the columns that have neither a name nor a value.
fn fields(
    layout: &Layout,
    columns: &[Column],
    dialect: Dialect,
    options: &Options,
    notes: &mut Vec<Note>,
) -> Vec<Field> {
    let written =
        |place: usize| layout.header.as_ref().map_or("", |header| header.cell(place).trim_start_matches(TEXT_MARK));
    let marks: Vec<char> = columns.iter().filter_map(Column::mark).collect();
    // Between commas, `"1,2"` is as likely a list, and says little about other columns.
    let mark = marks.first().filter(|mark| marks.iter().all(|other| other == *mark) && **mark != dialect.delimiter);
    let context =
        Context { mark: mark.copied(), doubts_point: dialect.delimiter != ',' && dialect.delimiter != delimiter::NONE };

    let mut fields = Vec::new();
    for (place, (name, column)) in column_names((0..layout.width).map(written)).into_iter().zip(columns).enumerate() {
        if written(place).is_empty() && !column.has_values {
            continue;
        }
        let mut typed = if options.keeps_as_text(&name) { Typed::text(Vec::new()) } else { column.settle(&context) };
        if layout.header.is_some() && name != written(place).trim() {
            let detail = format!("the header gives column {} no name of its own", place + 1);
            typed
                .notes
                .push(Note::new(detail, "Check that the names stand above their values.").renaming(written(place)));
        }
        let is_named_date = name.to_lowercase().split(|c: char| !c.is_alphabetic()).any(|word| word == "date");
        if is_named_date && typed.format.is_some() && column.may_count_days() {
            let remedy = "If they are, add them to DATE '1899-12-30' as INTEGER.";
            typed.notes.push(Note::new("its numbers may be a spreadsheet's dates", remedy));
        }
        notes.extend(typed.notes.drain(..).map(|note| note.on_column(&name)));
        fields.push(Field { place, name, typed });
    }
    if fields.len() < layout.width && dialect.sheet_width.is_none() {
        notes.push(Note::new("a column with neither a name nor a value is skipped", "Nothing needs to be done."));
    }
    fields
}

fn clean_copy(
    input: &Input<'_>,
    dialect: Dialect,
    layout: &Layout,
    fields: &[Field],
    total_line: Option<u64>,
) -> Result<CleanCopy, ReadError> {
    let mut copy = input.start_copy();
    Rows::new(layout, dialect, input.options.keeps_footer).visit_all(&mut Records::new(input, dialect)?, |row| {
        for (number, field) in (1..).zip(fields).filter(|_| total_line != Some(row.line)) {
            let cell = field.typed.respell(row.cell(field.place));
            if cell.contains([',', '"', '\n', '\r']) || fields.len() == 1 {
                copy.push(format!("\"{}\"", cell.replace('"', "\"\"")))?;
            } else {
                copy.push(&*cell)?;
            }
            copy.push(if number == fields.len() { "\n" } else { "," })?;
        }
        Ok(())
    })?;
    copy.finish()
}

#[test]
fn fuzz_csv() {
    let samples = [
        "sep=;\r\nTitle;;\r\n\r\nid;price;day\r\n1;\"1.234,50\";31.01.2024\r\n2;n/a;1 Feb 2024\r\nTotal;3;\r\n",
        "a,b,a\n\"x \\\"y\\\"\",-1e5,2024-02-29T10:00:00.5+01:00\n\"two\nlines\",\u{2212}.5,1/2/24 3:04 PM\n\nfooter",
    ];
    crate::fuzzing::feed(&samples, |bytes| {
        let copy = super::input::with_input(bytes, "", scan).ok().and_then(|scan| scan.copy);
        assert!(copy.is_none_or(|copy| copy.length() <= 256 + (bytes.len() as u64).pow(2)));
    });
}
